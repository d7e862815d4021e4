"""Waiting for a job, cancelling it and reading its log, from any process."""

import contextlib
import io
import os
import time
from collections.abc import Iterator
from typing import BinaryIO

from terret.base.errors import RefusedError
from terret.jobs.folder import CANCEL, LOG, UNREAD, JobFolder
from terret.jobs.store import Job, read_summary
from terret.jobs.summary import Summary

_CANCEL_SECONDS = 60
_MAX_TAIL_BYTES = 4 * 1024 * 1024


def wait_for(job: Job, seconds: float | None = None) -> Summary | None:
    """The job's summary, which takes it out of the inbox. None if it still runs after `seconds`."""
    started = time.monotonic()
    try:
        with JobFolder(job.path) as files:
            while not (summary := read_summary(job, files)):
                if seconds is not None and time.monotonic() - started >= seconds:
                    return None
                time.sleep(0.05)
            files.take(UNREAD)
    except FileNotFoundError:
        raise RefusedError(
            "job-lost",
            f"The files of job {job.id} were deleted, as `git clean -x` does. It may still run, with no result.",
            "Clean first, or add `-e .terret`; then start the job again.",
        ) from None
    return summary


def cancel(job: Job) -> Summary:
    """Asks the job's supervisor to end the command and all that it started. A finished job keeps its result."""
    if not job.summary:
        with JobFolder(job.path) as files:
            files.mark(CANCEL)
    if summary := wait_for(job, _CANCEL_SECONDS):
        return summary
    raise RefusedError(
        "job-not-ended", f"Job {job.id} was asked to stop, and has not yet.", f"Run `terret job wait {job.id}`."
    )


@contextlib.contextmanager
def open_log(job: Job, last_lines: int | None = None) -> Iterator[BinaryIO]:
    """The raw log so far, or its last lines."""
    with JobFolder(job.path) as files, files.open(LOG) as log:
        if last_lines is None:
            yield log
        else:
            log.seek(max(0, os.fstat(log.fileno()).st_size - _MAX_TAIL_BYTES))
            yield io.BytesIO(b"".join(log.read(_MAX_TAIL_BYTES).splitlines(keepends=True)[-last_lines:]))
