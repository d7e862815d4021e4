"""Which files a worktree has, and reading them without following a link."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git, split_paths
from terret.base.text import encoding_of
from terret.context.roles import Exclusion, exclusion_by_path
from terret.hub.sync.record import RECORD_FILE, read_sync_record

Hide = Callable[[Collection[str]], Iterable[str]]
"""Given all of a worktree's paths, names those that a bundle must not know of."""

MAX_FILE_BYTES = 1024 * 1024
_MARKED = [f":(attr:linguist-{mark}{value})" for mark in ("generated", "vendored") for value in ("", "=true")]


@dataclass(frozen=True)
class Listing:
    blobs: dict[str, str | None]
    """Git's id for each file's content, or None where git does not know it. Sorted by path."""
    dirty: frozenset[str]
    """Changed since it was staged, or untracked."""
    untracked: frozenset[str]
    excluded: dict[str, Exclusion]


def list_files(root: Path, hide: Hide | None = None) -> Listing:
    blobs: dict[str, str | None] = {}
    dirty, untracked = set(), set()
    for row in split_paths(git(root, "ls-files", "-z", "-v", "-s", "-c", "-m", "-o", "--exclude-standard")):
        if row[0] == "?":
            mode, blob, path = "100644", None, row[2:]
            untracked.add(path)
        else:
            details, _, path = row.partition("\t")
            _, mode, blob, _ = details.split()
        if mode.startswith("100") and not path.endswith("/"):
            # Any tag but H means changed, in conflict, or not watched by git.
            blobs[path] = blob if row[0] == "H" and path not in blobs else None
            if row[0] in "?CM":
                dirty.add(path)
    # A file can be tracked although an ignore rule matches it.
    ignored = set(split_paths(git(root, "ls-files", "-z", "-c", "-i", "--exclude-standard")))
    excluded = {path: reason for path in blobs if path not in ignored and (reason := exclusion_by_path(path))}
    if any(path.endswith(".gitattributes") for path in blobs):
        for path in split_paths(git(root, "ls-files", "-z", "-c", "-o", "--exclude-standard", "--", *_MARKED)):
            excluded.setdefault(path, "generated")
    if RECORD_FILE in blobs:
        copies = tuple(f"{path}/" for path in _synced_copies(root))
        excluded |= {path: "generated" for path in blobs if f"{path}/".startswith(copies)}
    ignored |= set(hide(blobs)) if hide else set()
    kept = {path: blobs[path] for path in sorted(blobs) if path not in excluded and path not in ignored}
    return Listing(kept, frozenset(dirty), frozenset(untracked), excluded)


def _synced_copies(root: Path) -> tuple[str, ...]:
    try:
        return (RECORD_FILE, *(item.path for item in read_sync_record(root).owned if item.kind in ("file", "skill")))
    except TerretError:
        return (RECORD_FILE,)


def read_file(root: Path, path: str) -> bytes:
    """Raises OSError for a link anywhere in `path`, for what is no regular file, and (EFBIG) for a large file."""
    *folders, name = path.split("/")
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in [*folders, name]:
            parent, descriptor = descriptor, os.open(part, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(parent)
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", path)
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, "File too large", path)
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def blob_id(data: bytes, like: str | None) -> str:
    """The id that git gives `data`, in the object format of the id `like`."""
    algorithm = "sha256" if like and len(like) == 64 else "sha1"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def as_text(data: bytes) -> str | None:
    """None for binary data. Source in an old encoding is still worth searching, so bad bytes are replaced."""
    text = data.decode(encoding_of(data), errors="replace")
    return None if "\0" in text else text.replace("\r\n", "\n")
