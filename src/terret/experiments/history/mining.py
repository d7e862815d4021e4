"""Going back through a repository's commits until enough of them have made tasks."""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import find_repository, git
from terret.base.settings import load_settings
from terret.context.roles import role_of
from terret.experiments.files import commit_id
from terret.experiments.grading import Stopped
from terret.experiments.history.suite_file import append_task, solutions_in
from terret.experiments.history.vetting import REASONS, TESTS, Commit, Found, PassedOver, Vetter
from terret.experiments.later_work import without_later_work
from terret.experiments.throwaway import remove_abandoned
from terret.reviews.falsify.bench import open_bench
from terret.reviews.falsify.split import is_test_file

_MAX_NEVER_GREEN_AT_FIRST = 10


@dataclass(frozen=True, kw_only=True)
class Search:
    out: Path
    verify: str | None
    rev: str
    limit: int
    max_commits: int
    timeout: float
    allow_load_errors: bool


@dataclass
class Yield:
    earlier: int
    """Tasks that the file had already."""
    found: list[tuple[Commit, Found]] = field(default_factory=list)
    passed_over: list[tuple[Commit, PassedOver]] = field(default_factory=list)
    interrupted: bool = False

    @property
    def total(self) -> int:
        return self.earlier + len(self.found)


def mine_history(folder: Path, search: Search, cancel: threading.Event, report: Callable[[str], None]) -> Yield:
    """Each task is in the file as soon as it is verified."""
    repository = find_repository(folder)
    if not (command := search.verify or load_settings(repository.main_root).get("verify")):
        advice = (
            f'Pass one, such as --verify "python -m pytest -q {TESTS}", or store it: `terret config set verify CMD`.'
        )
        raise TerretError("no-test-command", "There is no command that runs the tests.", advice)
    commits = _commits(repository.root, commit_id(repository.root, search.rev), search.max_commits)
    known = tuple(solutions_in(search.out))
    result = Yield(len(known))
    remove_abandoned()
    try:
        with open_bench(repository.root, timeout=search.timeout, cancel=cancel) as bench:
            without_later_work(repository.root, bench.workspace.dependencies)
            vetter = Vetter(bench, str(command), search.allow_load_errors)
            for commit in (commit for commit in commits if not commit.id.startswith(known)):
                if result.total >= search.limit or cancel.is_set():
                    break
                if reason := _ruled_out(commit):
                    result.passed_over.append((commit, PassedOver(reason)))
                    continue
                report(f"[{result.total}/{search.limit}] {commit.id[:12]} {commit.subject[:80]}")
                outcome = vetter.vet(commit)
                if not cancel.is_set():
                    _record(result, commit, outcome, search.out, report)
    except (Stopped, TerretError):
        if not cancel.is_set():  # Ctrl-C also reaches git
            raise
    result.interrupted = cancel.is_set()
    return result


def _record(
    result: Yield, commit: Commit, outcome: Found | PassedOver, out: Path, report: Callable[[str], None]
) -> None:
    if isinstance(outcome, Found):
        append_task(out, outcome)
        result.found.append((commit, outcome))
        report("    a task" + ", red only by an import or build error" * outcome.load_error)
        return
    result.passed_over.append((commit, outcome))
    last_line = outcome.detail.strip().rpartition("\n")[2][:200]
    report(f"    passed over: it {REASONS[outcome.reason]}. {last_line}".rstrip())
    reasons = [each.reason for _, each in result.passed_over]
    ever_green = result.total or {"already-green", "load-error", "flaky"} & set(reasons)
    if not ever_green and reasons.count("never-green") >= _MAX_NEVER_GREEN_AT_FIRST:
        raise TerretError(
            "never-green",
            f"The test command failed on each of the first {_MAX_NEVER_GREEN_AT_FIRST} commits: {last_line}",
            f"Make it pass with no network, from the repository's top. With {TESTS} it runs only a commit's own tests.",
        )


def _ruled_out(commit: Commit) -> str | None:
    """What the names of its files tell, which spares most commits a sandbox."""
    if not any(is_test_file(path) or path.endswith(".rs") for path in commit.paths):
        return "no-tests"
    if not any(role_of(path) == "source" and not is_test_file(path) for path in commit.paths):
        return "no-source"
    return "revert" if commit.subject.startswith('Revert "') else None


def _commits(root: Path, tip: str, count: int) -> Iterator[Commit]:
    """The newest first. A merge repeats the commits that it brings, and the first commit has nothing to start from."""
    only = ("--min-parents=1", "--max-parents=1", f"--max-count={count}")
    form = ("--format=%x00%H %P%n%B", "--name-only", "-z", "--no-renames", "--no-show-signature", "--encoding=UTF-8")
    for entry in git(root, "log", *only, *form, tip, "--")[1:].split(b"\0\0"):
        if entry:
            head, *names = entry.rstrip(b"\0").split(b"\0")
            ids, _, message = head.decode(errors="replace").partition("\n")
            commit, parent = ids.split()
            yield Commit(commit, parent, message, [os.fsdecode(name).removeprefix("\n") for name in names])
