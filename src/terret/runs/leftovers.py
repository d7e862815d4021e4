"""What killed commands left in the Terret home, and nothing refers to any more."""

import time
from pathlib import Path

from terret.backends.kubernetes.settings import in_cluster
from terret.base.files import remove_tree
from terret.base.locations import terret_home
from terret.runs.retention import KEPT_DAYS
from terret.runs.store import RUN_ID, folders_without_receipt

# Only names that Terret gives, as $TERRET_HOME may hold a person's own `scratch`, `scripts` or `runs`.
_TEMPORARY = ("scratch/tmp*", "runtimes/*+partial", "runtimes/*+trial")
_WORK = ("patch.diff", "scratch")


def remove_leftovers(unapplied_too: bool = False) -> list[Path]:
    """Returns the folders of runs that hold work but have no receipt, as after `runs.db` was moved away.

    Those are deleted only if asked.
    """
    old = [path for pattern in _TEMPORARY for path in terret_home().glob(pattern) if _is_older(path, 1)]
    if in_cluster():  # each use of a script writes it again
        old += [path for path in terret_home().glob("scripts/*") if _is_older(path, KEPT_DAYS)]
    strays = [folder for folder in folders_without_receipt() if RUN_ID.fullmatch(folder.name) and _is_older(folder, 1)]
    with_work = sorted(folder for folder in strays if any((folder / name).exists() for name in _WORK))
    for folder in {*old, *strays} - set(() if unapplied_too else with_work):
        remove_tree(folder)
    return with_work


def _is_older(path: Path, days: int) -> bool:
    try:
        return path.lstat().st_mtime < time.time() - days * 86400
    except FileNotFoundError:
        return False
