"""Applying a patch to the user's files: all of it, or none."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from terret.backends.patch import Change
from terret.backends.snapshot import make_raw_git_dir
from terret.base.errors import RefusedError
from terret.base.git import GitError, git
from terret.base.state import STATE_FOLDER


def check_patch(root: Path, patch: Path, changes: Sequence[Change], object_format: str) -> None:
    """Raises RefusedError unless the patch stays inside the project's own files and fits them."""
    deleted = {change.path for change in changes if change.status == "deleted"}
    for change in changes:
        if reason := _forbidden(root, change.path, deleted):
            raise RefusedError(
                "unsafe-patch",
                f"The patch writes to {change.path}, {reason}. Nothing was changed.",
                "Read it with `terret runs diff`, and make by hand the changes that you want.",
            )
    _git_apply(root, patch, object_format, "--check")


def apply_patch(root: Path, patch: Path, changes: Sequence[Change], object_format: str) -> None:
    check_patch(root, patch, changes, object_format)
    _git_apply(root, patch, object_format)


def _forbidden(root: Path, path: str, deleted: set[str]) -> str | None:
    parts = path.casefold().split("/")
    if ".." in parts or "" in parts:
        return "which is outside the repository"
    if ".git" in parts or parts[0] == STATE_FOLDER:
        return "which only git or Terret may change"
    for folder in Path(path).parents[:-1]:
        if (root / folder).is_symlink() and folder.as_posix() not in deleted:
            return f"through the link {folder}"
    return None


def _git_apply(root: Path, patch: Path, object_format: str, *options: str) -> None:
    """Uses a git folder of its own, so that the user's index, filters and white-space rules play no part."""
    with tempfile.TemporaryDirectory(prefix="terret-") as folder:
        try:
            env = make_raw_git_dir(Path(folder), object_format)
            git(root, "apply", "--whitespace=nowarn", *options, str(patch), env=env)
        except GitError as error:
            if not options:
                raise
            problems = [
                line.removeprefix("error: ") for line in error.detail.splitlines() if "patch failed" not in line
            ]
            raise RefusedError(
                "conflict",
                f"The patch conflicts with your files, so nothing was changed: {'; '.join(problems[:10])}.",
                "Undo or stash your edits to those files, or run the task again.",
            ) from None
