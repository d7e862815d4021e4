"""A policy's limit on concurrent runs, across processes. A slot is a locked file, so a killed run frees its own."""

import fcntl
import os
from pathlib import Path
from typing import IO

from terret.base.locations import home_folder
from terret.base.locks import locked, take_lock
from terret.control.policy import Policy


def take_slot(policy: Policy) -> IO[str] | None:
    """An open file that holds one of the policy's slots until it is closed, or None if all are taken."""
    assert policy.name is not None and policy.max_concurrent is not None
    folder = home_folder("slots", policy.name)
    with locked(folder / "lock"):
        if _held(folder) >= policy.max_concurrent:
            return None
        slot = open(folder / f"{os.urandom(8).hex()}.slot", "x")  # noqa: SIM115
        fcntl.flock(slot, fcntl.LOCK_EX)
        return slot


def free_slots(policy: Policy) -> int | None:
    """How many more runs would start without waiting. None if the policy sets no limit."""
    if policy.name is None or policy.max_concurrent is None:
        return None
    folder = home_folder("slots", policy.name)
    with locked(folder / "lock"):
        return max(0, policy.max_concurrent - _held(folder))


def _held(folder: Path) -> int:
    return sum(_is_held(path) for path in folder.glob("*.slot"))


def _is_held(path: Path) -> bool:
    """Removes the file of a slot that has been given up."""
    with open(path) as slot:
        if not take_lock(slot):
            return True
    path.unlink()
    return False
