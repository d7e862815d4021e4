"""Writing and removing files so that an interruption leaves nothing half done."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from terret.base.errors import NO_ROOM, disk_full
from terret.base.locks import take_lock

_LITTLE_ROOM_BYTES = 64 * 1024


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replaces `path` in one step and keeps its mode. A link at `path` is replaced, not followed."""
    try:
        with _own_draft(path) as file:
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISREG(mode := path.lstat().st_mode):
                    os.fchmod(file.fileno(), stat.S_IMODE(mode))
            file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
            os.replace(file.name, path)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise disk_full(path) from None
        raise


def clear_draft(path: Path) -> None:
    """Removes what a killed `write_atomic` left beside `path`. The next write to it does that too."""
    draft = _draft_of(path)
    with contextlib.suppress(OSError):
        descriptor = os.open(draft, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if take_lock(descriptor) and is_at(descriptor, draft):
                draft.unlink()
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _own_draft(path: Path) -> Iterator[BinaryIO]:
    """A new file, locked while it is in use. It has a name that can be found again, unless another writer has that."""
    clear_draft(path)
    draft = _draft_of(path)
    while True:
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(open(draft, "xb"))
            except FileExistsError:
                pass
            else:
                with contextlib.suppress(OSError):  # where there are no locks, no draft is cleared either
                    fcntl.flock(file, fcntl.LOCK_EX)
                if is_at(file.fileno(), draft):  # or another writer cleared it before it was locked
                    try:
                        yield file
                    finally:
                        if is_at(file.fileno(), draft):
                            draft.unlink()
                    return
        draft = _draft_of(path, os.urandom(4).hex())


def _draft_of(path: Path, mark: str = "terret") -> Path:
    return path.with_name(f".{path.name}.{mark}.tmp")


def is_at(descriptor: int, path: Path) -> bool:
    """Whether the open file is still the one at `path`."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False


def is_full(folder: Path) -> bool:
    """Whether the disk has no room for one more small file. Some programs fail there without saying why."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    no_blocks = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LITTLE_ROOM_BYTES
    return no_blocks or disk.f_favail < 2 <= disk.f_files


def remove_tree(folder: Path) -> None:
    """Removes a folder, however deep it is or unreadable it was made. Links are never followed."""
    import shutil  # the frequent commands write through this module, and remove no folder

    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if not folder.is_symlink() and folder.exists():
        import subprocess

        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder.absolute()], stderr=subprocess.DEVNULL)


def crosses_link(root: Path, relative: str | Path) -> bool:
    """Whether `relative`, or any folder on the way to it from `root`, is a symbolic link."""
    path = root
    for part in Path(relative).parts:
        path = path / part
        if path.is_symlink():
            return True
    return False
