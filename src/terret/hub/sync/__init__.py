"""Projecting the hub to the files that each vendor's agent reads. Both functions here are cheap to import."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from terret.hub.sync.record import RECORD_FILE, Owned, read_sync_record

if TYPE_CHECKING:
    from terret.hub.sync.engine import Outcome

__all__ = ["RECORD_FILE", "Owned", "projections", "refresh"]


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
