"""From a log to a summary."""

import io
import os
import signal
import stat
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from terret.base.errors import TerretError
from terret.jobs.summary import Cause, Summary

ReportSource = Callable[[list[str]], Iterable[bytes]]
"""Given the report files that a log names, yields the content of the reports to read."""


def summarize_log(
    log: Path | BinaryIO,
    command: str,
    exit_code: int | None,
    *,
    duration_ms: int | None = None,
    root: Path | None = None,
    reports: ReportSource | None = None,
) -> Summary:
    """Reads a log of any size and content in bounded memory. It runs nothing, and opens no file but `log`.

    `exit_code` is negative or above 128 for a signal, and None if it is not known. Paths under `root` become relative
    to it. A path is opened without following a link in its last part, and must be a regular file.
    """
    if isinstance(log, Path):
        with _open_log(log) as stream:
            summary = summarize_log(stream, command, exit_code, duration_ms=duration_ms, root=root, reports=reports)
        return replace(summary, raw_log_path=str(log))
    if exit_code is not None and exit_code < 0:
        exit_code = 128 - exit_code
    summary = Summary(
        command=command, exit_code=exit_code, status="passed" if exit_code == 0 else "failed", duration_ms=duration_ms
    )
    # The readers take longer to load than a silent command takes to run.
    is_empty = isinstance(log, io.BufferedReader) and not log.peek(1)
    if not is_empty or (reports and any(reports([]))):
        from terret.jobs.reading import read_log

        summary = read_log(log, summary, root, reports)
    cause, note = _ending(summary)
    return replace(summary, cause=cause, notes=(note, *summary.notes)) if note else summary


def _open_log(path: Path) -> BinaryIO:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        raise TerretError("missing-file", f"{path} does not exist.", "Check the path.") from None
    except OSError as error:
        reason = "it is a link" if os.path.islink(path) else error.strerror
        raise TerretError("unreadable-file", f"{path} cannot be read: {reason}.", "Check the path.") from None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise TerretError("unreadable-file", f"{path} is not a regular file.", "Name a file.")
    return open(descriptor, "rb")


_ASKED_FOR_INPUT = (
    "eof when reading a line",
    "is not a tty",
    "is not a terminal",
    "a terminal is required",
    "could not read username",
    "could not read password",
    "/dev/tty",
    "[y/n]",
    "(y/n)",
    "(yes/no",
)


def _ending(summary: Summary) -> tuple[Cause | None, str]:
    code, last_lines = summary.exit_code, "\n".join(summary.tail.lower().splitlines()[-3:])
    if code == 0:
        return None, ""
    if code is None:
        return "lost", "The job ended without a result: its supervisor was killed, or the machine stopped."
    if code - 128 in set(signal.Signals):
        hint = " That is often the out-of-memory killer or a time limit." * (code - 128 == signal.SIGKILL)
        return "killed", f"The command was killed by {signal.Signals(code - 128).name}.{hint}"
    if code == 127 and ("not found" in last_lines or "no such file" in last_lines or not last_lines):
        return "not-found", "A command was not found."
    if code == 126 and not summary.recognised:
        return "not-executable", "A command could not be executed."
    if not summary.failed_tests and any(words in last_lines for words in _ASKED_FOR_INPUT):
        return "needs-input", "The command asked for input on stdin, and a job has no terminal. Pipe the answer in."
    return None, "" if summary.tail or summary.recognised else "The command printed nothing."
