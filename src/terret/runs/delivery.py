"""The skills of a run: a harness's are inlined, and the repository's and the user's are offered."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.sandbox import Backend, Mount
from terret.base.errors import RunError, TerretError
from terret.gateway.evidence import WatchedSkill
from terret.hub.discovery import Discovery
from terret.hub.layout import folders_down_to, is_within
from terret.hub.offers import problem_warnings
from terret.hub.sync.markdown import with_root_links
from terret.runs.instructions import offers_text, skill_text
from terret.runs.receipt import ObservedSkill
from terret.runs.store import Run
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder, read_skill_folder, write_skill_folder
from terret.skills.front_matter import read_front_matter
from terret.skills.selection import ActiveSkill, Selection, Withheld
from terret.skills.shelf import SKILLS_FOLDER
from terret.skills.vendor_folders import Tree, find_copies

if TYPE_CHECKING:
    from terret.language.revision import Revision

_STAGED = Path("/terret/skills")
_ENTRY_IN_ANY_CASE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
# Skills that these keep out were meant to be there. The other reasons are the user's own choice.
_UNEXPECTED = ("untrusted", "drifted", "missing", "dependency-unmet")


def places_from(folder: Path) -> list[str]:
    """The working folder and those above it, nearest first."""
    return [*reversed(folders_down_to("" if folder == Path() else folder.as_posix()))]


@dataclass(frozen=True)
class FoundSkill:
    skill: WatchedSkill
    source: str
    content: SkillFolder
    in_tree: bool
    """False for an installed skill that is global, or that git ignores in part. It is whole only once staged."""


@dataclass(frozen=True)
class SkillFinder:
    """Finds the skills that the tree `files` has on offer. It only reads."""

    files: Path
    warn: Callable[[str], None]

    def offers(
        self, discovery: Discovery, selection: Selection, places: list[str], taken: Collection[str]
    ) -> Iterator[FoundSkill]:
        """Each name that is not `taken`, once. `places` are the working folder and those above it."""
        for withheld in selection.withheld:
            if withheld.reason in _UNEXPECTED:
                self.warn(f"Left out: {withheld.message}")
        written = self._written_here(discovery, selection, places)
        locked = {skill.name: skill for skill in selection.active if skill.name not in written}
        for name in (name for name in (*written, *locked) if name not in taken):
            source = written.get(name, f"{SKILLS_FOLDER}/{name}")
            content = locked[name].folder if name in locked else self.read(source)
            told = any(skill.folder == source for skill in discovery.skills)
            if content is not None and (skill := self._describe(name, source, content, told)):
                yield FoundSkill(skill, source, content, name not in locked or locked[name].in_tree)

    def _written_here(self, discovery: Discovery, selection: Selection, places: list[str]) -> dict[str, str]:
        """The folders of the repository's own skills by name: the hubs' first, then the nearest."""
        files = self.files
        entries: list[ActiveSkill | Withheld] = [*selection.active, *selection.withheld]
        in_lock = {entry.name for entry in entries if entry.scope == "project"}
        loose = [path for place in places for path in _skills_below(files, posixpath.join(place, SKILLS_FOLDER))]
        found: dict[str, str] = {}
        for path in dict.fromkeys([*(skill.folder for skill in discovery.skills), *loose]):
            name = posixpath.basename(path)
            if name not in in_lock:
                found.setdefault(name, path)
            elif (files / path).resolve() != (files / SKILLS_FOLDER / name).resolve():
                self.warn(f"Left out: skill {path}. The lock has a skill of that name. Rename this one.")
        return found

    def read(self, folder: str) -> SkillFolder | None:
        files = self.files
        try:
            if not (files / folder).resolve().is_relative_to(files):
                raise TerretError("bad-skill", f"{folder} links out of the repository.", "Replace the link.")
            return read_skill_folder((files / folder).resolve())
        except TerretError as error:
            self.warn(f"Left out: skill {folder}. {error.message.replace(f'{files}/', '')} {error.next}")
            return None

    def _describe(self, name: str, source: str, content: SkillFolder, told: bool) -> WatchedSkill | None:
        """`told` means that discovery has warned of its faults already."""
        try:
            matter = read_front_matter(content.entry.content, f"{name}/{SKILL_ENTRY_FILE}")
        except TerretError as error:
            self.warn(f"Left out: skill {name}. {error.message} {error.next}")
            return None
        for warning in () if told else problem_warnings(f"{source}/{SKILL_ENTRY_FILE}", matter.problems):
            self.warn(warning)
        if not (description := " ".join(matter.text("description").split())):
            self.warn(f"Left out: skill {name} has no description to offer it by. See `terret check`.")
            return None
        return WatchedSkill(name, matter.body.strip(), description)


@dataclass
class Delivery:
    run: Run
    backend: Backend
    texts: list[str] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    watched: dict[str, WatchedSkill] = field(default_factory=dict)
    inlined: list[str] = field(default_factory=list)
    """The skills that must be in the first request."""
    offered: dict[str, SkillFolder] = field(default_factory=dict)

    def inline(self, revision: "Revision", source_root: Path | None) -> None:
        from terret.language.delivery import load_skill_deliveries

        for skill in load_skill_deliveries(revision, source_root, stage=self.run.scratch / "skills").values():
            self.texts.append(skill_text(skill, skill.folder and self._mount(skill.name, skill.folder)))
            self.inlined.append(skill.name)
            self._watch(WatchedSkill(skill.name, skill.body, skill.description), skill.digest)
            if skill.warning:
                self.run.warn(skill.warning)

    def offer(
        self, discovery: Discovery, selection: Selection, root: Path, folder: Path, own_folders: Sequence[str]
    ) -> None:
        """Offers each name once. The agent sees the copy at `root`, and reads `own_folders` by itself."""
        places = places_from(folder)
        finder = SkillFinder(self.run.agent_copy.files, self.run.warn)
        offers = []
        for found in finder.offers(discovery, selection, places, taken=self.inlined):
            name, content = found.skill.name, found.content
            self._watch(found.skill, content.digest)
            self.offered[name] = content
            place = root / found.source if found.in_tree else self._stage(name, content)
            copies = [posixpath.join(searched, name) for searched in _searched(places, own_folders)]
            if not self._is_served(finder, copies, found.source, content):
                offers.append((name, found.skill.description, place / SKILL_ENTRY_FILE))
        self.texts.append(offers_text(offers))

    def _is_served(self, finder: SkillFinder, copies: list[str], source: str, content: SkillFolder) -> bool:
        """Whether the runtime finds this very skill by itself, in one of the folders `copies`."""
        files = self.run.agent_copy.files
        path = next((path for path in copies if (files / path / SKILL_ENTRY_FILE).is_file()), None)
        if path is None or (copy := finder.read(path)) is None:
            return False
        if _substance(copy, source) != _substance(content, source):
            self.run.warn(f"{path} differs from {source}, and the agent may use either. Run `terret sync`.")
            return False
        # Vendors drop a skill whose front matter is odd.
        return not problem_warnings(path, read_front_matter(copy.entry.content, path).problems)

    def _stage(self, name: str, content: SkillFolder) -> Path:
        write_skill_folder(content, self.run.scratch / "skills" / name)
        return self._mount(name, self.run.scratch / "skills" / name)

    def _mount(self, name: str, folder: Path) -> Path:
        self.mounts.append(Mount(folder, _STAGED / name))
        return self.backend.seen(self.mounts[-1])

    def _watch(self, skill: WatchedSkill, digest: str) -> None:
        self.watched[skill.name] = skill
        self.run.receipt["observed"]["skills"].append(ObservedSkill(name=skill.name, digest=digest, state="unseen"))


def _searched(places: list[str], own_folders: Sequence[str]) -> Iterator[str]:
    for own in own_folders:
        for place in places[:1] if own.startswith("./") else places:
            yield posixpath.join(place, own.removeprefix("./"))


def _skills_below(files: Path, top: str) -> Iterator[str]:
    """The folders that are meant as skills, even if their file is called skill.md. Others may group them."""
    if not Path(os.path.realpath(files / top)).is_relative_to(files):
        yield top  # to be refused by name, and not searched
        return
    for parent, folders, _ in os.walk(files / top):
        folders.sort()
        for name in [name for name in folders if any(Path(parent, name).glob(_ENTRY_IN_ANY_CASE))]:
            folders.remove(name)
            yield Path(parent, name).relative_to(files).as_posix()


def _substance(skill: SkillFolder, source: str) -> dict[str, str]:
    """What stays the same in a copy by `terret sync`, which tidies front matter and writes links from the root."""
    parts: dict[str, str] = dict(skill.file_digests)
    for file in (file for file in skill.files if file.path.endswith(".md")):
        with suppress(TerretError):
            matter = read_front_matter(file.content, file.path)
            parts[file.path] = matter.text("description") + with_root_links(
                matter.body, f"{source}/{file.path}", source
            )
    return parts


def refuse_withheld_sources(revision: "Revision", source_root: Path, root: Path, selection: Selection) -> None:
    """A harness file cannot bring in a skill that the lock keeps out, by naming its folder."""
    sources = {skill.name: skill.source for skill in revision.skills if skill.source}
    names = {withheld.name for withheld in selection.withheld if withheld.scope == "project"}
    # Sources are read from the user's files, where there is also what git ignores and the copy lacks.
    places = find_copies(Tree(root, root), names, ()) if sources and names else set()
    for name, written in sources.items():
        source = os.path.relpath((source_root / written).resolve(), root)
        is_masked = not {source, f"{source}/{SKILL_ENTRY_FILE}"}.isdisjoint(selection.masked_paths)
        if is_masked or any(is_within(source, place) for place in places):
            why = " ".join(w.message for w in selection.withheld if w.name in Path(source).parts)
            message = f"Skill `{name}` fails its content lock: {source} is kept out of this run."
            raise RunError("harness", message, why or "See `terret skill list`.")
