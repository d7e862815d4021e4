"""Reading, applying and discarding work that is named by a run's id, the start of one, or a chat session's name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from terret.runs import manage
from terret.runs.sessions import work
from terret.runs.store import Run


def find(name: str) -> Run:
    return work.session_receipt(name) if work.is_session(name) else manage.find_run(name)


def at_rest(name: str) -> AbstractContextManager[Run]:
    """Yields the run to apply. A live session is paused meanwhile."""
    return work.paused(name) if work.is_session(name) else nullcontext(manage.find_run(name))


def discard(name: str) -> Run:
    return work.discard_session(name) if work.is_session(name) else manage.discard_run(name)


@contextmanager
def patch_file(name: str) -> Iterator[tuple[Run, Path | None]]:
    """The path is None if there never was a workspace. A live session's file is gone when the block ends."""
    if work.is_session(name):
        with work.session_changes(name) as changes:
            yield work.require_stretch(name), Path(changes.patch.name)
    else:
        run = manage.find_run(name)
        yield run, manage.patch_of(run)
