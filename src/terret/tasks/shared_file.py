"""Where a worktree keeps the tasks that it shares, and how to tell without reading it that they changed."""

import os
from pathlib import Path

SHARED_FILE = "_agents/tasks.jsonl"


def file_mark(root: Path) -> tuple[str, str]:
    """The name of the mark for this worktree's shared file, and a value that changes whenever the file does."""
    name = f"file {os.fsencode(root)!r}"
    try:
        status = os.lstat(root / SHARED_FILE)
    except OSError:
        return name, ""
    return name, f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
