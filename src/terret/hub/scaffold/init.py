"""`terret init`: deciding which files a hub or a spoke lacks, and writing those."""

import json
import os
import posixpath
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from terret.base.errors import TerretError
from terret.base.git import find_repository, git, split_paths
from terret.base.state import STATE_FOLDER
from terret.hub import layout as names
from terret.hub.changes import File, apply_changes
from terret.hub.discovery import discover
from terret.hub.layout import Hub, Layout, find_hubs, in_hub_folder, is_hub, is_layer
from terret.hub.manifests import dump_manifest, manifest_text, resolve_manifests
from terret.hub.prose import link, linked_paths, plain, root_link
from terret.hub.rules import text_holder
from terret.hub.scaffold import pages
from terret.hub.scaffold.packages import packages_in
from terret.hub.scaffold.survey import Survey
from terret.hub.shipped import shipped_names, shipped_text
from terret.hub.tree import list_files
from terret.skills.shelf import SKILLS_FOLDER

_NAMELESS = ("", "app", "monorepo", "repo", "root", "server", "source", "workspace")
_WORKFLOW = {
    "skills/harness-doc-writer": "- For a design or a plan, use the `harness-doc-writer` skill.",
    "agents/code-reviewer.md": "- Have `code-reviewer` read a risky change. Give it the diff and the purpose only.",
    "skills/harness-updater": "- After you move folders or change commands, use the `harness-updater` skill.",
}


@dataclass(frozen=True)
class Addition:
    """A line that a person's file lacks."""

    file: str
    line: str


@dataclass
class Outcome:
    hub: Hub
    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    additions: list[Addition] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def init(folder: Path | None, spoke: Path | None = None) -> Outcome:
    """Makes `folder`, by default the current one, a hub. With `spoke`, no `folder` means the hub that is nearest."""
    for given in (folder, spoke):
        if given and not given.is_dir():
            raise TerretError("missing-folder", f"{given} is not a folder.", "Check the path, or make the folder.")
    root = find_repository(folder or spoke or Path.cwd()).root
    paths = list_files(root)
    layout = find_hubs(paths)
    place = _place(root, spoke) if spoke else None
    hub = _hub_for(root, layout, place) if place is not None and not folder else Hub(_place(root, folder or Path.cwd()))
    draft = _Draft(Survey(root, paths), layout, hub)
    if place is None or not is_hub(hub.folder, draft.tree.has):
        draft.add_hub()
    if place is not None:
        draft.add_spoke(place)
    apply_changes(root, {path: File(text.encode()) for path, text in draft.files.items()})
    outcome = draft.outcome
    outcome.additions = list(
        dict.fromkeys(Addition(text_holder(draft.tree, a.file), a.line) for a in outcome.additions)
    )
    outcome.created = sorted(draft.files.keys() - set(outcome.updated))
    asked = b"".join(os.fsencode(f"./{path}\0") for path in outcome.created)
    if ignored := split_paths(git(root, "check-ignore", "-z", "--stdin", stdin=asked, check=False)):
        example = ignored[0].removeprefix("./")
        outcome.warnings.append(f"git ignores {len(ignored)} of the new files. See `git check-ignore -v {example}`.")
    return outcome


def _place(root: Path, folder: Path) -> str:
    real = folder.resolve()
    if find_repository(real).root != root:
        message = f"{folder} is in another repository than its hub."
        raise TerretError("outside-repository", message, "Name two folders of one repository.")
    place = "" if real == root else real.relative_to(root).as_posix()
    if in_hub_folder(f"{place}/"):
        raise TerretError("bad-folder", f"{place} is part of a hub's own files.", "Name a folder with code.")
    if any(f"/{kept}/" in f"/{place}/" for kept in (STATE_FOLDER, SKILLS_FOLDER)):
        raise TerretError("bad-folder", f"{place} holds skills or Terret's own state.", "Name a folder with code.")
    if not place.isprintable():
        raise TerretError("bad-folder", f"The name {place!a} is not plain UTF-8 text.", "Rename the folder.")
    return place


