"""How a worktree differs from the commit where its work began."""

import re
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git, git_line, split_paths
from terret.context.codebase import Codebase
from terret.context.history import OFFLINE
from terret.context.listing import MAX_FILE_BYTES, as_text
from terret.context.roles import exclusion_by_path, looks_generated, role_of

_TRUNKS = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master")
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
# Spelled out, so that the user's settings change no byte and start no program.
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules", "-M", "-O/dev/null")
# With --text, a `-diff` attribute cannot keep a change from its reviewer.
_HUNKS = ("--text", "-U3", "--inter-hunk-context=0", "--diff-algorithm=histogram", "--indent-heuristic")
_ROLE_ORDER = ("source", "test", "example", "data", "doc", "fixture")


@dataclass(frozen=True)
class Change:
    path: str
    status: str
    old_path: str


@dataclass(frozen=True)
class Changes:
    base: str | None
    """None before the first commit."""
    files: list[Change]
    hidden: int
    """The number of changed files that may not appear in a bundle."""


def find_changes(codebase: Codebase, revision: str | None) -> Changes:
    """Committed, staged, unstaged and untracked changes alike, source files first."""
    base = _find_base(codebase.root, revision)
    found = {path: Change(path, "added", path) for path in (codebase.listing.untracked if base else codebase.files)}
    fields = iter(
        split_paths(git(codebase.root, *_DIFF, "--name-status", "-z", base, "--", env=OFFLINE)) if base else ()
    )
    for status in fields:
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        found[path] = Change(path, _STATUSES.get(status[0], "modified"), old_path)
    shown = [
        change
        for change in found.values()
        if (change.path in codebase.files or change.status == "deleted") and not exclusion_by_path(change.old_path)
    ]
    shown.sort(key=lambda change: (_ROLE_ORDER.index(role_of(change.path)), change.path))
    return Changes(base, shown, len(found) - len(shown))


def old_text(root: Path, base: str | None, change: Change) -> str:
    """Empty if there was none that a bundle may hold."""
    if not base or change.status == "added":
        return ""
    name = f"{base}:{change.old_path}"
    if int(git(root, "cat-file", "-s", name, env=OFFLINE, check=False) or 0) > MAX_FILE_BYTES:
        return ""
    text = as_text(git(root, "cat-file", "blob", name, env=OFFLINE, check=False)) or ""
    return "" if looks_generated(change.old_path, text) else text


def diff_lines(codebase: Codebase, base: str | None, change: Change) -> list[str]:
    """The hunks, without git's header. A deleted file has none."""
    if change.status == "deleted":
        return []
    if not base or change.status == "added":
        return _as_added(codebase.text(change.path))
    env = OFFLINE | {"GIT_LITERAL_PATHSPECS": "1", "GIT_DIFF_OPTS": ""}
    output = git(codebase.root, *_DIFF, *_HUNKS, base, "--", change.old_path, change.path, env=env)
    if b"\0" in output:  # it was binary, or is UTF-16
        return _as_added(codebase.text(change.path))
    hunks = re.search(r"^@@ .*", output.decode(errors="replace"), re.MULTILINE | re.DOTALL)
    return [line.removesuffix("\r") or " " for line in hunks[0].removesuffix("\n").split("\n")] if hunks else []


def _as_added(text: str) -> list[str]:
    return [f"+{line}" for line in text.removesuffix("\n").split("\n")] if text else []


def _find_base(root: Path, revision: str | None) -> str | None:
    def fork_point(name: str) -> str:
        return git_line(root, "merge-base", "--end-of-options", name, "HEAD", check=False)

    if revision is None:
        return next((base for name in (*_TRUNKS, "HEAD") if (base := fork_point(name))), None)
    if "\0" not in revision and (base := fork_point(revision)):
        return base
    raise TerretError("unknown-revision", f"{revision!r} is no commit that shares history with HEAD.", "Check --base.")
