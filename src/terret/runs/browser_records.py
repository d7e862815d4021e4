"""Clearing what the browser has kept of agents' activity."""

import time

from terret.base.locations import terret_home
from terret.browser.ledger import browser_folder, clear_ledger, read_ledger
from terret.browser.screenshots import clear_screenshots, screenshot_path


def clear_activity(*, origin: str | None = None, days: int = 0) -> int:
    """Removes rows of the ledger with their screenshots, and returns how many."""
    if not terret_home().exists():
        return 0
    folder, before = browser_folder(), time.time() - days * 24 * 3600
    if origin is None and not days:
        clear_screenshots(folder)
    for row in read_ledger(folder):
        if row.tool == "screenshot" and row.at < before and origin in (None, row.origin):
            screenshot_path(folder, row.id).unlink(missing_ok=True)
    return clear_ledger(folder, origin=origin, before=before)
