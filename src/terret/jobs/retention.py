"""The bound on stored jobs. Jobs apply it as they end."""

import contextlib
import shutil
import time
from pathlib import Path

from terret.base.errors import TerretError
from terret.jobs.folder import JOB, LOG, RESULT, UNREAD, JobFolder, job_folders, open_store
from terret.jobs.places import Places, home_store

KEPT_DAYS = 14
KEPT_JOBS = 200
KEPT_BYTES = 2 * 1024**3
# The limits on number and size spare a job this young: its caller may be about to read it.
_FRESH_SECONDS = 60


def remove_expired_jobs(folder: Path, older_than_days: int = KEPT_DAYS) -> list[str]:
    """Deletes the old jobs of the repository around `folder`, and those that belong to none. Returns their ids.

    0 days means all finished ones.
    """
    stores = dict.fromkeys([*Places.around(folder).existing(), home_store()])
    return [name for store in stores for name in prune(store, older_than_days)]


def prune(store: Path, older_than_days: int = KEPT_DAYS) -> list[str]:
    """Running jobs always stay, as do those of a newer Terret. Those still in the inbox go by age alone."""
    removed = []
    kept_jobs = kept_bytes = 0
    for age, size, unread, name in sorted(_finished(store)):
        over = kept_jobs >= KEPT_JOBS or kept_bytes + size > KEPT_BYTES
        if age >= older_than_days * 86400 or (over and not unread and age > _FRESH_SECONDS):
            with contextlib.suppress(OSError, TerretError), open_store(store) as descriptor:
                _refuse_newer(store / name)
                shutil.rmtree(name, dir_fd=descriptor)
                removed.append(name)
        else:
            kept_jobs += 1
            kept_bytes += size
    return removed


def _refuse_newer(job: Path) -> None:
    with JobFolder(job) as files:
        files.read(JOB)
        files.read(RESULT)


def _finished(store: Path) -> list[tuple[float, int, bool, str]]:
    jobs = []
    for path in job_folders(store):
        with contextlib.suppress(OSError), JobFolder(path) as files:
            found = [status for name in (LOG, RESULT, ".") if (status := files.status(name))]
            age = abs(time.time() - max((status.st_mtime for status in found), default=0))
            being_made = not files.status(JOB) and age < _FRESH_SECONDS
            if not being_made and not files.is_running():
                jobs.append((age, sum(status.st_size for status in found), bool(files.status(UNREAD)), path.name))
    return jobs
