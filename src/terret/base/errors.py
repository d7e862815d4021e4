"""Errors meant for the user. Anything else that escapes is a bug, and shows a traceback."""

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


def error_json(error: TerretError) -> dict[str, str]:
    return {"code": error.code, "message": error.message, "next": error.next}


def newer_format(path: Path) -> TerretError:
    return TerretError("newer-format", f"{path} was written by a newer Terret.", "Upgrade Terret.")
