"""What is kept of a session: its latest stretch, stored like a run, and the lock that keeps it from going live."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from terret.base.locations import home_folder
from terret.base.locks import is_locked, locked
from terret.runs.record import recover_runs
from terret.runs.store import Run, session_stretches


def session_file(name: str, suffix: str) -> Path:
    return home_folder("sessions") / f"{name}.{suffix}"


def current_stretch(name: str) -> Run | None:
    """The one that holds the session's files and conversation. A stretch that never connected holds nothing."""
    recover_runs()
    return next((run for run in session_stretches(name) if run.details.get("connected")), None)


def drop_stretches(name: str, keep: Run | None) -> None:
    for run in session_stretches(name):
        if run.finished and not (keep and run.id == keep.id):
            run.delete()


@contextlib.contextmanager
def held(name: str) -> Iterator[None]:
    """No stretch starts meanwhile, and a live one ends after its turn. The hold ends with its process."""
    with locked(session_file(name, "lock")):
        yield


def is_held(name: str) -> bool:
    return is_locked(session_file(name, "lock"))
