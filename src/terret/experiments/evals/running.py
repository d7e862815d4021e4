"""Running a suite's cases, each as one trial."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from terret.base.errors import TerretError
from terret.experiments.evals.cases import Case
from terret.experiments.evals.suite import EvalSuite
from terret.experiments.files import Files
from terret.experiments.grading import Stopped
from terret.experiments.spending import Purse
from terret.experiments.tasks import Limits, Variant
from terret.experiments.trial import Trial, run_trial

Status = Literal["passed", "failed", "error"]


@dataclass(frozen=True)
class Outcome:
    case: Case
    trial: Trial

    @property
    def status(self) -> Status:
        """An error is one of the infrastructure, and says nothing of the skill."""
        if self.trial.score is None:
            return "error"
        return "passed" if self.trial.checks and self.case.assertions.passes(self.trial.checks) else "failed"

    def explanation(self) -> list[str]:
        failed = (check for check in self.trial.checks if not check.passed)
        lines = [line for check in failed for line in (check.id[:200], *(f"  {x}" for x in check.detail.splitlines()))]
        return [reason] if (reason := self.trial.error or self.trial.note) else lines

    def to_json(self) -> dict[str, Any]:
        trial = self.trial
        return {
            "name": self.case.name,
            "status": self.status,
            "score": None if trial.score is None else trial.score / 100,
            "reason": trial.error or trial.note or None,
            "assertions": [
                {"assertion": check.id, "passed": check.passed, "weight": check.weight, "seen": check.detail}
                for check in trial.checks
            ],
            "result": trial.result,
            "skills": trial.skills,
            "costUsd": trial.cost_usd,
            "tokens": trial.tokens,
            "warnings": list(trial.warnings),
        }


@dataclass(frozen=True)
class Evaluator:
    suite: EvalSuite
    variant: Variant
    purse: Purse
    cancel: threading.Event
    jobs: int = 1

    def run(self, cases: Sequence[Case], files: Files, folder: Path) -> Iterator[Outcome]:
        """In order. Raises Stopped, after the outcomes that there are, if it is cancelled or the purse is empty."""

        def attempt(number: int, limits: Limits) -> Outcome | Stopped:
            case = cases[number]
            try:
                task = self.suite.task(case, files)
                return Outcome(case, run_trial(task, self.variant, folder / f"{number + 1:03}", self.cancel, limits))
            except Stopped as stop:
                return stop
            except (TerretError, OSError) as error:  # Ctrl-C also reaches git
                return (
                    Stopped() if self.cancel.is_set() else Outcome(case, Trial(score=None, error=f"startup: {error}"))
                )

        with ThreadPoolExecutor(self.jobs) as pool:
            for first in range(0, len(cases), self.jobs):
                if self.cancel.is_set():
                    raise Stopped
                numbers = range(first, min(first + self.jobs, len(cases)))
                limits = self.purse.limits(self.suite.timeout, len(numbers))
                ended = list(pool.map(attempt, numbers, [limits] * len(numbers)))
                yield from (each for each in ended if isinstance(each, Outcome))
                if stop := next((each for each in ended if isinstance(each, Stopped)), None):
                    raise stop
