"""The text form of a summary."""

from collections.abc import Sequence
from pathlib import Path

from terret.base.terminal import strip_escapes
from terret.jobs.summary import FailedTest, Problem, Summary

_ERRORS_IN_FULL = 40
_TESTS_IN_FULL = 20
_NAMED_ONLY = 120
_MESSAGE_CHARS = 240
_TAIL_LINES_IF_PASSED = 5


def summary_text(summary: Summary, folder: Path | None) -> str:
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


def plural(number: int, noun: str) -> str:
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
        parts.append(plural(len(summary.errors), "error"))
    if summary.warnings:
        parts.append(plural(summary.warnings, "warning"))
    return "; ".join(parts)


def _place(*parts: str | int | None) -> str:
    return ":".join(str(part) for part in parts if part is not None) if parts[0] else ""


def _errors(errors: Sequence[Problem], tail: str) -> list[str]:
    if tail:
        errors = [error for error in errors if error.message not in tail]
    lines = ["Likely errors:"] if tail and errors else []
    for error in errors[:_ERRORS_IN_FULL]:
        words = _place(error.file, error.line, error.column), error.code, shorten(error.message, _MESSAGE_CHARS)
        lines.append(" ".join(filter(None, words)))
    rest = errors[_ERRORS_IN_FULL:]
    places = [_place(error.file, error.line) for error in rest[:_NAMED_ONLY] if error.file]
    if places:
        lines.append(f"Also at: {', '.join(dict.fromkeys(places))}")
    if len(rest) > len(places):
        lines.append(f"... and {plural(len(rest) - len(places), 'more error')}; --json lists them.")
    return lines


def _failed_tests(tests: Sequence[FailedTest]) -> list[str]:
    lines = []
    for index, test in enumerate(tests[: _TESTS_IN_FULL + _NAMED_ONLY]):
        lines.append(f"FAIL {shorten(test.name, 300)}")
        details = " ".join(filter(None, (_place(test.file, test.line), shorten(test.message, _MESSAGE_CHARS))))
        if details and index < _TESTS_IN_FULL:
            lines.append(f"  {details}")
    if (rest := len(tests) - _TESTS_IN_FULL - _NAMED_ONLY) > 0:
        lines.append(f"... and {plural(rest, 'more failed test')}; --json lists them.")
    return lines


def _tail(summary: Summary) -> list[str]:
    lines = summary.tail.splitlines()
    if summary.status == "passed":
        return [] if summary.recognised else lines[-_TAIL_LINES_IF_PASSED:]
    if not summary.recognised:
        return lines
    return lines[-3:] if summary.cause in ("killed", "lost", "not-found") or summary.status == "cancelled" else []
