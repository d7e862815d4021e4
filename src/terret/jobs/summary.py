"""What a finished command comes to. All text in it came from the command, and is untrusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from terret.base.terminal import strip_escapes

Status = Literal["passed", "failed", "cancelled"]
Cause = Literal["not-found", "not-executable", "killed", "needs-input", "lost"]
_T = TypeVar("_T")

_ERRORS_IN_FULL = 40
_TESTS_IN_FULL = 20
_NAMED_ONLY = 120
_MESSAGE_CHARS = 240
_TAIL_LINES_IF_PASSED = 5


# The small records are named tuples because a dataclass adds a millisecond to the start of every job.
class Problem(NamedTuple):
    """An error from a compiler, a linter or a crash. `file` is absolute, or relative to where the command ran."""

    file: str | None
    line: int | None
    column: int | None
    code: str | None
    message: str


class FailedTest(NamedTuple):
    name: str
    file: str | None = None
    line: int | None = None
    message: str = ""


class Counts(NamedTuple):
    """Numbers of tests. One that the log does not give is None."""

    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None

    @property
    def total(self) -> int:
        return (self.passed or 0) + (self.failed or 0) + (self.skipped or 0)


@dataclass(frozen=True, kw_only=True)
class Summary:
    command: str
    exit_code: int | None
    """As a shell gives it: 128 plus the number for a signal. None if the job was lost."""
    status: Status
    """Follows from the exit code, never from the log."""
    cause: Cause | None = None
    """Set when the command did not fail on its own terms."""
    duration_ms: int | None = None
    errors: tuple[Problem, ...] = ()
    warnings: int = 0
    tests: Counts = field(default_factory=Counts)
    failed_tests: tuple[FailedTest, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences about how the command ended, and about anything that the summary leaves out."""
    recognised: bool = False
    """Whether a reader understood the result. If not, `errors` holds the lines that look most like errors."""
    tail: str = ""
    raw_log_path: str | None = None

    @property
    def affected_files(self) -> list[str]:
        files = [error.file for error in self.errors] + [test.file for test in self.failed_tests]
        return list(dict.fromkeys(filter(None, files)))

    def to_text(self, folder: Path | None = None) -> str:
        """A short form for a model or a person. Long lists are cut, with a count of the rest.

        The log's path is given from `folder`, if it is under it.
        """
        return _text(self, folder)

    def to_json(self) -> dict[str, Any]:
        return {
            "command": self.command,
            "exitCode": self.exit_code,
            "durationMs": self.duration_ms,
            "status": self.status,
            "cause": self.cause,
            "errors": [error._asdict() for error in self.errors],
            "warnings": self.warnings,
            "tests": self.tests._asdict(),
            "failedTests": [test._asdict() for test in self.failed_tests],
            "affectedFiles": self.affected_files,
            "notes": list(self.notes),
            "recognised": self.recognised,
            "tail": self.tail,
            "rawLogPath": self.raw_log_path,
        }

    @classmethod
    def from_json(cls, document: Any) -> "Summary":
        """The reverse of `to_json`, for a document that anyone may have written. Raises ValueError on a bad one."""
        try:
            if document["status"] not in get_args(Status) or document["cause"] not in (None, *get_args(Cause)):
                raise ValueError("unknown status or cause")
            return cls(
                command=_required(document["command"], str),
                exit_code=_optional(document["exitCode"], int),
                status=document["status"],
                cause=document["cause"],
                duration_ms=_optional(document["durationMs"], int),
                errors=tuple(_problem(error) for error in document["errors"]),
                warnings=_required(document["warnings"], int),
                tests=Counts(*(_optional(document["tests"][key], int) for key in ("passed", "failed", "skipped"))),
                failed_tests=tuple(_failed_test(test) for test in document["failedTests"]),
                notes=tuple(_required(note, str) for note in document["notes"]),
                recognised=_required(document["recognised"], bool),
                tail=_required(document["tail"], str),
                raw_log_path=_optional(document["rawLogPath"], str),
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"not a summary: {error!r}") from None


def _problem(item: Any) -> Problem:
    place = _optional(item["file"], str), _optional(item["line"], int), _optional(item["column"], int)
    return Problem(*place, _optional(item["code"], str), _required(item["message"], str))


