"""The manifests of all hubs: their own faults, and the skills and personas that they do or do not list."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from terret.base.errors import TerretError
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, fault
from terret.hub.layout import MANIFESTS, SKILLS_MANIFEST
from terret.hub.manifests import Manifest, ManifestProblem, resolve_manifests
from terret.hub.personas import persona_files
from terret.skills.folder import SKILL_ENTRY_FILE

_HOLDER = r"(?:.*/)?_agents(?:/_harness)?"
_OWN = re.compile(rf"({_HOLDER})/(?:(skills)/[^/]+/SKILL\.md|(agents)/(?!README\.md|AGENTS\.md|\.)[^/]+\.md)")
_RULE_OF = {
    "inheritance-cycle": "manifest-cycle",
    **dict.fromkeys(("outside-repository", "missing-path", "wrong-kind", "repeated-path"), "manifest-path"),
}


@dataclass
class Registries:
    files: dict[str, list[str]] = field(default_factory=dict)
    """For each manifest, the SKILL.md or persona files of its own entries."""
    skills: set[str] = field(default_factory=set)
    """Folders."""
    personas: set[str] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)

    def unlisted(self, paths: list[str]) -> Iterator[Fault]:
        listed = {path for files in self.files.values() for path in files}
        faulty = {found.finding.file for found in self.faults if found.finding.severity == "error"}
        for path in paths:
            if path not in listed and (match := _OWN.fullmatch(path)):
                manifest = f"{match[1]}/{match[2] or match[3]}.json"
                if manifest not in faulty:
                    message = f"No manifest lists this, so no run gets it. Add {posixpath.dirname(path)} to {manifest}."
                    yield fault("unlisted", path, 1, message)

    def duplicates(self, names: Mapping[str, str]) -> Iterator[Fault]:
        """`names` has the name that each file gives itself."""
        for files in self.files.values():
            first: dict[str, str] = {}
            for path in files:
                if (name := names.get(path)) and first.setdefault(name, path) != path:
                    yield fault(
                        "duplicate-name", path, 1, f"{first[name]} is named `{name}` too, and is hidden by this."
                    )


def read_registries(listing: Listing, paths: list[str]) -> Registries:
    registries = Registries()
    for name in MANIFESTS:
        pattern = re.compile(f"{_HOLDER}/{re.escape(name)}")
        found = [path for path in paths if pattern.fullmatch(path) and listing.tree.has(path)]
        resolution = resolve_manifests(listing.tree.root, *found)
        registries.faults += [_fault(problem) for problem in resolution.problems if not _is_unseen(listing, problem)]
        for manifest in resolution.manifests:
            if name == SKILLS_MANIFEST:
                registries.skills |= {entry.path for entry in manifest.entries}
                registries.files[manifest.path] = [f"{entry.path}/{SKILL_ENTRY_FILE}" for entry in manifest.entries]
            else:
                registries.files[manifest.path] = list(_personas(listing, manifest, registries.faults))
                registries.personas.update(registries.files[manifest.path])
    return registries


def _personas(listing: Listing, manifest: Manifest, faults: list[Fault]) -> Iterator[str]:
    for entry in manifest.entries:
        try:
            yield from persona_files(listing.tree.root, entry.path)
        except TerretError as error:
            faults.append(fault("manifest-path", manifest.path, entry.line, error.message))


def _is_unseen(listing: Listing, problem: ManifestProblem) -> bool:
    return problem.code == "missing-path" and (listing.is_sparse(problem.path) or listing.is_opaque(problem.path))


def _fault(problem: ManifestProblem) -> Fault:
    rule = _RULE_OF.get(problem.code, "manifest-schema")
    return fault(rule, problem.file, problem.line, problem.message, certain=problem.severity == "error")
