"""HARNESS_INDEX.md: the list of a repository's hubs."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import RefusedError, TerretError
from terret.base.git import find_repository
from terret.hub.changes import File, apply_changes, read_entry
from terret.hub.layout import HUB_FOLDER, INDEX_FILE, RULES_FILE, Hub, Layout, find_hubs, hub_of_spoke
from terret.hub.offers import read_offers
from terret.hub.prose import link, linked_paths, plain, summary_of
from terret.hub.tree import Tree, list_files

INDEX_PATH = f"{HUB_FOLDER}/{INDEX_FILE}"

_MARK = "<!-- Written by `terret hub index`, which replaces any edit. -->"


@dataclass(frozen=True)
class Index:
    hubs: tuple[Hub, ...]
    changed: bool
    warnings: tuple[str, ...]


def write_index(folder: Path) -> Index:
    """Writes the index of the repository around `folder`. A file of that name that a person wrote is refused."""
    tree = Tree(find_repository(folder).root)
    paths = list_files(tree.root)
    layout = find_hubs(paths)
    if not layout.hubs:
        raise TerretError("no-hub", "This repository has no hub.", "Make one with `terret init`.")
    if tree.has(INDEX_PATH) and not has_own_index(tree):
        raise RefusedError("in-the-way", f"{INDEX_PATH} was not written by Terret.", "Rename or delete it.")
    warnings: list[str] = []
    parts = ["# Hubs", _MARK]
    spokes = {path: _hub_of(tree, layout, path, warnings) for path in paths if layout.is_spoke(path)}
    shared: set[str] = set()
    for layer in layout.layers:
        rules = f"{layer}/{RULES_FILE}"
        parts += ["## Shared by all", link(INDEX_PATH, "Guidelines", rules) if tree.is_file(rules) else ""]
        offered = _offered(tree, layer, warnings)
        parts.append(_rows(offered))
        shared.update(path for found in offered.values() for path in found.values())
    for hub in layout.hubs:
        name = hub.folder or "The repository's root"
        parts.append(f"## {link(INDEX_PATH, name, hub.rules) if tree.is_file(hub.rules) else plain(name)}")
        parts.append(plain(_summary(_text(tree, hub.rules, warnings))))
        own = {
            label: {name: path for name, path in found.items() if path not in shared}
            for label, found in _offered(tree, hub.agents, warnings).items()
        }
        parts.append(_rows({**own, "Spokes": {posixpath.dirname(p): p for p, owner in spokes.items() if owner == hub}}))
    content = ("\n\n".join(part for part in parts if part) + "\n").encode(errors="replace")
    before = read_entry(tree.root, INDEX_PATH)
    changed = not isinstance(before, File) or before.content.replace(b"\r\n", b"\n") != content
    if changed:
        apply_changes(tree.root, {INDEX_PATH: File(content)})
    return Index(layout.hubs, changed, tuple(dict.fromkeys(warnings)))


def has_own_index(tree: Tree) -> bool:
    return not (tree.root / INDEX_PATH).is_symlink() and _MARK in _text(tree, INDEX_PATH, [])


def _summary(rules: str) -> str:
    """An opening that only sends the reader on says nothing about the hub."""
    return "" if (summary := summary_of(rules)).startswith(("Follow ", "Also follow ", "For where ")) else summary


def _hub_of(tree: Tree, layout: Layout, spoke: str, warnings: list[str]) -> Hub | None:
    linked = linked_paths(spoke, _text(tree, spoke, warnings))
    return hub_of_spoke(spoke, linked, tree.is_file) or layout.hub_around(spoke)


def _offered(tree: Tree, folder: str, warnings: list[str]) -> dict[str, dict[str, str]]:
    offers = read_offers(tree, [folder])
    warnings += offers.warnings
    return {
        "Personas": {persona.name: persona.path for persona in offers.personas},
        "Skills": {skill.name: f"{skill.folder}/SKILL.md" for skill in offers.skills},
    }


def _rows(groups: dict[str, dict[str, str]]) -> str:
    return "\n".join(
        f"- {label}: {', '.join(link(INDEX_PATH, name, path) for name, path in sorted(found.items()))}"
        for label, found in groups.items()
        if found
    )


def _text(tree: Tree, path: str, warnings: list[str]) -> str:
    try:
        return tree.read_text(path)
    except TerretError as error:
        warnings.append(error.message)
        return ""
