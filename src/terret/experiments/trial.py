"""One trial: an ordinary run on a throwaway repository, and then its grade."""

import contextlib
import json
import shutil
import threading
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from terret.backends.sandbox_settings import SandboxSettings, sandbox_settings
from terret.backends.workspace import load_workspace
from terret.base.errors import TerretError
from terret.base.files import write_atomic
from terret.base.git import find_project
from terret.base.records import read_record, write_record
from terret.base.settings import load_settings
from terret.control.governance import load_governance
from terret.experiments.files import Files, write_repository
from terret.experiments.grading import Check, Grade, GraderError, Stopped, Submission, workspace_of
from terret.experiments.sent_trials import sending
from terret.experiments.tasks import Limits, Task, Variant
from terret.experiments.throwaway import throwaway
from terret.runs.events import RECORDING, Event
from terret.runs.outcome import PROVIDER_FAILING, STOP_REASONS
from terret.runs.placement import foresee, perform
from terret.runs.preview import Preview
from terret.runs.receipt import Receipt
from terret.runs.record import KILLED
from terret.runs.request import RunRequest
from terret.runs.stand_in import StandIn
from terret.runs.store import Run
from terret.runs.watch import CancelledRunError

RECORD, PATCH, RECEIPT = "trial.json", "patch.diff", "receipt.json"
SPENDING = "spending.jsonl"
_VERSION = 1
_AGENTS_FAULT = ("timeout", "budget", "verification", "contract")


class CeilingReached(Stopped):
    pass


@dataclass(frozen=True, kw_only=True)
class Trial:
    score: float | None
    """None for an infrastructure error."""
    error: str | None = None
    note: str = ""
    """Why the agent lost without being graded."""
    checks: tuple[Check, ...] = ()
    result: str = ""
    cost_usd: float | None = None
    tokens: int | None = None
    seconds: float = 0
    skills: dict[str, str] = field(default_factory=dict)
    """What the gateway saw of each."""
    warnings: tuple[str, ...] = ()


def run_trial(
    task: Task,
    variant: Variant,
    folder: Path,
    cancel: threading.Event,
    limits: Limits,
    on_cluster: bool = False,
) -> Trial:
    """Leaves its patch, receipt and record in `folder`, and nothing among the user's runs.

    Raises Stopped if it is cancelled, or if `max_cost` or `max_tokens` runs out: neither is the agent's loss.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RECORD).unlink(missing_ok=True)
    with (
        sending(folder, limits) if on_cluster else contextlib.nullcontext() as sent,
        throwaway(sent.run_id if sent else None) as place,
        open(folder / SPENDING, "a", buffering=1) as spending,
    ):
        heard, step = set(), 0

        def listen(event: Event) -> None:
            nonlocal step
            heard.add(event.kind)
            if event.kind == "step" and event.data["name"] == "role":  # each step of a workflow counts from zero
                step += 1
            elif event.kind == "usage":
                entry = [f"{place.name}/{step}", event.data["costUsd"], _tokens(event.data)]
                spending.write(f"\n{json.dumps(entry)}\n")

        write_repository(place / "repository", task.files(variant))
        started = time.monotonic()
        run = perform(_request(task, variant, limits, place), listen, cancel, on_cluster)
        seconds = sent.ended(run) if sent else time.monotonic() - started
        receipt = run.receipt
        _keep(run, folder)
        if (receipt["phase"] == "Cancelled" and not on_cluster) or (cancel.is_set() and receipt["failure"]):
            raise Stopped
        if _ran_dry(run, limits):
            raise CeilingReached
        trial = replace(
            _failed(receipt, acted=not heard.isdisjoint(("text", "tool"))) or _graded(task, run, place, cancel),
            result=receipt["result"],
            cost_usd=receipt["usage"]["costUsd"],
            tokens=_tokens(receipt["usage"]),
            seconds=round(seconds, 2),
            skills={skill["name"]: skill["state"] for skill in receipt["observed"]["skills"]},
            warnings=tuple(receipt["warnings"]),
        )
        write_record(folder / RECORD, _VERSION, asdict(trial))
    return trial


def read_trial(folder: Path) -> Trial | None:
    if not (record := read_record(folder / RECORD, _VERSION)):
        return None
    try:
        record |= {"checks": tuple(Check(**check) for check in record["checks"]), "warnings": tuple(record["warnings"])}
        return Trial(**record)
    except (KeyError, TypeError):
        raise TerretError("damaged-store", f"{folder / RECORD} is damaged.", "Delete it to repeat the trial.") from None


def spent_in(folder: Path) -> tuple[float, int]:
    """The dollars and tokens of every attempt at a trial, killed ones included, as far as they are known."""
    costs: dict[str, float] = {}
    tokens: dict[str, int] = {}
    for line in (folder / SPENDING).read_text().splitlines() if (folder / SPENDING).exists() else ():
        try:
            run, cost, count = json.loads(line)
        except ValueError:
            continue
        costs[run], tokens[run] = cost or costs.get(run, 0), count or tokens.get(run, 0)
    return sum(costs.values()), sum(tokens.values())


def preview_trial(task: Task, variant: Variant, limits: Limits, on_cluster: bool = False) -> Preview:
    with throwaway() as place:
        write_repository(place / "repository", {})
        return foresee(_request(task, variant, limits, place), on_cluster)


def grade_alone(task: Task, cancel: threading.Event, files: Files | None = None) -> Grade:
    """Grades the task's start, or `files` in its place, with no agent. Raises GraderError."""
    with throwaway() as place:
        workspace = workspace_of(task, task.files() if files is None else files, place)
        return task.grader.grade(
            Submission(task=task, workspace=workspace, settings=_settings(task), scratch=place, cancel=cancel)
        )


