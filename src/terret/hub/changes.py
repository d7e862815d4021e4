"""Changing several files of a repository as one step: all of them, or none."""

import contextlib
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import RefusedError
from terret.base.files import write_atomic
from terret.hub.layout import folders_down_to


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int | None = None
    """None keeps the mode of the file that it replaces, or gives a new one the usual."""


@dataclass(frozen=True)
class Symlink:
    target: str


def read_entry(root: Path, path: str) -> File | Symlink | None:
    """What is at `path` itself, or None if nothing is. Anything but a file or a link is refused."""
    if not os.path.lexists(full := root / path):
        return None
    if stat.S_ISLNK(mode := full.lstat().st_mode):
        return Symlink(os.readlink(full))
    if not stat.S_ISREG(mode):
        raise RefusedError("in-the-way", f"{path} is not a regular file. Nothing was changed.", "Move it away.")
    return File(full.read_bytes(), stat.S_IMODE(mode))


def apply_changes(root: Path, changes: Mapping[str, File | Symlink | None]) -> None:
    """None removes a file. Removals come last, so that even a killed process leaves a copy of all that moved."""
    folders = sorted({folder for path in changes for folder in folders_down_to(path)[1:-1]})
    for folder in folders:
        if (root / folder).is_symlink() or ((root / folder).exists() and not (root / folder).is_dir()):
            message = f"{folder} is a link or a file, where a folder is needed. Nothing was changed."
            raise RefusedError("in-the-way", message, "Move it away, or replace it with a real folder.")
    before = {path: read_entry(root, path) for path in changes}
    new_folders = [root / folder for folder in folders if not (root / folder).exists()]
    started = []
    try:
        for path in sorted(changes, key=lambda path: changes[path] is None):
            started.append(path)
            _put(root / path, changes[path])
    except BaseException:
        for path in reversed(started):
            if read_entry(root, path) != before[path]:
                _put(root / path, before[path])
        for made in reversed(new_folders):
            with contextlib.suppress(OSError):
                made.rmdir()
        raise


def _put(path: Path, entry: File | Symlink | None) -> None:
    if entry is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(entry, Symlink):
        path.unlink(missing_ok=True)
        path.symlink_to(entry.target)
        return
    write_atomic(path, entry.content)
    if entry.mode is not None:
        path.chmod(entry.mode)
