"""What lies in the repository but is not the user's to edit: installed skills, and the copies that `sync` wrote."""

from dataclasses import dataclass, field

from terret.base.errors import TerretError
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, fault

_LOCK_FILE = "_agents/skills.lock.json"


@dataclass
class Foreign:
    installed: set[str] = field(default_factory=set)
    """The folders of the skills in the lock."""
    copies: set[str] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)

    def is_copy(self, path: str) -> bool:
        return path in self.copies


def read_foreign(listing: Listing) -> Foreign:
    foreign = Foreign()
    if listing.tree.has(_LOCK_FILE):
        from terret.skills.shelf import SKILLS_FOLDER, Shelf

        try:
            names = list(Shelf(listing.tree.root).records())
        except TerretError as error:
            message = f"{error.message} {error.next}".replace(f"{listing.tree.root}/", "")
            foreign.faults.append(fault("skill-lock", _LOCK_FILE, 1, message))
            # Any of them may be installed, and a fix would then count as tampering.
            names = listing.tree.names(SKILLS_FOLDER) if listing.tree.is_folder(SKILLS_FOLDER) else []
        foreign.installed = {f"{SKILLS_FOLDER}/{name}" for name in names}
    return foreign
