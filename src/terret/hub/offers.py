"""The personas and skills that a row of hubs offers through its manifests."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from terret.base.errors import TerretError
from terret.hub.layout import MANIFESTS
from terret.hub.manifests import Entry, resolve_manifests
from terret.hub.personas import Persona, persona_files, read_persona
from terret.hub.tree import Tree
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.front_matter import Problem, read_front_matter


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: str
    """From the repository's root."""


@dataclass(frozen=True)
class Offers:
    personas: tuple[Persona, ...]
    skills: tuple[Skill, ...]
    folders: list[str]
    """Those of all the manifests that were read, inherited ones first."""
    warnings: list[str]


def read_offers(tree: Tree, holders: list[str]) -> Offers:
    """`holders` are `_agents` folders, outermost first. The result is nearest first, and the nearest wins on a name."""
    of_personas, of_skills = (
        resolve_manifests(tree.root, *(path for holder in holders if tree.has(path := f"{holder}/{name}")))
        for name in MANIFESTS
    )
    warnings = [f"{p.file}:{p.line}: {p.message}" for p in (*of_personas.problems, *of_skills.problems)]
    personas: dict[str, tuple[str, str, Persona]] = {}
    skills: dict[str, tuple[str, str, Skill]] = {}
    for entry in of_personas.entries:
        for persona in _personas(tree, entry, warnings):
            warnings += _clash(personas.pop(persona.name, None), entry, persona.name, persona.path)
            personas[persona.name] = (entry.manifest, persona.path, persona)
    for entry in of_skills.entries:
        if skill := _skill(tree, entry.path, warnings):
            warnings += _clash(skills.pop(skill.name, None), entry, skill.name, skill.folder)
            skills[skill.name] = (entry.manifest, skill.folder, skill)
    return Offers(
        tuple(persona for _, _, persona in reversed(personas.values())),
        tuple(skill for _, _, skill in reversed(skills.values())),
        [posixpath.dirname(manifest.path) for manifest in (*of_personas.manifests, *of_skills.manifests)],
        list(dict.fromkeys(warnings)),
    )


def _clash(earlier: tuple[str, str, object] | None, entry: Entry, name: str, path: str) -> list[str]:
    """A nearer hub replaces a name on purpose. Within one manifest, it is a mistake."""
    if earlier and earlier[0] == entry.manifest and earlier[1] != path:
        return [f"{earlier[1]} is left out: {path} is also named {name}. Rename one."]
    return []


def _personas(tree: Tree, entry: Entry, warnings: list[str]) -> Iterator[Persona]:
    try:
        paths = persona_files(tree.root, entry.path)
    except TerretError as error:
        warnings.append(f"Personas are left out. {error.message} {error.next}")
        return
    for path in paths:
        persona = read_persona(tree.root, path)
        warnings += problem_warnings(path, persona.problems, "" if persona.usable else " The persona is left out.")
        if persona.usable:
            yield persona


def _skill(tree: Tree, folder: str, warnings: list[str]) -> Skill | None:
    path = f"{folder}/{SKILL_ENTRY_FILE}"
    try:
        matter = read_front_matter(tree.read_bytes(path), path)
    except TerretError as error:
        warnings.append(f"A skill is left out. {error.message} {error.next}")
        return None
    warnings += problem_warnings(path, matter.problems)
    name, description = posixpath.basename(folder), " ".join(matter.text("description").split())
    if not description:
        warnings.append(f"{path}:1: The skill is left out, as it has no `description` to offer it by.")
        return None
    if matter.text("name") != name:
        line = matter.field_lines.get("name", 1)
        warnings.append(f"{path}:{line}: `name` is not the folder's name. The skill is offered as {name}.")
    return Skill(name, description, folder)


def problem_warnings(path: str, problems: Iterable[Problem], outcome: str = "") -> list[str]:
    """CRLF is what a Windows checkout gives every file, and nothing is lost by it."""
    return [
        f"{path}:{problem.line}: {problem.message}{outcome if problem.severity == 'error' else ''}"
        for problem in problems
        if problem.code != "line-endings"
    ]
