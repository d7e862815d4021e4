"""Applying a patch to the user's files: all of it, or none.

git only ever patches copies, since it removes every file that it will change before it writes any. The results then
replace the originals one by one, and the copies of the originals serve to undo that, or to finish it after a kill.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.backends.patch import Change, read_changes
from terret.backends.snapshot import make_raw_git_dir
from terret.base.digests import digest_file
from terret.base.errors import NO_ROOM, DiskFullError, RefusedError
from terret.base.files import crosses_link, remove_tree
from terret.base.git import GitError, git
from terret.base.locations import terret_home
from terret.base.state import STATE_FOLDER

_DRAFT = ".terret-draft"


@dataclass(frozen=True)
class Application:
    root: Path
    patch: Path
    object_format: str
    stage: Path
    """A folder for this patch alone. The caller removes it once the result is recorded."""
    replaces: Path | None = None
    """An earlier patch against the same snapshot, which is applied already and which this one includes."""

    def check(self) -> list[str]:
        """Works out the result, and returns the paths involved. Raises RefusedError if it is unsafe or conflicts."""
        changes = read_changes(self.patch)
        _refuse_unsafe(self.root, changes)
        paths = self._paths(changes)
        if self._was_interrupted(paths):
            return paths
        cut_short = (self.stage / "started").exists()
        try:
            try:
                self._work_out(paths, self.replaces)
            except RefusedError:
                if self.replaces is None:
                    raise
                self._work_out(paths, None)  # the user may have undone the earlier patch
        except RefusedError as error:
            if cut_short and error.code == "conflict":
                error.message += " An earlier apply was cut short, so part of the patch may be in your files."
            raise
        return paths

    def apply(self) -> None:
        paths = self.check()
        (self.stage / "started").touch()
        try:
            _mirror(self.stage / "after", self.root, paths)
        except BaseException as error:
            self._undo(paths)
            if not isinstance(error, OSError):
                raise
            if error.errno in NO_ROOM:
                raise DiskFullError(f"The disk that holds {self.root} is full. Nothing was changed.") from None
            raise RefusedError(
                "apply-failed",
                f"{error.filename2 or error.filename or self.root}: {error.strerror}. Nothing was changed.",
                "Clear that path, or check its permissions and the disk, and apply again.",
            ) from None

    def is_half_done(self) -> bool:
        """Whether an `apply` that was cut short has changed files, and the next one would finish its work."""
        paths = self._paths(read_changes(self.patch))
        return self._was_interrupted(paths) and any(
            _content(self.root, path) != _content(self.stage / "before", path)
            or os.path.lexists((self.root / path).with_name(_DRAFT))
            for path in paths
        )

    def _paths(self, changes: Sequence[Change]) -> list[str]:
        return list(dict.fromkeys(c.path for c in [*changes, *(read_changes(self.replaces) if self.replaces else [])]))

    def _undo(self, paths: Sequence[str]) -> None:
        try:
            _mirror(self.stage / "before", self.root, paths)
        except OSError as error:
            state = "so only part of the patch is in your files. Nothing is lost."
            if error.errno in NO_ROOM:
                advice = "Make room, then apply it again to finish."
                raise DiskFullError(f"The disk that holds {self.root} is full, {state}", advice) from None
            advice = "Check the permissions and the disk, then apply it again to finish."
            raise RefusedError("apply-failed", f"{error.filename}: {error.strerror}, {state}", advice) from None
        (self.stage / "started").unlink()

    def _was_interrupted(self, paths: Sequence[str]) -> bool:
        sides = (self.stage / "before", self.stage / "after")
        return (self.stage / "started").exists() and all(
            _content(self.root, path) in (None, *(_content(side, path) for side in sides)) for path in paths
        )

    def _work_out(self, paths: Sequence[str], undone: Path | None) -> None:
        (self.stage / "started").unlink(missing_ok=True)  # first, as it vouches for all the rest
        remove_tree(self.stage)
        before, after = self.stage / "before", self.stage / "after"
        for source, target in ((self.root, before), (before, after)):
            target.mkdir(parents=True)
            _mirror(source, target, paths)
        env = make_raw_git_dir(self.stage / "git", self.object_format)
        try:
            if undone and undone.stat().st_size:
                git(after, "apply", "--whitespace=nowarn", "--reverse", str(undone), env=env)
            if self.patch.stat().st_size:
                git(after, "apply", "--whitespace=nowarn", str(self.patch), env=env)
        except GitError as error:
            raise _refusal(error.detail) from None
        for path in paths:
            _keep_permissions(before, after, path)


def _refuse_unsafe(root: Path, changes: Sequence[Change]) -> None:
    deleted = {change.path for change in changes if change.status == "deleted" or change.is_link}
    home = terret_home()
    for change in changes:
        parts = change.path.casefold().split("/")
        if ".." in parts or "" in parts:
            raise _unsafe(f"writes to {change.path}, which is outside the repository")
        in_home = home.is_relative_to(root) and (root / change.path).is_relative_to(home)
        if ".git" in parts or parts[0] == STATE_FOLDER or in_home:
            raise _unsafe(f"writes to {change.path}, which only git or Terret may change")
        for folder in Path(change.path).parents[:-1]:
            if (root / folder).is_symlink() and folder.as_posix() not in deleted:
                raise _unsafe(f"writes to {change.path}, through the link {folder}")


def _unsafe(problem: str) -> RefusedError:
    advice = "Read it with `terret runs diff`, and make by hand the changes that you want."
    return RefusedError("unsafe-patch", f"The patch {problem}. Nothing was changed.", advice)


def _refusal(detail: str) -> RefusedError:
    lines = [line.removeprefix("error: ") for line in detail.splitlines() if "patch failed" not in line]
    problems = "; ".join(lines[:10])
    if "invalid path" in problems or "beyond a symbolic link" in problems:
        return _unsafe(f"is refused by git: {problems}")
    return RefusedError(
        "conflict",
        f"The patch conflicts with your files, so nothing was changed: {problems}.",
        "Undo or stash your edits to those files, or run the task again.",
    )


def _content(root: Path, path: str) -> tuple[str, int] | None:
    """What a file or link holds, and its mode. None for anything else, and for what lies behind a link."""
    file = root / path
    if crosses_link(root, Path(path).parent) or not (file.is_symlink() or file.is_file()):
        return None
    return (os.readlink(file), 0) if file.is_symlink() else (digest_file(file), file.stat().st_mode)


def _mirror(source: Path, target: Path, paths: Sequence[str]) -> None:
    """Makes these paths under `target` as they are under `source`. No file is ever seen half written."""
    wanted = {path: _content(source, path) for path in paths}
    for path in (path for path in paths if wanted[path] is None and _content(target, path)):
        (target / path).unlink()
        with contextlib.suppress(OSError):
            for folder in Path(path).parents[:-1]:
                if (target / folder).samefile(os.curdir):
                    break
                (target / folder).rmdir()
    for path in (path for path in paths if wanted[path] not in (None, _content(target, path))):
        file = target / path
        if crosses_link(target, Path(path).parent):
            raise NotADirectoryError(0, "A link is in the way", str(file))
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_dir() and not file.is_symlink():
            file.rmdir()
        draft = file.with_name(_DRAFT)
        try:
            draft.unlink(missing_ok=True)
            shutil.copy(source / path, draft, follow_symlinks=False)
            os.replace(draft, file)
        finally:
            draft.unlink(missing_ok=True)


def _keep_permissions(before: Path, after: Path, path: str) -> None:
    """git knows only whether a file is executable, and would make a private one readable by all."""
    old, new = ((content or ("", 0))[1] for content in (_content(before, path), _content(after, path)))
    if old and new:
        mode = stat.S_IMODE(old)
        if (old ^ new) & stat.S_IXUSR:
            mode = mode | (mode & 0o444) >> 2 if new & stat.S_IXUSR else mode & ~0o111
        (after / path).chmod(mode)