def _hub_for(root: Path, layout: Layout, spoke: str) -> Hub:
    """The hub that the spoke already has, or the inner one of those around it and around the current folder."""
    here = Path.cwd().resolve()
    around = [discover(root, Path(spoke)).hub]
    if here.is_relative_to(root):
        around.append(layout.hub_around(here.relative_to(root).as_posix()))
    if found := [hub for hub in around if hub] or (list(layout.hubs) if len(layout.hubs) == 1 else []):
        return max(found, key=lambda hub: len(names.folders_down_to(hub.folder)))
    choices = ", ".join(hub.folder for hub in layout.hubs[:10]) or "none yet"
    message = f"No hub is around {spoke or 'the root'}. The repository's hubs: {choices}."
    raise TerretError("no-hub", message, "Name the hub's folder: `terret init HUB --spoke DIR`.")


class _Draft:
    """The files to write. Nothing that exists is among them, but for one entry in a promoted layer's manifest."""

    def __init__(self, survey: Survey, layout: Layout, hub: Hub) -> None:
        self.survey, self.tree, self.layout, self.hub = survey, survey.tree, layout, hub
        self.files: dict[str, str] = {}
        self.outcome = Outcome(hub)
        declared = next((package.name for package in packages_in(survey, hub.folder)[:1]), "")
        declared = re.sub(r"/v\d+$", "", declared).rpartition("/")[2][:80]
        self.title = declared if declared not in _NAMELESS else (self.tree.root / hub.folder).name

    def add_hub(self) -> None:
        hub = self.hub
        layer = hub.own_layer if is_layer(hub.own_layer, self.tree.has) else self.layout.layer_of(hub)
        if layer is None:
            self._add_layer(layer := hub.own_layer)
        base = path if self._has(path := f"{layer}/{names.RULES_FILE}") else None
        if not self.tree.has(hub.rules):
            self.files[hub.rules] = pages.rules_page(self.survey, self.layout, hub, self.title, base)
        elif hub.file(names.STRUCTURE_FILE) not in self._linked_from(hub.rules):
            self.outcome.additions.append(Addition(hub.rules, pages.hub_line(hub, base)))
        self._route_spokes()
        is_new = not any(self.tree.has(hub.file(name)) for name in (names.STRUCTURE_FILE, names.DEPENDENCIES_FILE))
        if is_new or not all(self.tree.has(hub.file(name)) for name in names.MANIFESTS):
            self._add_persona_and_skill(layer, is_new)
        for folder in (hub.file(names.DESIGNS_FOLDER), hub.file(names.PLANS_FOLDER)):
            if not self.tree.has(folder):
                self.files[f"{folder}/.gitkeep"] = ""
        if not self.tree.has(path := hub.file(names.DEPENDENCIES_FILE)):
            self.files[path] = pages.dependencies_page(self.survey, hub)
        if not self.tree.has(path := hub.file(names.STRUCTURE_FILE)):
            self.files[path] = pages.structure_page(self.survey, hub)

    def add_spoke(self, folder: str) -> None:
        hub, rules = self.hub, posixpath.join(folder, names.RULES_FILE)
        if names.is_within(hub.folder, folder) or is_hub(folder, self.tree.has):
            message = f"{folder or 'The root'} cannot be a spoke, as it is a hub or holds its own hub."
            raise TerretError("bad-folder", message, "Name a folder inside the hub's, or beside it.")
        if not self._has(hub.rules):
            message = f"There is no {hub.rules} for the spoke to link to."
            raise TerretError("no-hub", message, f"Run `terret init {hub.folder or '.'}` in the repository's root.")
        if not self.tree.has(rules):
            self.files[rules] = pages.spoke_page(self.survey, folder, hub, self.title)
        elif hub.rules not in self._linked_from(rules):
            self.outcome.additions.append(Addition(rules, pages.spoke_line(folder, hub, self.title)))
        if not names.is_within(folder, hub.folder) and rules not in self._linked_from(hub.rules):
            self.outcome.additions.append(
                Addition(hub.rules, f"Also part of this hub: {link(hub.rules, folder, rules)}.")
            )

    def _route_spokes(self) -> None:
        """The rules files that the new hub takes in."""
        hubs = Layout(tuple(sorted({*self.layout.hubs, self.hub}, key=lambda hub: hub.folder)), ())
        for path in self.survey.below(self.hub.folder):
            if hubs.is_spoke(path) and hubs.hub_around(path) == self.hub:
                linked = self._linked_from(path)
                if self.hub.rules not in linked and not names.hub_of_spoke(path, linked, self.tree.is_file):
                    line = pages.spoke_line(posixpath.dirname(path), self.hub, self.title)
                    self.outcome.additions.append(Addition(path, line))

    def _add_layer(self, layer: str) -> None:
        for name in shipped_names("layer"):
            self._add(f"{layer}/{name}", Template(shipped_text(f"layer/{name}")).substitute(layer=root_link(layer)))
        skills = [f"{layer}/{posixpath.dirname(name)}" for name in shipped_names("layer") if name.endswith("/SKILL.md")]
        self._add(f"{layer}/{names.PERSONAS_MANIFEST}", manifest_text([], [f"{layer}/{names.PERSONAS_FOLDER}"]))
        self._add(f"{layer}/{names.SKILLS_MANIFEST}", manifest_text([], skills))

    def _add_persona_and_skill(self, layer: str, is_new: bool) -> None:
        """In a hub that already has a manifest, what that lists is the owners' choice."""
        hub, stem = self.hub, self._stem()
        where = f" (in {hub.folder})" * bool(hub.folder)
        values = {
            "persona": f"{stem}-agent",
            "skill": f"{stem}-context",
            "persona_description": _quoted(f"Writes code, designs and plans for {self.title}{where}, by its rules."),
            "skill_description": _quoted(
                f"Where the code, dependencies and past designs of {self.title}{where} are. "
                "Use before you change a part of it that you have not read."
            ),
            "title": plain(self.title),
            "rules": root_link(hub.rules),
            "agents": root_link(hub.agents),
            "workflow": "\n".join(line for part, line in _WORKFLOW.items() if self._has(f"{layer}/{part}")),
        }
        personas, skill = hub.file(names.PERSONAS_FOLDER), hub.file(f"{names.SKILLS_FOLDER}/{stem}-context")
        for manifest, entry, file, template in (
            (names.PERSONAS_MANIFEST, personas, f"{personas}/{stem}-agent.md", "persona.md"),
            (names.SKILLS_MANIFEST, skill, f"{skill}/SKILL.md", "SKILL.md"),
        ):
            if is_new or not self.tree.has(hub.file(manifest)):
                self._add(file, Template(shipped_text(f"hub/{template}")).substitute(values).rstrip() + "\n")
                self._register(hub.file(manifest), f"{layer}/{manifest}", entry)

    def _register(self, manifest: str, inherited: str, entry: str) -> None:
        inherits = [inherited] if inherited != manifest and self._has(inherited) else []
        if not self.tree.has(manifest):
            self.files[manifest] = manifest_text(inherits, [entry])
            return
        known = resolve_manifests(self.tree.root, manifest)
        document = self.survey.data(manifest)
        wanted = {"inherits": [path for path in inherits if all(path != m.path for m in known.manifests)]}
        wanted["entries"] = [] if f'"{entry}"' in self.survey.text(manifest) else [entry]
        # `hub promote` wrote this one, and an entry can be added without changing another byte.
        is_ours = inherited == manifest and dump_manifest(document) == self.survey.text(manifest)
        if wanted["entries"] and is_ours and not known.problems and not (self.tree.root / manifest).is_symlink():
            self.files[manifest] = dump_manifest(
                {**document, "entries": [*document.get("entries", []), {"path": entry}]}
            )
            self.outcome.updated.append(manifest)
            return
        for key, paths in wanted.items():
            self.outcome.additions += [Addition(manifest, f'"{key}": [{json.dumps({"path": p})}]') for p in paths]

    def _stem(self) -> str:
        """Vendors keep all skills in one folder, so a name that another hub has is lengthened to the path."""
        others = [hub for hub in self.layout.hubs if hub != self.hub]
        candidates = [_slug(self.title), _slug(self.hub.folder), *(f"{_slug(self.title)}-{n}" for n in range(2, 1000))]
        return next(
            stem
            for stem in candidates
            if not any(self.tree.has(hub.file(f"{names.SKILLS_FOLDER}/{stem}-context")) for hub in others)
        )

    def _add(self, path: str, text: str) -> None:
        if not self.tree.has(path):
            self.files[path] = text

    def _has(self, path: str) -> bool:
        return self.tree.has(path) or any(names.is_within(planned, path) for planned in self.files)

    def _linked_from(self, path: str) -> list[str]:
        return linked_paths(path, self.files.get(path) or self.survey.text(text_holder(self.tree, path)))


def _quoted(text: str) -> str:
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters))[-50:].strip("-") or "project"
