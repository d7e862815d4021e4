"""Falsifying a change: its tests run on the old source and on the new, and the two are compared."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git_line
from terret.reviews.falsify.bench import Bench, Execution
from terret.reviews.falsify.changes import find_changes
from terret.reviews.falsify.matching import Matcher
from terret.reviews.falsify.report import JudgedTest, Report
from terret.reviews.falsify.split import Split, split_change
from terret.reviews.falsify.verdicts import RED, counted, judge_change, judge_tests

_TRUNKS = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "HEAD")


def find_base(root: Path, revision: str | None) -> str:
    """The commit at which HEAD left `revision`, or by default the trunk."""
    for name in _TRUNKS if revision is None else [revision]:
        if base := git_line(root, "merge-base", "--end-of-options", name, "HEAD", check=False):
            return base
    if revision is None:
        raise TerretError("no-commits", "There is no commit to compare with.", "Commit the code as it was before.")
    advice = "Check --base. In a shallow clone, fetch more history."
    raise TerretError("unknown-revision", f"{revision!r} is no commit that shares history with HEAD.", advice)


def falsify(
    bench: Bench,
    old: str,
    new: str,
    command: Sequence[str],
    *,
    as_test: Sequence[str] = (),
    as_source: Sequence[str] = (),
    allow_load_errors: bool = False,
) -> Report:
    """`old` and `new` are trees of `bench.trees`. Nothing runs if no test changed."""
    split = split_change(bench.trees, old, new, as_test, as_source)
    changes = find_changes(bench.trees, old, new, split)
    if not changes.support and set(changes.tests.values()) <= {"unchanged"}:
        reason = "No test was added or changed." if old != new else "Nothing differs from the base."
        return Report("no-tests", reason, split, changes.deleted)
    # Without a sandbox, the two sides would compete for ports.
    with ThreadPoolExecutor(2 if "network" in bench.backend.enforced else 1) as pool:
        before, after = pool.map(lambda tree: bench.run(tree, command), (split.tree, new))
    tests = judge_tests(changes, Matcher(changes.tests, bench.trees, new), before, after) if after.results else []
    verdict, reason = judge_change(tests, before, after, allow_load_errors)
    return Report(verdict, reason, split, changes.deleted, tests, before, after, list(_notes(split, tests, after)))


def _notes(split: Split, tests: list[JudgedTest], new: Execution) -> Iterator[str]:
    if not split.source:
        yield "Only tests differ from the base, so both sides ran the same source. Check --base, or pass --as-source."
    if not new.results and new.exit_code == 0:
        yield "The command gave no results for single tests, so one red test can hide others that are vacuous."
    if idle := sum(test.verdict in ("not-run", "skipped") and test.change != "indirect" for test in tests):
        yield f"{counted(idle)} changed but not run by the command, and so not counted."
    listed = {case.name for test in tests if test.verdict == "failing" for case in test.cases}
    if red := [result.name for result in new.results if result.outcome in RED and result.name not in listed]:
        yield f"{counted(len(red))} not green on either side, and not counted: {', '.join(red[:5])}"
