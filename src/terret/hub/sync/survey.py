"""Finding the folders of a repository that have rules, and what each adds to those above it."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from terret.base.files import crosses_link
from terret.base.git import git, split_paths
from terret.hub.discovery import discover
from terret.hub.layout import HUB_FOLDER, RULES_FILE, find_hubs, folders_down_to, in_hub_folder, is_within
from terret.hub.offers import Skill
from terret.hub.personas import Persona
from terret.hub.rules import Rules
from terret.hub.sync.ignored import leads_to_ignored
from terret.hub.sync.wanted import Wanted
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.vendor_folders import VENDOR_FOLDERS

_NOT_THE_PROJECT = {*VENDOR_FOLDERS, HUB_FOLDER, "node_modules", ".venv", ".terret"}
_LOCATED = re.compile(r"(.+?):(\d+): (.*)", re.DOTALL)


@dataclass(frozen=True)
class Place:
    """A folder, with what starts to apply there. Agents look upwards, so folders below it need no copy."""

    folder: str
    has_rules: bool
    """Whether it has an AGENTS.md."""
    base: tuple[Rules, ...] = ()
    """The reusable layer's rules, which no agent finds by itself."""
    personas: tuple[Persona, ...] = ()
    skills: tuple[Skill, ...] = ()
    whole_base: tuple[Rules, ...] = ()
    """`base`, with what the folders above have."""
    is_hub: bool = False

    def path(self, name: str) -> str:
        return posixpath.join(self.folder, name)


def survey(root: Path, wanted: Wanted) -> list[Place]:
    """The root first, and each folder before those inside it."""
    folders, hubs = _folders(root)
    places: dict[str, Place] = {}
    for folder in folders:
        found = discover(root, Path(folder))
        for warning in found.warnings:
            located = _LOCATED.fullmatch(warning)
            if located:
                wanted.warn("hub-fault", located[1], located[3], int(located[2]))
            else:
                wanted.warn("hub-fault", ".", warning)
        own = posixpath.join(folder, RULES_FILE)
        has_rules = any(rules.path == own for rules in found.rules)
        if folder and folder not in hubs:
            places[folder] = Place(folder, has_rules)
            if found.hub and not is_within(folder, found.hub.folder):
                message = f"An agent that starts here gets only a link to its hub. Start it in {found.hub.folder}."
                wanted.warn("not-delivered", own, message)
            continue
        above = [places[step] for step in folders_down_to(folder)[:-1] if step in places]
        base = tuple(
            rules
            for rules in found.rules
            if in_hub_folder(rules.path) and not leads_to_ignored(root, rules.path, wanted)
        )
        personas = [persona for persona in found.personas if not leads_to_ignored(root, persona.path, wanted)]
        places[folder] = Place(
            folder,
            has_rules,
            tuple(rules for rules in base if all(rules not in place.base for place in above)),
            tuple(persona for persona in personas if all(persona not in place.personas for place in above)),
            tuple(skill for skill in found.skills if all(skill not in place.skills for place in above)),
            base,
            folder in hubs,
        )
    return list(places.values())


def _folders(root: Path) -> tuple[list[str], set[str]]:
    """All folders to look at, and those of them that are hubs. Rules inside a skill are part of that skill."""
    patterns = (f"*{RULES_FILE}", f"*{HUB_FOLDER}/*", f"*/{SKILL_ENTRY_FILE}")
    paths = split_paths(git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns))
    skills = {posixpath.dirname(path) for path in paths if path.endswith(f"/{SKILL_ENTRY_FILE}")}
    hubs = {hub.folder for hub in find_hubs(paths).hubs}
    with_rules = {posixpath.dirname(path) for path in paths if posixpath.basename(path) == RULES_FILE}
    folders = [
        folder
        for folder in sorted({"", *hubs, *with_rules})
        if _NOT_THE_PROJECT.isdisjoint(folder.split("/"))
        and skills.isdisjoint(folders_down_to(folder))
        and not crosses_link(root, folder)
    ]
    return folders, hubs
