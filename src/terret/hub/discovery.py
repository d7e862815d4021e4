"""What applies to a path: the chain of rules, and the personas and skills of the hubs on the way to it."""

import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from terret.base.errors import TerretError
from terret.hub.layout import (
    HUB_FOLDER,
    MANIFESTS,
    RULES_FILE,
    Hub,
    folders_down_to,
    hub_of_spoke,
    in_hub_folder,
    is_hub,
    is_layer,
)
from terret.hub.rules import Rules, text_holder
from terret.hub.tree import Tree

if TYPE_CHECKING:
    from terret.hub.offers import Skill
    from terret.hub.personas import Persona


@dataclass(frozen=True)
class Discovery:
    rules: tuple[Rules, ...]
    """Outermost first: the layer's, then each hub's and spoke's. The last one wins."""
    personas: "tuple[Persona, ...]" = ()
    """Nearest first, and one for each name. So are the skills."""
    skills: "tuple[Skill, ...]" = ()
    hub: Hub | None = None
    """The nearest."""
    layer: str | None = None
    """The folder of the reusable layer that the nearest hub uses."""
    warnings: tuple[str, ...] = ()
    """All that was left out, and why."""

    def persona(self, name: str) -> "Persona":
        """Raises TerretError, naming those that there are."""
        if found := next((persona for persona in self.personas if persona.name == name), None):
            return found
        names = ", ".join(sorted(persona.name for persona in self.personas))
        advice = f"Choose one of: {names}." if names else "Go to a hub's folder, or make a hub with `terret init`."
        if self.warnings:
            advice += " Some files could not be used: `terret check` says why."
        raise TerretError("unknown-persona", f"No persona named {name} applies here.", advice)


def discover(root: Path, folder: Path) -> Discovery:
    """`folder` is relative to `root`. It may be a file, and need not exist. Faults in the files become warnings."""
    tree = Tree(root)
    path = posixpath.normpath(folder.as_posix())
    if path.startswith(("/", "../")) or path == "..":
        raise TerretError("outside-repository", f"{folder} is not in the repository.", "Give a path from its root.")
    warnings: list[str] = []
    places, texts = _walk(tree, "" if path == "." else path, warnings)
    hubs = [Hub(place) for place in places if is_hub(place, tree.has)]
    holders = [Hub(place).agents for place in places if any(tree.has(Hub(place).file(name)) for name in MANIFESTS)]
    personas: tuple[Persona, ...] = ()
    skills: tuple[Skill, ...] = ()
    inherited: list[str] = []
    if holders:
        from terret.hub.offers import read_offers

        offers = read_offers(tree, holders)
        personas, skills, inherited = offers.personas, offers.skills, offers.folders
        warnings += offers.warnings
    candidates = dict.fromkeys([HUB_FOLDER, *inherited, *(hub.own_layer for hub in hubs)])
    layers = [layer for layer in candidates if is_layer(layer, tree.has)]
    base = [rules for layer in layers if (rules := _read_rules(tree, layer, warnings))]
    chain = _without_repeats(tree, [*base, *(rules for place in places if (rules := texts[place]))])
    return Discovery(
        chain, personas, skills, hubs[-1] if hubs else None, layers[-1] if layers else None, tuple(warnings)
    )


def _walk(tree: Tree, path: str, warnings: list[str]) -> tuple[list[str], dict[str, Rules | None]]:
    """The folders that speak for `path`, outermost first, with their rules. A spoke's hub comes just before it."""
    places: dict[str, Rules | None] = {}
    for place in folders_down_to(path):
        if in_hub_folder(f"{place}/"):
            break
        rules = _read_rules(tree, place, warnings)
        if rules and (hub := _linked_hub(tree, rules)) and hub.folder not in places:
            places[hub.folder] = _read_rules(tree, hub.folder, warnings)
        places[place] = rules
    return list(places), places


def _linked_hub(tree: Tree, rules: Rules) -> Hub | None:
    folder = posixpath.dirname(rules.path)
    if not folder or RULES_FILE not in rules.text or is_hub(folder, tree.has):
        return None
    from terret.hub.prose import linked_paths

    return hub_of_spoke(rules.path, linked_paths(rules.path, rules.text), tree.is_file)


def _read_rules(tree: Tree, folder: str, warnings: list[str]) -> Rules | None:
    path = posixpath.join(folder, RULES_FILE)
    if not tree.has(path):
        return None
    try:
        return Rules(path, tree.read_text(text_holder(tree, path)))
    except TerretError as error:
        warnings.append(f"Rules are left out. {error.message} {error.next}")
        return None


def _without_repeats(tree: Tree, chain: list[Rules]) -> tuple[Rules, ...]:
    """Two names for one file count once, in the nearer place."""
    nearest = {tree.locate(rules.path): rules for rules in chain}
    return tuple(rules for rules in chain if rules in nearest.values())
