"""A step as a run inside its workflow's run, and what the steps' receipts add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from terret.runs.receipt import Receipt, Step
from terret.runs.steering import Result
from terret.runs.store import Run
from terret.runs.totals import total_egress, total_usage

_OF_THE_WHOLE = (
    *("schemaVersion", "id", "prompt", "repository", "continues", "task", "changedTasks", "patch", "verification"),
    *("warnings", "steps"),
)
_SKILL_STATES = ("unseen", "offered", "loaded", "inlined")


@dataclass(kw_only=True)
class StepRun(Run):
    """It is stored only in the receipt of the whole, and works in the places of the whole.

    So nothing can list, apply or outlive a step, and recovery finds a killed step's copy where it finds any run's.
    """

    whole: Run
    role: str
    number: int
    result: Result | None = None

    @property
    def folder(self) -> Path:
        return self.whole.folder / "steps" / str(self.number)

    @property
    def patch(self) -> Path:
        return self.whole.patch

    @property
    def workspace(self) -> Path:
        return self.whole.workspace

    @property
    def tasks(self) -> Path:
        return self.whole.tasks

    @property
    def scratch(self) -> Path:
        return self.whole.scratch

    def warn(self, message: str) -> None:
        self.whole.warn(message)

    def save(self) -> None:
        whole = self.whole
        whole.secrets = tuple(dict.fromkeys([*whole.secrets, *self.secrets]))
        own = {key: value for key, value in self.receipt.items() if key not in _OF_THE_WHOLE}
        entry = cast(Step, {"role": self.role, **own, "result": self.result})
        whole.receipt["steps"][self.number - 1 : self.number] = [entry]
        _add_up(whole.receipt)
        whole.save()


def started(steps: Sequence[Step]) -> list[Step]:
    """The steps whose runtime was started, and which so may have spent something."""
    return [step for step in steps if step["recorded"]["digest"]]


def _add_up(receipt: Receipt) -> None:
    """The whole claims only what holds for every step."""
    if not (steps := started(receipt["steps"])):
        return
    resolved = receipt["resolved"]
    resolved["runtime"] = _shared(step["resolved"]["runtime"] for step in steps)
    resolved["contract"] = _shared(step["resolved"]["contract"] for step in steps)
    resolved["scripted"] = any(step["resolved"]["scripted"] for step in steps)
    receipt["recorded"]["digest"] = _shared(step["recorded"]["digest"] for step in steps)
    receipt["support"]["owner"] = _shared(step["support"]["owner"] for step in steps)
    receipt["support"]["conformance"] = _shared(step["support"]["conformance"] for step in steps)
    receipt["enforced"] = [name for name in steps[0]["enforced"] if all(name in step["enforced"] for step in steps)]
    receipt["claimed"] = list(dict.fromkeys(name for step in steps for name in step["claimed"]))
    receipt["observed"]["models"] = list(dict.fromkeys(name for step in steps for name in step["observed"]["models"]))
    resolved["mcpServers"] = list(dict.fromkeys(name for step in steps for name in step["resolved"]["mcpServers"]))
    receipt["memory"] = steps[0]["memory"]
    receipt["egress"] = total_egress([step["egress"] for step in steps])
    skills = [skill for step in steps for skill in step["observed"]["skills"]]
    skills.sort(key=lambda skill: (skill["name"], _SKILL_STATES.index(skill["state"])))
    receipt["observed"]["skills"] = list({skill["name"]: skill for skill in skills}.values())
    receipt["usage"] = total_usage([step["usage"] for step in steps])


def _shared(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
