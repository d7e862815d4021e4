"""The latest screenshots, kept so that the owner can see what an agent saw."""

import contextlib
import math
from pathlib import Path

MAX_SCREENSHOTS = 50
MAX_TOTAL_BYTES = 50 * 1024 * 1024


def screenshot_path(folder: Path, row: int) -> Path:
    """Of the call in that row of the ledger. The file may be gone."""
    return folder / "screenshots" / f"{row:012}.png"


def keep_screenshot(folder: Path, row: int, image: bytes) -> None:
    path = screenshot_path(folder, row)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.write_bytes(image)
    total = 0
    for count, kept in enumerate(sorted(path.parent.glob("*.png"), reverse=True), 1):
        with contextlib.suppress(FileNotFoundError):  # another browser prunes too
            total += kept.stat().st_size
            if count > MAX_SCREENSHOTS or total > MAX_TOTAL_BYTES:
                kept.unlink()


def clear_screenshots(folder: Path, *, before: float = math.inf) -> int:
    """Removes them all, or those older than a time. Returns how many."""
    removed = 0
    for path in folder.glob("screenshots/*.png"):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_mtime < before:
                path.unlink()
                removed += 1
    return removed
