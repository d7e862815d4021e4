"""Copying skills to the two folders that the vendors read. Those that read both take each name once."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.text import edit_text
from terret.hub.sync.ignored import leads_to_ignored, without_ignored
from terret.hub.sync.markdown import with_front_matter, with_root_links
from terret.hub.sync.record import Owned
from terret.hub.sync.survey import Place
from terret.hub.sync.wanted import Item, Wanted, skill_item, titles
from terret.hub.tree import Tree
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFile, SkillFolder, read_skill_folder
from terret.skills.front_matter import read_front_matter
from terret.skills.records import Record, SkillRecord
from terret.skills.selection import Selection, select_skills, withheld_mcp_servers
from terret.skills.shelf import LOCK_FILE, SKILLS_FOLDER

_CLAUDE_FOLDER = ".claude/skills"
_SHARED_READERS = ("codex", "gemini", "copilot", "opencode", "pi")


def want_skills(
    root: Path, places: list[Place], records: dict[str, Record], own_copies: Collection[str], wanted: Wanted
) -> None:
    """`own_copies` are the folders that sync wrote earlier."""
    selection = select_skills(root, root, runtime=None, folder=None, task=None)
    _installed(root, records, selection, wanted)
    locked = {name for name, record in records.items() if isinstance(record, SkillRecord)}
    tree = Tree(root)
    for place in places:
        sources = {skill.name: skill.folder for skill in place.skills}
        shared = place.path(SKILLS_FOLDER)
        for name in tree.names(shared) if tree.is_folder(shared) else ():
            path = f"{shared}/{name}"
            is_written_here = path not in own_copies and (name not in locked or bool(place.folder))
            if is_written_here and tree.has(f"{path}/{SKILL_ENTRY_FILE}"):
                sources.setdefault(name, path)
        for name, source in sources.items():
            real = tree.locate(source)
            if name in locked and real == tree.locate(f"{SKILLS_FOLDER}/{name}"):
                continue
            if name in locked:
                wanted.warn("not-delivered", source, f"An installed skill is also named `{name}`. Rename this one.")
            elif real is None or any(Path(masked).is_relative_to(source) for masked in selection.masked_paths):
                wanted.warn("not-delivered", source, "This is outside the repository, or a copy of a withheld skill.")
            elif not leads_to_ignored(root, f"{source}/{SKILL_ENTRY_FILE}", wanted):
                _own(tree, place, name, source, wanted)


def _own(tree: Tree, place: Place, name: str, source: str, wanted: Wanted) -> None:
    """A skill that is written in this repository."""
    try:
        skill = _portable(
            without_ignored(tree.root, read_skill_folder(tree.root / source), source, wanted), name, source
        )
    except TerretError as error:
        wanted.warn("not-delivered", source, f"No agent gets this skill. {error.message} {error.next}")
        return
    folders = [SKILLS_FOLDER] * bool(wanted.among(*_SHARED_READERS)) + [_CLAUDE_FOLDER] * bool(wanted.among("claude"))
    served = {tree.locate(source)}
    for path in (place.path(f"{folder}/{name}") for folder in folders):
        real = tree.locate(path)
        if real and real in served:  # many repositories link one vendor's folder to another's
            continue
        served.add(real)
        if real and skill.path and real.is_relative_to(skill.path):
            wanted.warn("not-delivered", source, f"{path} would be inside this skill. Give it a folder of its own.")
        else:
            wanted.items.append(skill_item(path, skill, source))


def _portable(skill: SkillFolder, name: str, source: str) -> SkillFolder:
    """With front matter that every vendor accepts, and links that work from the copy."""
    matter = read_front_matter(skill.entry.content, f"{source}/{SKILL_ENTRY_FILE}")
    if not matter.text("description"):
        raise TerretError("bad-skill", "It has no `description` to offer it by.", "Add one.")
    entry = skill.entry
    if matter.text("name") != name or any(problem.code != "line-endings" for problem in matter.problems):
        entry = replace(entry, content=with_front_matter({**matter.fields, "name": name}, matter.body).encode())
    return replace(skill, files=tuple(_relinked(entry if f is skill.entry else f, source) for f in skill.files))


def _relinked(file: SkillFile, source: str) -> SkillFile:
    if not file.path.endswith(".md") or b"../" not in file.content:
        return file
    content = edit_text(file.content, lambda text: with_root_links(text, f"{source}/{file.path}", source))
    return replace(file, content=content)


def _installed(root: Path, records: dict[str, Record], selection: Selection, wanted: Wanted) -> None:
    """These are copied byte for byte, as only those bytes are trusted."""
    active = {skill.name: skill for skill in selection.active if skill.scope == "project"}
    held = _held(root, records, selection)
    readers = wanted.among(*_SHARED_READERS)
    for verdict in selection.withheld:
        if verdict.scope != "project":
            continue
        if readers and os.path.lexists(root / SKILLS_FOLDER / verdict.name):
            wanted.warn("withheld", LOCK_FILE, f"{verdict.message} {_read_anyway(readers)}")
        elif verdict.reason != "disabled":
            wanted.warn("withheld", LOCK_FILE, verdict.message)
    if names := [f"`{skill.name}`" for skill in selection.active if skill.scope == "global"]:
        wanted.warn("not-delivered", ".", f"Only `terret run` offers global skills: {', '.join(names)}.")
    for name, record in records.items():
        source, path = f"{SKILLS_FOLDER}/{name}", f"{_CLAUDE_FOLDER}/{name}"
        if name in active:
            _limits(record, active[name].folder, readers, wanted)
        if not wanted.among("claude") or not record.supports("claude"):
            continue
        if os.path.realpath(root / path) == os.path.realpath(root / source):
            continue
        if name in active:
            wanted.items.append(skill_item(path, active[name].folder, source))
        elif name in held and isinstance(record, SkillRecord):
            wanted.items.append(Item(Owned(path, (), "skill", record.digest, source), None, held=True))


def _limits(record: Record, skill: SkillFolder, readers: list[str], wanted: Wanted) -> None:
    source = f"{SKILLS_FOLDER}/{record.name}"
    if unsupported := [vendor for vendor in readers if not record.supports(vendor)]:
        message = f"Skill `{record.name}` supports only {', '.join(record.runtimes)}. {_read_anyway(unsupported)}"
        wanted.warn("not-enforced", LOCK_FILE, message)
    if isinstance(record, SkillRecord) and (record.activation.folders or record.activation.words):
        message = f"Only `terret run` judges the folders and words that activate `{record.name}`."
        wanted.warn("not-enforced", LOCK_FILE, message)
    for problem in read_front_matter(skill.entry.content, source).problems:
        if problem.code != "line-endings":
            message = f"Some agents may drop this skill. {problem.message}"
            wanted.warn("not-delivered", f"{source}/{SKILL_ENTRY_FILE}", message, problem.line)


def _read_anyway(vendors: list[str]) -> str:
    return f"Outside `terret run`, {titles(vendors)} can still find it in {SKILLS_FOLDER}."


def _held(root: Path, records: dict[str, Record], selection: Selection) -> set[str]:
    """The skills that only wait for `terret skill install` on this machine, as all do in a fresh clone."""
    verdicts = [*selection.withheld, *withheld_mcp_servers(root)]
    held = {verdict.name for verdict in verdicts if verdict.reason in ("untrusted", "missing", "dependency-unmet")}
    available = held | {name for name in records if all(verdict.name != name for verdict in verdicts)}

    def is_blocked(name: str) -> bool:
        needs = record.dependencies if isinstance(record := records.get(name), SkillRecord) else ()
        return any(need in records and need not in available for need in needs)

    while blocked := set(filter(is_blocked, held)):
        held -= blocked
        available -= blocked
    return held
