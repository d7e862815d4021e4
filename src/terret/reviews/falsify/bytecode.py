"""Sparing a copy the compiling of Python files, which takes longer than many a run of tests."""

import contextlib
import os
import struct
from pathlib import Path

from terret.base.files import crosses_link

_CACHE = "__pycache__"
_STAMP = slice(4, 16)


def lend_bytecode(root: Path, copy: Path) -> None:
    """Gives `copy` the bytecode that `root` has for those files which are the same in both."""
    for place, _, names in os.walk(copy):
        folder = Path(place).relative_to(copy)
        with contextlib.suppress(OSError):
            if any(name.endswith(".py") for name in names) and not crosses_link(root, folder / _CACHE):
                cached = [entry for entry in os.scandir(root / folder / _CACHE) if entry.is_file(follow_symlinks=False)]
                (copy / folder / _CACHE).mkdir()  # fails if the repository has one of its own, which may be a link
                for entry in cached:
                    if entry.name.endswith(".pyc") and (name := f"{entry.name.partition('.')[0]}.py") in names:
                        with contextlib.suppress(OSError):
                            _lend(Path(entry), root / folder / name, copy / folder / name)


def _lend(compiled: Path, source: Path, twin: Path) -> None:
    """Python trusts a size and a time in whole seconds, so the bytecode must also be younger than the last edit."""
    if source.is_symlink() or twin.is_symlink() or not source.is_file() or source.read_bytes() != twin.read_bytes():
        return
    status, code = source.stat(), bytearray(compiled.read_bytes())
    if code[_STAMP] == _stamp(status) and compiled.stat().st_mtime_ns > status.st_ctime_ns:
        code[_STAMP] = _stamp(twin.stat())
        (twin.parent / _CACHE / compiled.name).write_bytes(code)


def _stamp(source: os.stat_result) -> bytes:
    """The flags, time and size in the header of PEP 552, which pytest's rewritten modules have too."""
    return struct.pack("<3I", 0, int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)
