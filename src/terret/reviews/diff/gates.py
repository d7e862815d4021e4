"""The checks that need no model: the suite, and for an author review, falsification."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from terret.context.roles import role_of
from terret.reviews.diff.subject import Subject
from terret.reviews.falsify.check import falsify
from terret.reviews.falsify.report import Report
from terret.runs.receipt import Verification
from terret.runs.steering import Progress

_COMMAND = "Pass --verify CMD, or store it with `terret config set verify CMD`."
_ADVICE = {
    "no-tests": "Add a test that fails without the change.",
    "vacuous": "Make each changed test fail without the change.",
    "failing": "Mend the tests that fail.",
}
_INCONCLUSIVE = "Look closer with `terret falsify`. If the tests import new code, pass --allow-load-errors."


@dataclass(frozen=True)
class Gates:
    suite: Verification | None = None
    falsified: Report | None = None
    problem: str | None = None
    next: str = ""
    note: str | None = None
    """What a fixer needs to know. None if no fixer could help."""


class _Cancel(threading.Event):
    """Is set by a signal, or by `terret runs cancel`."""

    def __init__(self, signalled: threading.Event, request: Path) -> None:
        super().__init__()
        self._signalled, self._request = signalled, request

    def is_set(self) -> bool:
        return self._signalled.is_set() or self._request.exists()


def pass_gates(
    subject: Subject,
    progress: Progress,
    tree: str,
    command: str | None,
    *,
    independent: bool,
    allow_load_errors: bool,
) -> Gates:
    """A change to documents alone has nothing to falsify, and needs no command."""
    has_code = not _only_documents(subject.bench.trees.changed(subject.old, tree))
    if not command:
        if has_code and not independent:
            return Gates(problem="An author review must pass falsify, and there is no test command.", next=_COMMAND)
        if has_code and tree != subject.new:
            return Gates(problem="A fix needs a green suite, and there is no test command.", next=_COMMAND)
        return Gates()
    suite = progress.check(command)
    if not suite["passed"]:
        problem = f"The suite `{command}` exited with code {suite['exitCode']}."
        return Gates(suite, None, problem, _ADVICE["failing"], f"{problem} Its output ends:\n{suite['tail']}")
    if independent or not has_code:
        return Gates(suite)
    bench = replace(subject.bench, cancel=_Cancel(subject.bench.cancel, progress.run.cancel_request))
    report = falsify(bench, subject.old, tree, ["/bin/sh", "-c", command], allow_load_errors=allow_load_errors)
    if report.ok:
        return Gates(suite, report)
    problem, advice = f"An author review must pass falsify. {report.reason}", _ADVICE.get(report.verdict)
    tests = [f"{test.file} {test.name}: {test.verdict}" for test in report.tests if test.verdict != "proven"]
    return Gates(suite, report, problem, advice or _INCONCLUSIVE, advice and "\n".join([problem, advice, *tests[:50]]))


def _only_documents(paths: Sequence[str]) -> bool:
    """A `.txt` file may as well be a list of dependencies or a build script."""
    return all(role_of(path) == "doc" and not path.endswith(".txt") for path in paths)
