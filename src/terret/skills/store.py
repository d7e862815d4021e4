"""What the Terret home keeps for a shelf: the quarantine, copies of installed versions, and disabled skills."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from terret.base.digests import digest_bytes
from terret.base.files import remove_tree
from terret.base.locations import home_folder, terret_home
from terret.base.locks import locked
from terret.base.records import read_record, write_record
from terret.skills.folder import SkillFolder, write_skill_folder
from terret.skills.lock_format import read_records, write_records
from terret.skills.records import Record, SkillRecord
from terret.skills.shelf import Installed, Shelf, global_shelf, read_installed

_VERSION = 1
_LABEL = "shelf.json"
_DISPOSABLE = ("__pycache__", ".DS_Store")


@contextmanager
def editing() -> Iterator[None]:
    """Makes commands that change any shelf take turns."""
    with locked(home_folder("skills") / "editing.lock"):
        yield


@dataclass(frozen=True)
class Store:
    shelf: Shelf

    @property
    def folder(self) -> Path:
        return terret_home() / "skills" / "shelves" / digest_bytes(os.fsencode(self.shelf.root))[7:23]

    def entry(self, name: str) -> Path:
        return self.folder / "entries" / name

    def names(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("entries/*"))

    def register(self, name: str) -> None:
        if not (self.folder / _LABEL).exists():
            folder = home_folder("skills", "shelves", self.folder.name)
            write_record(folder / _LABEL, _VERSION, {"root": str(self.shelf.root)})
        self.entry(name).mkdir(parents=True, exist_ok=True)

    def forget(self, name: str) -> None:
        discard(self.entry(name))
        if not self.names():
            discard(self.folder)

    def quarantine_file(self, name: str) -> Path:
        return self.entry(name) / "quarantine.json"

    def quarantined(self, name: str) -> Record | None:
        return read_records(self.quarantine_file(name), self.shelf.scope).get(name)

    def quarantine(self, record: Record, content: SkillFolder | None) -> None:
        self.register(record.name)
        if isinstance(record, SkillRecord) and content:
            self.keep_copy(record, content)
        write_records(self.quarantine_file(record.name), [record])

    def release(self, name: str) -> None:
        self.quarantine_file(name).unlink(missing_ok=True)

    def copy_path(self, record: SkillRecord) -> Path:
        return self.entry(record.name) / "copies" / (record.digest[7:] + "-edited" * record.edited)

    def copy(self, record: SkillRecord) -> SkillFolder | None:
        path = self.copy_path(record)
        found = read_installed(path.parent, path.name, below=".")
        return found.folder if found.matches(record) else None

    def keep_copy(self, record: SkillRecord, content: SkillFolder) -> None:
        self.register(record.name)
        if not self.copy(record):
            with _drafting(self.copy_path(record)) as draft:
                write_skill_folder(content, draft)

    def is_unedited(self, name: str, installed: Installed) -> bool:
        """Whether this is a version just as some source gave it, of which there is a copy."""
        return bool(installed.folder and (self.entry(name) / "copies" / installed.folder.digest[7:]).exists())

    def holds_local_work(self, name: str, installed: Installed) -> bool:
        """Whether deleting this would lose something: an edit, or a file such as `.env` that no digest covers."""
        extras = installed.folder.left_out if installed.folder else ()
        has_extras = any(not extra.endswith(_DISPOSABLE) for extra in extras)
        return installed.present and (has_extras or not self.is_unedited(name, installed))

    def parked_path(self, name: str) -> Path:
        return self.entry(name) / "disabled"

    def parked(self, name: str) -> Installed:
        return read_installed(self.entry(name), "disabled", below=".")

    def park(self, name: str, folder: Path) -> None:
        self.register(name)
        with _drafting(self.parked_path(name)) as draft:
            copy_exactly(folder, draft)


def known_stores() -> list[Store]:
    home = global_shelf()
    labels = sorted((terret_home() / "skills" / "shelves").glob(f"*/{_LABEL}"))
    roots = [Path(str(read_record(label, _VERSION).get("root"))) for label in labels]
    return [Store(home if root == home.root else Shelf(root)) for root in roots]


def save_edits(name: str, folder: Path) -> Path:
    """Copies a folder that is about to be deleted to a place that only its owner clears."""
    saved = home_folder("skills", "saved") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    with _drafting(saved) as draft:
        copy_exactly(folder, draft)
    return saved


def copy_exactly(source: Path, destination: Path) -> None:
    """Copies all that holds data. Links stay links."""
    if source.is_symlink() or source.is_file():
        shutil.copy2(source, destination, follow_symlinks=False)
    elif source.is_dir():
        destination.mkdir()
        for child in source.iterdir():
            copy_exactly(child, destination / child.name)


def discard(path: Path) -> None:
    """Deletes something in the Terret home so that it is either whole or gone."""
    if os.path.lexists(path):
        with _scratch() as scratch:
            path.rename(scratch / "old")


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    with _scratch() as scratch:
        yield scratch / "new"
        path.parent.mkdir(parents=True, exist_ok=True)
        discard(path)
        if os.path.lexists(scratch / "new"):
            (scratch / "new").rename(path)


@contextmanager
def _scratch() -> Iterator[Path]:
    folder = home_folder("skills", "scratch", os.urandom(8).hex())
    try:
        yield folder
    finally:
        remove_tree(folder)
