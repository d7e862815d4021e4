"""The folder that one trial works in. It goes when the trial ends, or with the next sweep if Terret was killed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.base.locks import locked, take_lock
from terret.runs.record import recover_runs
from terret.runs.store import new_run_id, read_run


@contextlib.contextmanager
def throwaway(name: str | None = None) -> Iterator[Path]:
    """Its name is the id for the trial's run, which is deleted with it."""
    trials = home_folder("trials")
    folder = trials / (name or new_run_id())
    with contextlib.ExitStack() as stack:
        with locked(trials / "sweep.lock"):
            folder.mkdir()
            stack.enter_context(locked(folder / "owner.lock"))
        try:
            yield folder
        finally:
            _remove(folder)


def remove_abandoned() -> None:
    trials = home_folder("trials")
    with locked(trials / "sweep.lock"):
        for folder in filter(Path.is_dir, trials.iterdir()):
            with contextlib.suppress(FileNotFoundError), open(folder / "owner.lock", "a") as lock:
                if take_lock(lock):
                    _remove(folder)


def _remove(folder: Path) -> None:
    with contextlib.suppress(TerretError):
        recover_runs()
        read_run(folder.name).delete()
    remove_tree(folder)
