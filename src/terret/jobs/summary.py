"""What a finished command comes to. All text in it came from the command, and is untrusted."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

Status = Literal["passed", "failed", "cancelled"]
Cause = Literal["not-found", "not-executable", "killed", "needs-input", "lost"]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Problem:
    """An error from a compiler, a linter or a crash. `file` is absolute, or relative to where the command ran."""

    file: str | None
    line: int | None
    column: int | None
    code: str | None
    message: str


@dataclass(frozen=True)
class FailedTest:
    name: str
    file: str | None = None
    line: int | None = None
    message: str = ""


@dataclass(frozen=True)
class Counts:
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
        from terret.jobs.summary_text import summary_text

        return summary_text(self, folder)

    def to_json(self) -> dict[str, Any]:
        return {
            "command": self.command,
            "exitCode": self.exit_code,
            "durationMs": self.duration_ms,
            "status": self.status,
            "cause": self.cause,
            "errors": [_as_dict(error) for error in self.errors],
            "warnings": self.warnings,
            "tests": _as_dict(self.tests),
            "failedTests": [_as_dict(test) for test in self.failed_tests],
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


def _as_dict(record: Problem | FailedTest | Counts) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__match_args__}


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
