"""The jobs of a repository. All that is read here may have been written by an agent: it is data to show, no more."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.jobs.folder import JOB, LOG, RESULT, UNREAD, JobFolder, is_job_id, job_folders
from terret.jobs.places import Places
from terret.jobs.summarize import summarize_log
from terret.jobs.summary import Summary


@dataclass(frozen=True)
class Job:
    id: str
    command: str
    folder: Path
    """Where the command ran. Relative paths in its summary start here."""
    worktree: Path
    started_at: datetime
    path: Path
    """The folder that holds the job's files."""
    summary: Summary | None
    """None while the job runs."""

    @property
    def status(self) -> str:
        return self.summary.status if self.summary else "running"

    def to_json(self) -> dict[str, Any]:
        """The job in brief, as in a list."""
        return {
            "id": self.id,
            "command": self.command,
            "status": self.status,
            "exitCode": self.summary.exit_code if self.summary else None,
            "durationMs": self.summary.duration_ms if self.summary else None,
            "startedAt": self.started_at.isoformat(timespec="seconds"),
            "folder": str(self.folder),
            "rawLogPath": str(self.path / LOG),
        }


def list_jobs(folder: Path) -> Iterator[Job]:
    """The jobs of the repository around `folder`, from all its worktrees, newest first.

    Damaged ones are left out, and so are those of a newer Terret, which `find_job` refuses.
    """
    return _with_summaries(_started(_job_paths(Places.around(folder))))


def latest_failed_build(folder: Path) -> Job | None:
    """This worktree's newest failure other than failed tests alone, unless its command has been run again since."""
    return _latest_failure(folder, lambda s: not _tests_failed(s) or (s.recognised and bool(s.errors)))


def latest_failed_tests(folder: Path) -> Job | None:
    """This worktree's newest job in which tests failed, unless its command has been run again since."""
    return _latest_failure(folder, _tests_failed)


def find_job(folder: Path, job_id: str) -> Job:
    stores = Places.around(folder).existing() if is_job_id(job_id) else []
    for store in stores:
        with contextlib.suppress(OSError):
            if job := _read_job(store / job_id):
                return _with_summary(job)
    raise TerretError("unknown-job", f"There is no job {job_id!r} here.", "See `terret job list`.")


def take_inbox(folder: Path) -> list[Job]:
    """This worktree's finished jobs whose result nobody has had yet, oldest first. Each is returned once."""
    places = Places.around(folder)
    unread = [job for job in _started(_job_paths(places), UNREAD) if job.worktree == places.worktree]
    return [job for job in _with_summaries(unread[::-1]) if job.summary and mark_read(job)]


def inbox_text(jobs: list[Job]) -> str:
    """The summaries of finished jobs, fenced for a model."""
    from terret.base.fences import fence

    summaries = [f"Job {job.id}: {job.summary.to_text()}" for job in jobs if job.summary]
    return fence("\n\n".join(summaries), "the results of background jobs that have finished")


def mark_read(job: Job) -> bool:
    """Takes the job out of the inbox. False if it was not there."""
    try:
        with JobFolder(job.path) as files:
            return files.take(UNREAD)
    except OSError:
        return False


def read_summary(job: Job, files: JobFolder) -> Summary | None:
    """None while the job runs. For a job whose supervisor left no result, it is made from the log."""
    if files.is_running():
        return None
    log_path = str(job.path / LOG)
    with contextlib.suppress(ValueError):
        return replace(Summary.from_json(files.read(RESULT)), raw_log_path=log_path)
    with files.open(LOG) as log:
        summary = replace(summarize_log(log, job.command, None, root=job.folder), raw_log_path=log_path)
    with contextlib.suppress(OSError):
        if files.status(RESULT) is None:
            files.write(RESULT, summary.to_json())
    return summary


def _tests_failed(summary: Summary) -> bool:
    return bool(summary.failed_tests or summary.tests.failed)


def _latest_failure(folder: Path, wanted: Callable[[Summary], bool]) -> Job | None:
    places = Places.around(folder)
    seen = set()
    for job in _with_summaries([job for job in _started(_job_paths(places)) if job.worktree == places.worktree]):
        if not job.summary or job.status == "cancelled" or (job.folder, job.command) in seen:
            continue
        if job.status == "failed" and wanted(job.summary):
            return job
        seen.add((job.folder, job.command))
    return None


def _job_paths(places: Places) -> list[Path]:
    return [path for store in places.existing() for path in job_folders(store)]


def _started(paths: list[Path], mark: str = JOB) -> list[Job]:
    """The jobs that have the file `mark`, newest first and without their summaries."""
    jobs = []
    for path in paths:
        with contextlib.suppress(TerretError):
            if job := _read_job(path, mark):
                jobs.append(job)
    return sorted(jobs, key=lambda job: (job.started_at, job.id), reverse=True)


def _read_job(path: Path, mark: str = JOB) -> Job | None:
    with contextlib.suppress(OSError, KeyError, TypeError, ValueError, OverflowError), JobFolder(path) as files:
        if files.status(mark) and (record := files.read(JOB)):
            started = datetime.fromtimestamp(record["startedAt"], UTC)
            folder, worktree = Path(record["folder"]), Path(record["worktree"])
            return Job(path.name, str(record["command"]), folder, worktree, started, path, None)
    return None


def _with_summaries(jobs: list[Job]) -> Iterator[Job]:
    for job in jobs:
        with contextlib.suppress(OSError, TerretError):
            yield _with_summary(job)


def _with_summary(job: Job) -> Job:
    with JobFolder(job.path) as files:
        return replace(job, summary=read_summary(job, files))
