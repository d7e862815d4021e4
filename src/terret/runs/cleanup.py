"""Clearing old data from every store: runs and skills in the Terret home, jobs and the index in this repository."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import find_repository
from terret.context.index import clear_index
from terret.context.stats import clear_usage
from terret.control import grant_store
from terret.control.memory import remove_orphaned_memory
from terret.jobs.retention import KEPT_DAYS as JOB_DAYS
from terret.jobs.retention import remove_expired_jobs
from terret.runs.browser_records import clear_activity
from terret.runs.leftovers import remove_leftovers
from terret.runs.record import recover_runs
from terret.runs.retention import KEPT_DAYS, Sweep, remove_expired
from terret.runs.sessions.work import remove_deleted_sessions
from terret.skills.retention import SkillSweep, clear_expired


@dataclass(frozen=True)
class Cleanup:
    runs: Sweep
    skills: SkillSweep
    jobs: list[str]
    index_bytes: int
    ledger_rows: int
    sessions: list[str]
    """Deleted sessions whose changes were not applied. Like the next, they were kept unless asked otherwise."""
    strays: list[Path]
    """Folders that hold a run's work, and have no receipt."""


def clean_up(folder: Path, days: int | None, unapplied_too: bool) -> Cleanup:
    """None means each store's own age. With 0 days it also clears the code index and the counts of context uses."""
    # What needs no room comes first, as the disk may be full.
    jobs = remove_expired_jobs(folder, JOB_DAYS if days is None else days)
    index_bytes = 0
    if days == 0:
        with contextlib.suppress(TerretError):
            repository = find_repository(folder)
            index_bytes = clear_index(repository)
            clear_usage(repository)
    with contextlib.suppress(OSError):
        recover_runs()
    age = KEPT_DAYS if days is None else days
    runs, skills = remove_expired(age, unapplied_too), clear_expired(age, unapplied_too)
    strays = remove_leftovers(unapplied_too)
    remove_orphaned_memory()
    sessions = remove_deleted_sessions(unapplied_too)
    grant_store.remove_expired()
    return Cleanup(runs, skills, jobs, index_bytes, clear_activity(days=age), sessions, strays)
