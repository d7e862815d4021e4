"""What a falsification found."""

from dataclasses import dataclass, field
from typing import Any, Literal

from terret.reviews.falsify.bench import Execution
from terret.reviews.falsify.changes import Change
from terret.reviews.falsify.outcomes import Outcome
from terret.reviews.falsify.split import Split
from terret.reviews.falsify.units import Unit

Verdict = Literal["proven", "vacuous", "failing", "inconclusive", "no-tests"]
TestVerdict = Literal["proven", "vacuous", "load-error", "failing", "not-run-on-base", "not-run", "skipped"]


@dataclass(frozen=True)
class Case:
    """One result of a test, which has several if it takes parameters. None means that it did not run on that side."""

    name: str
    base: Outcome | None
    new: Outcome | None
    message: str
    """Why it failed on the new source, or else on the base."""


@dataclass(frozen=True)
class JudgedTest:
    name: str
    file: str
    line: int | None
    change: Change
    verdict: TestVerdict
    cases: list[Case]


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    reason: str
    split: Split
    deleted: list[Unit]
    tests: list[JudgedTest] = field(default_factory=list)
    """Empty if the runner gives no results for single tests. The verdict is then about the whole command."""
    base: Execution | None = None
    new: Execution | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.verdict == "proven"

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "verdict": self.verdict,
            "reason": self.reason,
            "perTest": bool(self.new and self.new.results),
            "tests": [vars(test) | {"cases": [vars(case) for case in test.cases]} for test in self.tests],
            "deletedTests": [{"name": test.name, "file": test.file, "line": test.line} for test in self.deleted],
            "testFiles": self.split.tests,
            "sourceFiles": self.split.source,
            "runs": {"base": _execution(self.base), "new": _execution(self.new)},
            "notes": self.notes,
        }


def _execution(ran: Execution | None) -> dict[str, Any] | None:
    if ran is None:
        return None
    return {"exitCode": ran.exit_code, "stopped": ran.stopped, "durationMs": ran.duration_ms, "tail": ran.tail}