def _request(task: Task, variant: Variant, limits: Limits, place: Path) -> RunRequest:
    return RunRequest(
        prompt=task.prompt,
        folder=place / "repository",
        run_id=place.name,
        runtime=variant.runtime,
        model=variant.model,
        harness=variant.harness,
        system_prompt=variant.system_prompt,
        verify="",
        timeout=limits.timeout,
        tools=limits.tools,
        max_cost=limits.max_cost,
        max_tokens=limits.max_tokens,
        stand_in=StandIn(
            root=task.root,
            dependencies=task.dependencies,
            revision=variant.revision,
            without=variant.without,
            max_requests=limits.max_turns,
        ),
    )


def _settings(task: Task) -> SandboxSettings:
    return sandbox_settings(load_settings(find_project(task.root)), task.root)


def _keep(run: Run, folder: Path) -> None:
    write_atomic(folder / RECEIPT, json.dumps(run.receipt, indent=2) + "\n")
    (folder / PATCH).write_bytes(b"")
    for file in (run.patch, run.folder / RECORDING, *run.folder.glob("*.log")):
        if file.exists():
            shutil.copyfile(file, folder / file.name)


def _tokens(usage: Any) -> int | None:
    return None if None in (counts := (usage["inputTokens"], usage["outputTokens"])) else sum(counts)


def _ran_dry(run: Run, limits: Limits) -> bool:
    """A policy's tighter budget is the same for every trial, so an agent that exhausts that one loses."""
    if not (failure := run.receipt["failure"]) or failure["category"] != "budget":
        return False
    policy = load_governance(None).policy.budget
    most = (
        run.details["cluster"].get("budget", []) if "cluster" in run.details else [policy.max_cost, policy.max_tokens]
    )
    budgets = zip(("--max-cost", "--max-tokens"), (limits.max_cost, limits.max_tokens), most, strict=False)
    return any(flag in failure["next"] and ours and ours < (theirs or float("inf")) for flag, ours, theirs in budgets)


def _failed(receipt: Receipt, acted: bool) -> Trial | None:
    """An agent can be at fault only while its model answers. Otherwise even a timeout is an outage."""
    if not (failure := receipt["failure"]):
        return None
    category, message, usage = failure["category"], failure["message"], receipt["usage"]
    if message in (KILLED, CancelledRunError().message):  # in a cluster, as when its gateway was restarted
        return Trial(score=None, error="integration: The cluster ended the run before the agent had finished.")
    if category == "timeout" and PROVIDER_FAILING in message:
        return Trial(score=None, error=f"timeout: {message}")
    answered = acted or (usage["state"] == "metered" and usage["outputTokens"])
    if (answered and category in _AGENTS_FAULT) or any(reason in message for _, reason in STOP_REASONS.values()):
        return Trial(score=0, note=message)
    return Trial(score=None, error=f"{category}: {message}{' The model never answered.' * (category == 'timeout')}")


def _graded(task: Task, run: Run, place: Path, cancel: threading.Event) -> Trial:
    workspace = load_workspace(run.workspace)
    assert workspace is not None
    submission = Submission(
        task=task,
        workspace=workspace,
        settings=_settings(task),
        scratch=place,
        cancel=cancel,
        patch=run.patch,
        receipt=run.receipt,
    )
    try:
        grade = task.grader.grade(submission)
    except (GraderError, TerretError, OSError) as error:
        if cancel.is_set():
            raise Stopped from None
        return Trial(score=None, error=f"grader: {error}")
    return Trial(score=grade.score, checks=grade.checks)
