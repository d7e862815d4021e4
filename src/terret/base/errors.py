"""Errors meant for the user. Anything else that escapes is a bug, and shows a traceback."""

import errno
import os
from pathlib import Path
from typing import Literal

Category = Literal[
    "policy-denied",
    "runtime-not-ready",
    "startup",
    "contract",
    "integration",
    "timeout",
    "accounting",
    "harness",
    "model",
    "budget",
    "verification",
]


class TerretError(Exception):
    """Bad input: what is wrong, and what to do next. `code` is a stable kebab-case name for scripts."""

    exit_code = 2

    def __init__(self, code: str, message: str, next: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.next = next


class RefusedError(TerretError):
    """The input was fine, but the work could not be done, and nothing was changed."""

    exit_code = 1


class RunError(RefusedError):
    """Ends a run, and becomes the `failure` of its receipt."""

    def __init__(self, category: Category, message: str, next: str, detail: str | None = None) -> None:
        """`detail` is what a cluster said, in its own words."""
        super().__init__(category, message, next)
        self.detail = detail
        self.category: Category = category


NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
MAKE_ROOM = "Make room, for example with `terret gc --older-than 7`, then try again."


class DiskFullError(RefusedError, OSError):
    """It is also an OSError, so code that survives a failed write needs to know no more."""

    def __init__(self, message: str, next: str = MAKE_ROOM) -> None:
        super().__init__("disk-full", message, next)
        self.errno, self.strerror = errno.ENOSPC, os.strerror(errno.ENOSPC)

    def __str__(self) -> str:
        return self.message


def disk_full(place: object = None) -> DiskFullError:
    return DiskFullError(f"The disk is full, so {place} could not be written." if place else "The disk is full.")


def system_error(error: OSError) -> TerretError:
    """What the system refused, for the user."""
    if isinstance(error, TerretError):
        return error
    place = os.fsdecode(error.filename) if isinstance(error.filename, str | bytes | os.PathLike) else None
    if error.errno in NO_ROOM:
        return disk_full(error.filename2 or place)
    message = f"{error.strerror or error}{f' ({place})' if place else ''}."
    return RefusedError("system", message, "Check the path, permissions and disk.")


def system_failure(error: OSError) -> RunError:
    """What the system refused, as the end of a run."""
    if error.errno in NO_ROOM:
        full = system_error(error)
        return RunError("integration", full.message, full.next)
    return RunError("integration", f"The system refused: {error}.", "Check the disk and the permissions.")


def error_json(error: TerretError) -> dict[str, str]:
    return {"code": error.code, "message": error.message, "next": error.next}


def newer_format(path: Path) -> TerretError:
    return TerretError("newer-format", f"{path} was written by a newer Terret.", "Upgrade Terret.")
