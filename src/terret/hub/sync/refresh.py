"""Keeping the vendors' copies up to date when a skill lock changes."""

import os
from pathlib import Path

from terret.base.errors import RefusedError, TerretError
from terret.hub.sync.record import RECORD_FILE


def refresh_skills(root: Path) -> list[str]:
    """Syncs again, if the repository was synced before, and returns warnings.

    The global lock counts too, as a project's skill may need one of its skills.
    """
    if not os.path.lexists(root / RECORD_FILE):
        return []
    from terret.hub.sync.engine import sync

    try:
        outcome = sync(root)
    except TerretError as error:
        problem = f"The lock is up to date, but the agents' own copies are not. {error.message}"
        raise RefusedError("sync-failed", problem, f"{error.next} Then run this command again.") from None
    return [f"{f.file}: {f.message}" for f in outcome.findings if f.severity == "error"]
