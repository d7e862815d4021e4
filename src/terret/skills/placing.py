"""Changing a shelf's lock and folders. Call these within `store.editing`.

A folder appears and disappears by one rename, and local work is copied before it does. The lock changes first, so
whatever a killed command leaves is withheld from runs, and the same command or `install` completes it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from terret.base.errors import RefusedError
from terret.base.files import remove_tree
from terret.skills.folder import SkillFolder, write_skill_folder
from terret.skills.lock_format import write_records
from terret.skills.records import Record, SkillRecord
from terret.skills.shelf import LOCK_FILE, SKILLS_FOLDER, Installed, Shelf, read_installed
from terret.skills.store import Store, copy_exactly, discard, save_edits

# Beside the skills, for the rename, but not among them, where an agent would find it.
_STAGE = ".agents/.terret-stage"


class LocalEditsError(RefusedError):
    def __init__(self, shelf: Shelf, name: str) -> None:
        super().__init__(
            "local-edits",
            f"{shelf.folder(name)} holds local edits, so it was left as it is.",
            f"Keep them with {shelf.command(f'trust {name} --edits')}, or pass --force to save a copy and replace it.",
        )


def begin(shelf: Shelf) -> None:
    """Refuses a shelf that writes would leave by a link, and clears what a killed command left in it."""
    for relative in (LOCK_FILE, SKILLS_FOLDER, _STAGE):
        shelf.refuse_link(relative)
    remove_tree(shelf.root / _STAGE)
    for draft in shelf.lock_file.parent.glob(f".{shelf.lock_file.name}.*.tmp"):
        draft.unlink()


def write_lock(shelf: Shelf, records: Iterable[Record]) -> None:
    if records := list(records):
        shelf.lock_file.parent.mkdir(parents=True, exist_ok=True)
        write_records(shelf.lock_file, records)
    else:
        shelf.lock_file.unlink(missing_ok=True)
        _remove_if_empty(shelf.lock_file.parent)


def put_in_lock(shelf: Shelf, record: Record) -> None:
    write_lock(shelf, (shelf.records() | {record.name: record}).values())


def would_lose_edits(shelf: Shelf, record: SkillRecord, installed: Installed) -> bool:
    return installed.present and not installed.matches(record) and not Store(shelf).is_unedited(record.name, installed)


def place(shelf: Shelf, record: SkillRecord, obtain: Callable[[], SkillFolder], *, force: bool) -> list[str]:
    """Makes the skill's folder match the record, and returns what the user should know."""
    store, notes = Store(shelf), _unpark(shelf, record.name)
    installed = read_installed(shelf.root, record.name)
    if installed.folder and installed.matches(record):
        store.keep_copy(record, installed.folder)
        return notes
    if would_lose_edits(shelf, record, installed) and not force:
        raise LocalEditsError(shelf, record.name)
    content = obtain()
    store.keep_copy(record, content)
    notes += save_local_work(store, record.name, installed, shelf.folder(record.name))
    with _replacing(shelf, record.name) as draft:
        write_skill_folder(content, draft)
    return notes


def park(shelf: Shelf, record: SkillRecord) -> list[str]:
    """Moves the skill's folder, as it is, to where no agent looks."""
    store, installed = Store(shelf), read_installed(shelf.root, record.name)
    if not installed.present:
        return []
    if installed.folder and installed.matches(record):
        store.keep_copy(record, installed.folder)
    notes = save_local_work(store, record.name, store.parked(record.name), store.parked_path(record.name))
    store.park(record.name, shelf.folder(record.name))
    take_out(shelf, record.name)
    return notes


def take_out(shelf: Shelf, name: str) -> None:
    with _replacing(shelf, name):
        pass


def save_local_work(store: Store, name: str, installed: Installed, path: Path) -> list[str]:
    if not store.holds_local_work(name, installed):
        return []
    return [f"Your copy of `{name}`, with its local changes, is saved in {save_edits(name, path)}"]


def _unpark(shelf: Shelf, name: str) -> list[str]:
    store = Store(shelf)
    if not (parked := store.parked(name)).present:
        return []
    notes = []
    if os.path.lexists(shelf.folder(name)):
        notes = save_local_work(store, name, parked, store.parked_path(name))
    else:
        with _replacing(shelf, name) as draft:
            copy_exactly(store.parked_path(name), draft)
    discard(store.parked_path(name))
    return notes


@contextmanager
def _replacing(shelf: Shelf, name: str) -> Iterator[Path]:
    """Replaces the skill's folder with what the block makes at the given path, or with nothing."""
    stage, folder = shelf.root / _STAGE, shelf.folder(name)
    stage.mkdir(parents=True)
    try:
        (stage / ".gitignore").write_text("*\n")
        yield stage / "new"
        if os.path.lexists(folder):
            folder.rename(stage / "old")
        if os.path.lexists(stage / "new"):
            folder.parent.mkdir(exist_ok=True)
            (stage / "new").rename(folder)
    finally:
        remove_tree(stage)
        _remove_if_empty(folder.parent, stage.parent)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
