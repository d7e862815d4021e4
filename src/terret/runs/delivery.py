"""The skills of a run: a harness's are inlined, and the repository's and the user's are offered."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.sandbox import Backend, Mount
from terret.base.errors import RunError, TerretError
from terret.gateway.evidence import WatchedSkill
from terret.hub.discovery import Discovery
from terret.hub.layout import folders_down_to
from terret.runs.instructions import offers_text, skill_text
from terret.runs.receipt import ObservedSkill
from terret.runs.store import Run
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder, read_skill_folder, write_skill_folder
from terret.skills.front_matter import read_front_matter
from terret.skills.selection import Selection
from terret.skills.shelf import SKILLS_FOLDER

if TYPE_CHECKING:
    from terret.language.revision import Revision

_STAGED = Path("/terret/skills")
# Skills that these keep out were meant to be there. The other reasons are the user's own choice.
_UNEXPECTED = ("untrusted", "drifted", "missing", "dependency-unmet")


@dataclass
class Delivery:
    run: Run
    backend: Backend
    texts: list[str] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    watched: dict[str, WatchedSkill] = field(default_factory=dict)
    inlined: list[str] = field(default_factory=list)
    """The skills that must be in the first request."""

    def inline(self, revision: "Revision", source_root: Path | None) -> None:
        from terret.language.delivery import load_skill_deliveries

        for skill in load_skill_deliveries(revision, source_root, stage=self.run.scratch / "skills").values():
            self.texts.append(skill_text(skill, skill.folder and self._mount(skill.name, skill.folder)))
            self.inlined.append(skill.name)
            self._watch(WatchedSkill(skill.name, skill.body, skill.description), skill.digest)
            if skill.warning:
                self.run.warn(skill.warning)

    def offer(
        self, discovery: Discovery, selection: Selection, root: Path, folder: Path, own_folder: str | None
    ) -> None:
        """Offers each name once, the nearest first. The agent sees the copy at `root`, and reads `own_folder`."""
        for withheld in selection.withheld:
            if withheld.reason in _UNEXPECTED:
                self.run.warn(f"Left out: {withheld.message}")
        files = self.run.agent_copy.files
        places = [*reversed(folders_down_to("" if folder == Path() else folder.as_posix()))]
        found = {skill.name: skill.folder for skill in discovery.skills}
        for path in (path for place in places for path in sorted((files / place / SKILLS_FOLDER).glob("*/SKILL.md"))):
            found.setdefault(path.parent.name, str(path.parent.relative_to(files)))
        staged = {skill.name: skill.folder for skill in selection.active if not skill.in_tree}

        offers = []
        for name in (name for name in dict.fromkeys([*found, *staged]) if name not in self.watched):
            # An installed skill that git ignores in part is whole only in its staged copy.
            in_copy = name in found and not (name in staged and found[name] == f"{SKILLS_FOLDER}/{name}")
            content = self._read(files, found[name]) if in_copy else staged[name]
            if content is None or (skill := self._describe(name, content)) is None:
                continue
            self._watch(skill, content.digest)
            place = root / found[name] if in_copy else self._stage(name, content)
            if not (own_folder and any((files / p / own_folder / name / SKILL_ENTRY_FILE).is_file() for p in places)):
                offers.append((name, skill.description, place / SKILL_ENTRY_FILE))
        self.texts.append(offers_text(offers))

    def _read(self, files: Path, folder: str) -> SkillFolder | None:
        try:
            if not (files / folder).resolve().is_relative_to(files):
                raise TerretError("bad-skill", f"{folder} links out of the repository.", "Replace the link.")
            return read_skill_folder((files / folder).resolve())
        except TerretError as error:
            self.run.warn(f"Left out: skill {folder}. {error.message.replace(f'{files}/', '')} {error.next}")
            return None

    def _describe(self, name: str, content: SkillFolder) -> WatchedSkill | None:
        try:
            matter = read_front_matter(content.entry.content, f"{name}/{SKILL_ENTRY_FILE}")
        except TerretError as error:
            self.run.warn(f"Left out: skill {name}. {error.message} {error.next}")
            return None
        if not (description := " ".join(matter.text("description").split())):
            self.run.warn(f"Left out: skill {name} has no description to offer it by. See `terret check`.")
            return None
        return WatchedSkill(name, matter.body.strip(), description)

    def _stage(self, name: str, content: SkillFolder) -> Path:
        write_skill_folder(content, self.run.scratch / "skills" / name)
        return self._mount(name, self.run.scratch / "skills" / name)

    def _mount(self, name: str, folder: Path) -> Path:
        self.mounts.append(Mount(folder, _STAGED / name))
        return self.backend.seen(self.mounts[-1])

    def _watch(self, skill: WatchedSkill, digest: str) -> None:
        self.watched[skill.name] = skill
        self.run.receipt["observed"]["skills"].append(ObservedSkill(name=skill.name, digest=digest, state="unseen"))


def refuse_withheld_sources(revision: "Revision", source_root: Path, root: Path, selection: Selection) -> None:
    """A harness file cannot bring in a skill that the lock keeps out, by naming its folder."""
    for skill in revision.skills:
        source = os.path.relpath((source_root / (skill.source or "")).resolve(), root)
        if skill.source and not {source, f"{source}/{SKILL_ENTRY_FILE}"}.isdisjoint(selection.masked_paths):
            why = " ".join(w.message for w in selection.withheld if w.name in Path(source).parts)
            message = f"Skill `{skill.name}` fails its content lock: {source} is kept out of this run."
            raise RunError("harness", message, why or "See `terret skill list`.")
