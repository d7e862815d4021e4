"""Finding the Markdown that agents are given, and reading each text once."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from terret.base.errors import TerretError
from terret.hub.bridges import BRIDGE_FILES
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, Kind, Page, fault
from terret.hub.documents import document_kind
from terret.hub.layout import (
    DEPENDENCIES_FILE,
    RULES_FILE,
    STRUCTURE_FILE,
    Layout,
    folders_down_to,
    hub_of_spoke,
    in_hub_folder,
    is_local_rules,
    is_within,
)
from terret.skills.folder import SKILL_ENTRY_FILE

OVERRIDE_FILE = "AGENTS.override.md"
RULE_FILES = (RULES_FILE, OVERRIDE_FILE, *BRIDGE_FILES, "copilot-instructions.md")
VENDOR_SKILLS = re.compile(r"(?:^|/)\.(?:agents|claude|codex|cursor|gemini|github|opencode|pi)/skills?/")

_VENDOR_PROMPTS = re.compile(
    r"(?:^|/)\.(?:(?:claude|cursor|gemini|opencode|pi|agents)/(?:agents?|commands?|rules|prompts)"
    r"|github/(?:agents|instructions|prompts))/"
)
# An AGENTS.md directly in such a folder is the project's own word on it.
_NOT_OURS = re.compile(
    r"(?:^|/)(?:_*(?:test[-_]?)?fixtures?_*|test[-_]?data|__snapshots__|node_modules|_?vendor(?:ed)?|third[-_]party)"
    r"/[^/]+/"
)


def is_set_aside(path: str, scope: str) -> bool:
    """Test data is wrong on purpose, and vendored code is someone else's. Naming its folder has it checked."""
    below = path[len(scope) :] if is_within(path, scope) else path
    return bool(_NOT_OURS.search(below))


@dataclass
class Subjects:
    listing: Listing
    layout: Layout
    personas: set[str]
    listed_skills: set[str]
    """The folders that manifests name."""
    installed: set[str]
    pages: dict[str, Page] = field(default_factory=dict)
    """By the name that agents look for, so a link and its target are two keys of one page."""
    faults: list[Fault] = field(default_factory=list)

    def read(self, paths: list[str]) -> None:
        skills = {posixpath.dirname(path) for path in paths if posixpath.basename(path) == SKILL_ENTRY_FILE}
        for path in paths:
            folder = path.rpartition("/")[0]
            skill = next((f for f in reversed(folders_down_to(folder)) if f in skills and (f or not folder)), None)
            if (kind := self._kind(path, skill)) and (page := self._read(path, kind, skill)):
                self.pages[path] = page
        for path, page in self.pages.items():
            page.in_hub = page.in_hub or self._is_in_hub(path, page)

    def dead_skill_links(self) -> Iterator[Fault]:
        """A vendor's folder often links to skills that are kept elsewhere, and its agent passes over a dead link."""
        for path in (path for path in self.listing.paths if "/skill" in path):
            is_skills = VENDOR_SKILLS.search(f"{path}/") and not VENDOR_SKILLS.search(posixpath.dirname(path))
            if is_skills and self.listing.is_link(path) and not self.listing.exists(path):
                yield self._bad_link(path, self.listing.tree.locate(path) is None)

    def originals(self) -> list[Page]:
        """Each page once, without the copies that are kept for other vendors."""
        first: dict[object, Page] = {}
        for page in sorted({id(page): page for page in self.pages.values()}.values(), key=_distance):
            content = page.text.replace("\r\n", "\n")
            if page.skill_folder is None:
                first.setdefault((page.folder, content) if page.kind == "rules" else page.path, page)
                continue
            key = (page.path[len(posixpath.dirname(page.skill_folder)) :], content)
            is_copy = key in first and VENDOR_SKILLS.search(page.path)
            if first.setdefault(key, page) is not page and not is_copy:
                first[page.path] = page
        return list(first.values())

    def _kind(self, path: str, skill: str | None) -> Kind | None:
        name = posixpath.basename(path)
        if name == SKILL_ENTRY_FILE:
            return "skill"
        if path in self.personas:
            return "persona"
        if skill and (name not in RULE_FILES or VENDOR_SKILLS.search(path)):
            return None if skill in self.installed else "attachment"
        if name in RULE_FILES:
            return "rules"
        if in_hub_folder(path):
            return "document" if document_kind(path) else "map" if name in _MAPS else "other"
        return "prompt" if _VENDOR_PROMPTS.search(path) else None

    def _read(self, path: str, kind: Kind, skill: str | None) -> Page | None:
        tree, real = self.listing.tree, path
        if self.listing.is_link(path):
            place = tree.locate(path)
            if place is None or not place.exists():
                self.faults.append(self._bad_link(path, place is None))
                return None
            real = place.relative_to(tree.root).as_posix()
            if self.listing.is_private(real):  # findings quote what they read, and end up in logs
                message = f"This links to {real}, which git ignores, so other checkouts lack it."
                self.faults.append(fault("unreadable-file", path, 1, message, certain=False))
                return None
        elif not self.listing.exists(path) or self.listing.is_sparse(path):
            return None
        if real not in self.pages:
            loaded = skill is None or skill in self.listed_skills or in_hub_folder(path) or VENDOR_SKILLS.search(path)
            try:
                page = Page(
                    real, kind, self.listing.read_bytes(real), False, bool(loaded), skill in self.installed, skill
                )
            except TerretError as error:
                message = f"{error.message} {error.next}"
                self.faults.append(fault("unreadable-file", real, 1, message, certain=kind != "attachment"))
                return None
            self.pages[real] = page
        return self.pages[real]

    def _bad_link(self, path: str, leaves: bool) -> Fault:
        target = os.readlink(self.listing.tree.root / path)
        if leaves:
            message = f"This links to {target}, outside the repository, so other checkouts lack it."
            return fault("unreadable-file", path, 1, message, certain=False)
        real = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        message = f"This links to {target}, which does not exist."
        certain = not self.listing.is_opaque(real) and not self.listing.is_sparse(real)
        return fault("unreadable-file", path, 1, message, certain=certain, unless_ignored=(real,))

    def _is_in_hub(self, path: str, page: Page) -> bool:
        if in_hub_folder(path):
            return bool(self.layout.hubs or self.layout.layers)
        if page.kind != "rules" or not is_local_rules(path) or not self.layout.hubs:
            return False
        return bool(self.layout.hub_around(path) or hub_of_spoke(path, page.linked_paths, self.listing.exists))


_MAPS = (STRUCTURE_FILE, DEPENDENCIES_FILE)


def _distance(page: Page) -> tuple[int, str]:
    """Originals sort before their likely copies."""
    if VENDOR_SKILLS.search(page.path):
        return 1 + ("/.agents/skills/" not in f"/{page.path}"), page.path
    return int(posixpath.basename(page.path) in RULE_FILES[1:]), page.path
