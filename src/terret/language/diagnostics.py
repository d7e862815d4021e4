"""What the compiler has to say about a place in a file, and the wording that its messages share."""

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from terret.language.tokens import Token

MAX_DIAGNOSTICS = 100
_MAX_COMPARED = 500


@dataclass(frozen=True, order=True)
class Diagnostic:
    line: int
    column: int
    severity: Literal["error", "warning"]
    message: str

    def describe(self, file: str) -> str:
        return f"{file}:{self.line}:{self.column}: {self.severity}: {self.message}"


def error(at: Token, message: str) -> Diagnostic:
    return Diagnostic(at.line, at.column, "error", message)


def warning(at: Token, message: str) -> Diagnostic:
    return Diagnostic(at.line, at.column, "warning", message)


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A sentence to append to a message, with its leading space, or nothing if no known name is close."""
    if len(known) > _MAX_COMPARED:
        return ""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f" Did you mean `{by_lower_case[close[0]]}`?" if close else ""


def one_of(choices: Sequence[str]) -> str:
    return choices[0] if len(choices) == 1 else f"{', '.join(choices[:-1])} or {choices[-1]}"
