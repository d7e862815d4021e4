"""How long runs are kept. A patch that is neither applied nor discarded is never dropped unasked."""

from dataclasses import dataclass
from datetime import timedelta

from terret.runs.receipt import timestamp
from terret.runs.store import Run, delete_runs, finished_runs_beyond, patches_locked
from terret.runs.tasking import release_task

KEPT_RUNS = 1000
KEPT_DAYS = 90


@dataclass(frozen=True)
class Sweep:
    removed: list[Run]
    unapplied: list[Run]
    """Expired runs that were kept for their patch."""


def remove_expired(days: float = KEPT_DAYS, unapplied_too: bool = False) -> Sweep:
    cutoff = timestamp(ago=timedelta(days=days))
    with patches_locked():
        settled = finished_runs_beyond(KEPT_RUNS, cutoff, patch_pending=False)
        unapplied = finished_runs_beyond(KEPT_RUNS, cutoff, patch_pending=True)
        sweep = Sweep(settled + unapplied, []) if unapplied_too else Sweep(settled, unapplied)
        for run in sweep.removed:
            release_task(run)
        delete_runs(sweep.removed)
    return sweep


def overdue_runs() -> list[Run]:
    """Those that are kept only for their patch."""
    return finished_runs_beyond(KEPT_RUNS, timestamp(ago=timedelta(days=KEPT_DAYS)), patch_pending=True)