def _failed_test(item: Any) -> FailedTest:
    place = _optional(item["file"], str), _optional(item["line"], int)
    return FailedTest(_required(item["name"], str), *place, _required(item["message"], str))


def _required(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind) or (isinstance(value, int) and not 0 <= value < 2**63):
        raise TypeError(f"expected {kind.__name__}")
    return value


def _optional(value: object, kind: type[_T]) -> _T | None:
    return None if value is None else _required(value, kind)


def _text(summary: Summary, folder: Path | None) -> str:
    lines = [_headline(summary), *summary.notes]
    if figures := _figures(summary):
        lines.append(figures)
    lines += _errors(summary.errors, summary.tail if not summary.recognised else "")
    lines += _failed_tests(summary.failed_tests)
    if tail := _tail(summary):
        lines += ["Last lines:", *(f"  {line}" for line in tail)]
    if summary.raw_log_path:
        lines.append(f"Log: {summary.raw_log_path.removeprefix(f'{folder}/' if folder else '')}")
    return strip_escapes("\n".join(lines))


def _plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def shorten(text: str, limit: int) -> str:
    """`text` on one line of at most `limit` characters."""
    text = " | ".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def _headline(summary: Summary) -> str:
    facts = ["no exit code" if summary.exit_code is None else f"exit {summary.exit_code}"]
    if summary.duration_ms is not None:
        facts.append(f"{summary.duration_ms / 1000:.1f} s")
    return f"{summary.status.upper()} ({', '.join(facts)}): {shorten(summary.command, 200)}"


def _figures(summary: Summary) -> str:
    tests = summary.tests
    counted = [
        f"{number} {word}"
        for word, number in (("failed", tests.failed), ("passed", tests.passed), ("skipped", tests.skipped or None))
        if number is not None
    ]
    parts = [f"Tests: {', '.join(counted)}"] if counted else []
    if summary.errors and summary.recognised:
        parts.append(_plural(len(summary.errors), "error"))
    if summary.warnings:
        parts.append(_plural(summary.warnings, "warning"))
    return "; ".join(parts)


def _place(*parts: str | int | None) -> str:
    return ":".join(str(part) for part in parts if part is not None) if parts[0] else ""


def _errors(errors: Sequence[Problem], tail: str) -> list[str]:
    if tail:
        errors = [error for error in errors if error.file or error.message not in tail]
    lines = ["Likely errors:"] if tail and errors else []
    for error in errors[:_ERRORS_IN_FULL]:
        words = _place(error.file, error.line, error.column), error.code, shorten(error.message, _MESSAGE_CHARS)
        lines.append(" ".join(filter(None, words)))
    rest = errors[_ERRORS_IN_FULL:]
    places = [_place(error.file, error.line) for error in rest[:_NAMED_ONLY] if error.file]
    if places:
        lines.append(f"Also at: {', '.join(dict.fromkeys(places))}")
    if len(rest) > len(places):
        lines.append(f"... and {_plural(len(rest) - len(places), 'more error')}; --json lists them.")
    return lines


def _failed_tests(tests: Sequence[FailedTest]) -> list[str]:
    lines = []
    for index, test in enumerate(tests[: _TESTS_IN_FULL + _NAMED_ONLY]):
        lines.append(f"FAIL {shorten(test.name, 300)}")
        details = " ".join(filter(None, (_place(test.file, test.line), shorten(test.message, _MESSAGE_CHARS))))
        if details and index < _TESTS_IN_FULL:
            lines.append(f"  {details}")
    if (rest := len(tests) - _TESTS_IN_FULL - _NAMED_ONLY) > 0:
        lines.append(f"... and {_plural(rest, 'more failed test')}; --json lists them.")
    return lines


def _tail(summary: Summary) -> list[str]:
    lines = summary.tail.splitlines()
    if summary.status == "passed":
        return [] if summary.recognised else lines[-_TAIL_LINES_IF_PASSED:]
    if not summary.recognised:
        return lines
    return lines[-3:] if summary.cause in ("killed", "lost", "not-found") or summary.status == "cancelled" else []
