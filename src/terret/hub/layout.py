"""The names of a hub's files, and which folders of a repository are hubs.

Every path here is a POSIX path from the repository's root, and the root itself is the empty string.
"""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass

RULES_FILE = "AGENTS.md"
HUB_FOLDER = "_agents"
LAYER_FOLDER = "_harness"
STRUCTURE_FILE = "CODE_STRUCTURE.md"
DEPENDENCIES_FILE = "DEPENDENCIES.md"
PERSONAS_MANIFEST = "agents.json"
SKILLS_MANIFEST = "skills.json"
MANIFESTS = (PERSONAS_MANIFEST, SKILLS_MANIFEST)
PERSONAS_FOLDER = "agents"
SKILLS_FOLDER = "skills"
DESIGNS_FOLDER = "designs"
PLANS_FOLDER = "plans"
DESIGNS_FILE = "DESIGNS.md"
PLANS_FILE = "PLANS.md"
REVIEWS_FILE = "REVIEWS.md"
INDEX_FILE = "HARNESS_INDEX.md"

_LAYER_FILES = (RULES_FILE, DESIGNS_FILE, PLANS_FILE, REVIEWS_FILE)

Exists = Callable[[str], bool]
"""Tells whether the repository has a file at a path."""


@dataclass(frozen=True)
class Hub:
    folder: str
    """The component that it describes."""

    @property
    def rules(self) -> str:
        return posixpath.join(self.folder, RULES_FILE)

    @property
    def agents(self) -> str:
        """Its `_agents` folder."""
        return posixpath.join(self.folder, HUB_FOLDER)

    @property
    def own_layer(self) -> str:
        """Where the reusable layer is, if this is the hub that holds it."""
        return self.file(LAYER_FOLDER)

    def file(self, name: str) -> str:
        return f"{self.agents}/{name}"


@dataclass(frozen=True)
class Layout:
    hubs: tuple[Hub, ...]
    """Sorted, so a hub comes before those inside it."""
    layers: tuple[str, ...]
    """The folders that hold a reusable layer, the promoted one first. A repository should have one."""

    def hub_around(self, path: str) -> Hub | None:
        """The nearest hub whose folder holds `path`."""
        return next((hub for hub in reversed(self.hubs) if is_within(path, hub.folder)), None)

    def layer_of(self, hub: Hub | None) -> str | None:
        """The hub's own layer if it holds one, else the repository's."""
        if hub and hub.own_layer in self.layers:
            return hub.own_layer
        return self.layers[0] if self.layers else None

    def is_spoke(self, path: str) -> bool:
        """Whether `path` is a rules file that is neither a hub's nor a layer's. `hub_of_spoke` tells whose it is."""
        return is_local_rules(path) and Hub(posixpath.dirname(path)) not in self.hubs


def find_hubs(paths: Iterable[str]) -> Layout:
    """The hubs and layers among a repository's file paths. Reads no file."""
    files = {path for path in paths if f"{HUB_FOLDER}/" in path}
    places = {component_of(path) for path in files if in_hub_folder(path)}
    candidates = [Hub(place) for place in sorted(places)]
    layers = [HUB_FOLDER, *(hub.own_layer for hub in candidates)]
    return Layout(
        tuple(hub for hub in candidates if is_hub(hub.folder, files.__contains__)),
        tuple(layer for layer in layers if is_layer(layer, files.__contains__)),
    )


def is_hub(folder: str, exists: Exists) -> bool:
    """A root `_agents/` that holds only the promoted layer, the skill lock or tasks does not make the root a hub."""
    hub = Hub(folder)
    if exists(hub.file(STRUCTURE_FILE)) or exists(hub.file(DEPENDENCIES_FILE)):
        return True
    return any(exists(hub.file(name)) for name in MANIFESTS) and not is_layer(hub.agents, exists)


def is_layer(folder: str, exists: Exists) -> bool:
    """Whether `folder` holds the reusable layer: `X/_agents/_harness`, or the root's `_agents` once promoted."""
    if folder == HUB_FOLDER:
        return any(exists(f"{folder}/{name}") for name in _LAYER_FILES)
    is_named = f"/{folder}".endswith(f"/{HUB_FOLDER}/{LAYER_FOLDER}")
    return is_named and any(exists(f"{folder}/{name}") for name in (*_LAYER_FILES, *MANIFESTS))


def hub_of_spoke(spoke: str, targets: Iterable[str], exists: Exists) -> Hub | None:
    """The hub that the rules file `spoke` routes back to, given the paths that its links lead to, in order.

    A link to a hub further down is a signpost, not a route back. A hub around the spoke wins over any other.
    """
    folder = posixpath.dirname(spoke)
    linked = [Hub(posixpath.dirname(target)) for target in targets if is_local_rules(target)]
    hubs = [hub for hub in linked if not is_within(hub.folder, folder) and is_hub(hub.folder, exists)]
    return next((hub for hub in hubs if is_within(folder, hub.folder)), hubs[0] if hubs else None)


def is_local_rules(path: str) -> bool:
    """Whether `path` is an AGENTS.md that speaks for its own folder, which a layer's does not."""
    return posixpath.basename(path) == RULES_FILE and not in_hub_folder(path)


def in_hub_folder(path: str) -> bool:
    return f"/{HUB_FOLDER}/" in f"/{path}"


def component_of(path: str) -> str:
    """The folder whose `_agents/` holds the file `path`, or else the file's own."""
    return f"/{path}".partition(f"/{HUB_FOLDER}/")[0][1:] if in_hub_folder(path) else posixpath.dirname(path)


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def folders_down_to(path: str) -> list[str]:
    """The root, each folder on the way, and `path` itself."""
    parts = path.split("/") if path else []
    return ["/".join(parts[:depth]) for depth in range(len(parts) + 1)]
