"""Digests of an installed folder: an exact one, and a quick one that tells whether the exact one still holds."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from terret.base.digests import digest_file, digest_json


def tree_digest(folder: Path, bytecode: bool = True) -> str:
    """Covers every file's path, bytes and executable bit, and every link's target."""
    entries = {}
    for path, status in _walk(str(folder)):
        if not bytecode and os.path.basename(os.path.dirname(path)) == "__pycache__":
            continue
        content = (
            digest_file(Path(path)) if stat.S_ISREG(status.st_mode) else os.path.islink(path) and os.readlink(path)
        )
        entries[os.path.relpath(path, folder)] = [content, bool(status.st_mode & stat.S_IXUSR)]
    return digest_json(entries)


def tree_fingerprint(folder: Path) -> str:
    """Reads no content. It includes each file's change time, which no write can leave as it was."""
    facts = sorted(f"{path}\0{s.st_size}\0{s.st_ctime_ns}" for path, s in _walk(str(folder)))
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()


def _walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    pending = [folder]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path, entry.stat(follow_symlinks=False)
                else:
                    pending.append(entry.path)
