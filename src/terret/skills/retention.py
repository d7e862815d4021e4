"""Clearing what the skill commands leave in the Terret home. Local edits are never dropped unasked."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.base.locations import terret_home
from terret.skills.placing import save_local_work
from terret.skills.records import SkillRecord
from terret.skills.store import Store, discard, editing, known_stores

KEPT_DAYS = 90
_DAY = 24 * 60 * 60


@dataclass
class SkillSweep:
    quarantined: list[str] = field(default_factory=list)
    """The names that left the quarantine."""
    copies: int = 0
    """How many copies were deleted, of versions that no lock names."""
    saved_edits: list[Path] = field(default_factory=list)
    """Expired folders of local edits. They were kept, unless asked otherwise."""


def clear_expired(days: float = KEPT_DAYS, edits_too: bool = False) -> SkillSweep:
    """Deletes quarantine entries and unused copies that are older than `days`, and if asked, saved edits too."""
    sweep, top, cutoff = SkillSweep(), terret_home() / "skills", time.time() - days * _DAY
    if not top.exists():
        return sweep
    with editing():
        saved = [path for path in sorted(top.glob("saved/*")) if _is_older(path, cutoff)]
        for store in known_stores():
            try:
                _sweep_store(store, cutoff, sweep)
            except TerretError:
                continue  # With its lock unreadable, nothing there is known to be unused.
        for path in saved if edits_too else ():
            discard(path)
        sweep.saved_edits = saved
        # A fetch takes no turn at editing, so one may be under way.
        for path in top.glob("scratch/*"):
            if _is_older(path, time.time() - _DAY):
                remove_tree(path)
    return sweep


def _sweep_store(store: Store, cutoff: float, sweep: SkillSweep) -> None:
    locked = store.shelf.records()
    for name in store.names():
        entry, waiting = store.entry(name), store.quarantine_file(name)
        is_idle = _is_older(entry, cutoff)
        if waiting.exists() and _is_older(waiting, cutoff):
            store.release(name)
            sweep.quarantined.append(name)
        is_unused = name not in locked and not waiting.exists() and is_idle
        if is_unused:
            save_local_work(store, name, store.parked(name), store.parked_path(name))
        wanted = {store.copy_path(r) for r in (locked.get(name), store.quarantined(name)) if isinstance(r, SkillRecord)}
        for copy in entry.glob("copies/*"):
            if copy not in wanted and (is_unused or _is_older(copy, cutoff)):
                discard(copy)
                sweep.copies += 1
        if is_unused:
            store.forget(name)


def _is_older(path: Path, cutoff: float) -> bool:
    return path.lstat().st_mtime <= cutoff
