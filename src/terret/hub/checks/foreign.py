"""What lies in the repository but is not the user's to edit: installed skills, and the copies that `sync` wrote."""

from dataclasses import dataclass, field

from terret.base.errors import TerretError
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, fault
from terret.hub.layout import folders_down_to
from terret.hub.sync.record import RECORD_FILE, read_sync_record

_LOCK_FILE = "_agents/skills.lock.json"


@dataclass
class Foreign:
    installed: set[str] = field(default_factory=set)
    """The folders of the skills in the lock."""
    copies: set[str] = field(default_factory=set)
    """Files and folders."""
    faults: list[Fault] = field(default_factory=list)

    def is_copy(self, path: str) -> bool:
        return bool(self.copies) and not self.copies.isdisjoint(folders_down_to(path))


def read_foreign(listing: Listing) -> Foreign:
    foreign = Foreign()
    if listing.tree.has(_LOCK_FILE):
        from terret.skills.shelf import SKILLS_FOLDER, Shelf

        try:
            names = list(Shelf(listing.tree.root).records())
        except TerretError as error:
            foreign.faults.append(_damaged(listing, _LOCK_FILE, error))
            # Any of them may be installed, and a fix would then count as tampering.
            names = listing.tree.names(SKILLS_FOLDER) if listing.tree.is_folder(SKILLS_FOLDER) else []
        foreign.installed = {f"{SKILLS_FOLDER}/{name}" for name in names}
    try:
        owned = read_sync_record(listing.tree.root).owned if listing.tree.has(RECORD_FILE) else ()
        foreign.copies = {item.path for item in owned if item.kind in ("skill", "file")}
    except TerretError as error:
        foreign.faults.append(_damaged(listing, RECORD_FILE, error))
    return foreign


def _damaged(listing: Listing, file: str, error: TerretError) -> Fault:
    return fault("damaged-record", file, 1, f"{error.message} {error.next}".replace(f"{listing.tree.root}/", ""))
