"""Whether one commit makes a fair task: red before it, green with it, and the same again when graded as a trial is."""

import difflib
import re
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.terminal import strip_escapes
from terret.context.roles import role_of
from terret.experiments.files import read_commit
from terret.experiments.formats import CommandForm, SuiteTask
from terret.experiments.grading import GraderError
from terret.experiments.history.prompts import prompt_from
from terret.experiments.suite import load_grader
from terret.experiments.tasks import commit_task
from terret.experiments.trial import grade_alone
from terret.reviews.falsify.bench import Bench
from terret.reviews.falsify.check import falsify
from terret.reviews.falsify.report import Report
from terret.reviews.falsify.split import Split, split_change

TESTS = "{tests}"
MAX_ADDED_LINES = 500
REASONS = {
    "no-tests": "adds or changes no test",
    "no-source": "changes no source code",
    "revert": "reverts another commit",
    "inline-tests": "has its tests inside the source files, where they cannot be hidden",
    "too-large": f"adds more than {MAX_ADDED_LINES} lines of source",
    "thin-message": "has too short a message to work from",
    "already-green": "has tests that pass without it",
    "never-green": "has tests that fail even with it",
    "load-error": "is red only by an import or build error, so an agent would have to guess new names",
    "inconclusive": "could not be judged",
    "flaky": "gave another result the second time",
}
_ANY_NAME = re.compile(r"(^|/)(tests?|specs?|__tests__)/.*\.[cm]?[jt]sx?$")
"""JavaScript's runners take every file in such a folder for a test."""
_HELPER = re.compile(r"/_*(fixtures?|helpers?|support|utils?|mocks?|setup|common)_*[/.]")
_NO_SUCH_EXPORT = re.compile(r" is not a (function|constructor)\b")
"""In JavaScript, a name that a module lacks is an error only once it is called."""
_PROTECTED = (
    *("*conftest.py", "*sitecustomize.py", "*pytest.ini", "*pytest.toml", "pytest.py", "pytest/*", "unittest.py"),
    *("pyproject.toml", "setup.cfg", "tox.ini", "Makefile", "package.json", "*.config.[jt]s", "*.config.[cm][jt]s"),
    *("tests/*", "*/tests/*", "test/*", "*/test/*", "*_test.go", "*.test.*", "*.spec.*"),
)


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    message: str
    paths: list[str]

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


@dataclass(frozen=True)
class Found:
    task: SuiteTask
    load_error: bool


@dataclass(frozen=True)
class PassedOver:
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Vetter:
    bench: Bench
    command: str
    allow_load_errors: bool

    @property
    def root(self) -> Path:
        return self.bench.workspace.root

    def vet(self, commit: Commit) -> Found | PassedOver:
        try:
            return self._vet(commit)
        except (GraderError, TerretError) as error:  # one odd commit must not end the search
            return PassedOver("inconclusive", str(error))

    def _vet(self, commit: Commit) -> Found | PassedOver:
        trees = self.bench.trees
        old, new = trees.at(commit.parent), trees.at(commit.id)
        split = split_change(trees, old, new)
        if split.inline:
            return PassedOver("inline-tests")
        code = [path for path in split.source if role_of(path) == "source"]
        before, after = trees.read(old, code), trees.read(new, [*code, *split.tests])
        added = [line for path in code for line in _added(before.get(path, b""), after.get(path, b""))]
        if len(added) > MAX_ADDED_LINES:
            return PassedOver("too-large")
        message = strip_escapes(commit.message)
        if not (prompt := prompt_from(message, added, b"\n".join(before.values()).decode(errors="replace"))):
            return PassedOver("thin-message")
        hidden = [path for path in split.tests if path in after]
        if not (command := self._command_for(hidden)):
            return PassedOver("no-tests")
        report = falsify(self.bench, old, new, ["/bin/sh", "-c", command], allow_load_errors=True)
        if problem := _problem(report):
            return problem
        if (load_error := _needs_new_names(report)) and not self.allow_load_errors:
            return PassedOver("load-error")
        protected = [pattern for pattern in _PROTECTED if not any(fnmatchcase(path, pattern) for path in split.source)]
        grader = CommandForm.model_validate(
            {"command": command, "fromSolution": hidden, "protected": protected, "timeout": self.bench.timeout}
        )
        task = SuiteTask(id=commit.id[:12], prompt=prompt, commit=commit.parent, solution=commit.id, grader=grader)
        return self._graded_otherwise(task, commit, split) or Found(task, load_error)

    def _command_for(self, hidden: list[str]) -> str | None:
        tests = runnable_tests(hidden)
        if not hidden or (TESTS in self.command and not tests):
            return None
        return self.command.replace(TESTS, shlex.join(f"./{path}" if path[0] == "-" else path for path in tests))

    def _graded_otherwise(self, form: SuiteTask, commit: Commit, split: Split) -> PassedOver | None:
        grader = load_grader(form.grader, self.root, (self.root, commit.id))
        task = commit_task(form.id, form.prompt, self.root, commit.parent, grader, commit.id)
        start, solution = task.files(), read_commit(self.root, commit.id)
        if grade_alone(task, self.bench.cancel, start).score:
            return PassedOver("flaky", "It passed without the commit.")
        # An agent cannot know which tests the commit deleted, so they must not stand in its way.
        deleted = {path: start[path] for path in split.tests if path in start and path not in solution}
        if (grade := grade_alone(task, self.bench.cancel, deleted | solution)).score:
            return None
        return PassedOver("never-green" if deleted else "flaky", grade.checks[-1].detail)


def _added(old: bytes, new: bytes) -> list[str]:
    before, after = (side.decode(errors="replace").splitlines() for side in (old, new))
    return [line[1:] for line in [*difflib.unified_diff(before, after, n=0)][2:] if line.startswith("+")]


def runnable_tests(paths: list[str]) -> list[str]:
    """Less the helpers and data, which a runner would refuse as arguments."""

    def is_runnable(path: str) -> bool:
        if re.search("test|spec", name := Path(path).name, re.IGNORECASE):
            return name != "conftest.py"
        found = _ANY_NAME.search(path)
        return found is not None and not _HELPER.search(found[0])

    return [path for path in paths if role_of(path) == "test" and is_runnable(path)]


def _problem(report: Report) -> PassedOver | None:
    base, new = report.base, report.new
    if base is None or new is None:
        return PassedOver("no-tests")
    if new.exit_code != 0:
        red = [f"{result.name}: {result.message}" for result in new.results if result.outcome in ("failed", "error")]
        return PassedOver("never-green", new.stopped or (red[0] if red else new.tail))
    if base.exit_code == 0:
        return PassedOver("already-green")
    if report.tests and not any(test.verdict in ("proven", "load-error") for test in report.tests):
        return PassedOver("already-green" if report.verdict == "vacuous" else "inconclusive", report.reason)
    return PassedOver("inconclusive", report.reason) if base.stopped else None


def _needs_new_names(report: Report) -> bool:
    if report.base and any(_NO_SUCH_EXPORT.search(result.message) for result in report.base.results):
        return True
    if report.tests:
        return any(test.verdict == "load-error" for test in report.tests)
    return bool(report.base and report.base.load_error)
