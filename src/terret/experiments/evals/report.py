"""One evaluation of a suite, from its file to its report."""

import contextlib
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.state import ignore_itself
from terret.experiments.choice import admitted_variant
from terret.experiments.evals.running import Evaluator, Outcome, Status
from terret.experiments.evals.suite import load_eval
from terret.experiments.grading import Stopped
from terret.experiments.spending import Purse
from terret.experiments.throwaway import remove_abandoned
from terret.experiments.trial import CeilingReached
from terret.gateway.evidence import Budget


@dataclass(frozen=True, kw_only=True)
class Options:
    runtime: str | None
    model: str | None
    ceiling: Budget
    only: str
    jobs: int
    out: Path | None


@dataclass
class Report:
    planned: int
    warnings: tuple[str, ...]
    outcomes: list[Outcome] = field(default_factory=list)
    stopped: str | None = None

    def count(self, status: Status) -> int:
        return sum(outcome.status == status for outcome in self.outcomes)

    @property
    def ok(self) -> bool:
        return self.count("passed") == self.planned

    def to_json(self) -> dict[str, Any]:
        return {
            "schemaVersion": "terret.eval-report.v1",
            "ok": self.ok,
            "passed": self.count("passed"),
            "failed": self.count("failed"),
            "errors": self.count("error"),
            "notRun": self.planned - len(self.outcomes),
            "stopped": self.stopped,
            "warnings": list(self.warnings),
            "tests": [outcome.to_json() for outcome in self.outcomes],
        }


def evaluate(file: Path, options: Options, cancel: threading.Event, show: Callable[[Outcome], None]) -> Report:
    """The whole suite is checked before the first run starts."""
    suite = load_eval(file)
    if not (cases := [case for case in suite.cases if options.only.casefold() in case.name.casefold()]):
        raise TerretError("usage", f"No test's description holds {options.only!r}.", "Check --only.")
    if options.out and options.out.exists() and any(options.out.iterdir()):
        raise TerretError("folder-in-use", f"{options.out} holds other files.", "Give --out a new or empty folder.")
    report = Report(len(cases), suite.warnings)
    remove_abandoned()
    with contextlib.nullcontext(options.out) if options.out else tempfile.TemporaryDirectory() as folder:
        purse = Purse(Path(folder), options.ceiling)
        variant = admitted_variant(
            suite.task(cases[0], {}), options.runtime, options.model, purse.limits(suite.timeout)
        )
        purse.folder.mkdir(parents=True, exist_ok=True)
        ignore_itself(purse.folder)
        evaluator = Evaluator(suite, variant, purse, cancel, options.jobs)
        try:
            for outcome in evaluator.run(cases, suite.project.files, purse.folder):
                report.outcomes.append(outcome)
                show(outcome)
        except Stopped as stop:
            report.stopped = "ceiling" if isinstance(stop, CeilingReached) else "interrupted"
    return report
