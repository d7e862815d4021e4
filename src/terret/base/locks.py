"""Locks on files, which the kernel releases if their holder dies."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits for the lock file `path` and holds it."""
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def take_lock(file: IO[Any] | int, *, shared: bool = False) -> bool:
    """Locks an open file until it is closed. False, at once, if another holds it."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    """Whether the lock file has a holder. Those who only ask do not count for each other."""
    try:
        with open(path) as file:
            return not take_lock(file, shared=True)
    except FileNotFoundError:
        return False
