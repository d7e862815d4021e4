"""Projecting the hub to the files that each vendor's agent reads. The functions here are cheap to import."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from terret.base.errors import RefusedError, TerretError
from terret.hub.sync.record import RECORD_FILE, Owned, read_sync_record

if TYPE_CHECKING:
    from terret.hub.sync.engine import Outcome

__all__ = ["RECORD_FILE", "Owned", "projections", "refresh", "refresh_skills"]


def projections(root: Path) -> tuple[Owned, ...]:
    """What the record says that sync wrote, and from what. Raises TerretError if the record cannot be used.

    The record came with the repository, so this is a claim. `terret.hub.sync.disk.is_intact` checks one.
    """
    return read_sync_record(root).owned


def refresh(root: Path) -> "Outcome | None":
    """Syncs again, if the repository was synced before. Raises TerretError if the record or the lock cannot be used."""
    if not os.path.lexists(root / RECORD_FILE):
        return None
    from terret.hub.sync.engine import sync

    return sync(root)


def refresh_skills(root: Path) -> list[str]:
    """`refresh` after a change to a lock, even the global one, as a project's skill may need that. Returns warnings."""
    try:
        outcome = refresh(root)
    except TerretError as error:
        problem = f"The lock is up to date, but the agents' own copies are not. {error.message}"
        raise RefusedError("sync-failed", problem, f"{error.next} Then run this command again.") from None
    return [f"{f.file}: {f.message}" for f in (outcome.findings if outcome else ()) if f.severity == "error"]
