"""What a change is judged by. All of it is read from the base, so the change cannot lower its own bar."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from terret.hub.layout import HUB_FOLDER, REVIEWS_FILE, RULES_FILE, find_hubs, is_within
from terret.hub.shipped import shipped_text
from terret.reviews.diff.change import Versions
from terret.reviews.falsify.trees import Trees
from terret.runs.briefing import harness_files

CONSTITUTION_FILE = "CONSTITUTION.md"
_RULE_FILES = (CONSTITUTION_FILE, RULES_FILE, REVIEWS_FILE, "AGENTS.override.md", "CLAUDE.md", "GEMINI.md")


@dataclass(frozen=True)
class Standards:
    constitutions: dict[str, str]
    """The project's own that apply, by path."""
    altered: list[str]
    """The constitutions, rules, skills and agents' settings that the change touches."""
    former_rules: dict[str, str]
    """The base's text of each file of rules among those."""

    @property
    def checklist(self) -> str:
        return "\n\n".join(self.constitutions.values()) or shipped_text(f"layer/{CONSTITUTION_FILE}")


def read_standards(trees: Trees, versions: Versions, old: str, new: str) -> Standards:
    changed, paths = trees.changed(old, new), trees.paths(old) if old != versions.empty else []
    named = [path for path in paths if posixpath.basename(path) in _RULE_FILES]
    before, after = versions.texts(old, named), versions.texts(new, named)
    # Texts are compared, and not names, since a file of rules may be a link to any other.
    rewritten = {path: text for path, text in before.items() if after.get(path) != text}
    touched = harness_files([path for path in changed if posixpath.basename(path) in _RULE_FILES], changed)
    own = {path: text for path in _constitution_paths(paths, changed) if (text := before.get(path, "").strip())}
    former = {path: text for path, text in rewritten.items() if posixpath.basename(path) != CONSTITUTION_FILE}
    return Standards(own, sorted({*rewritten, *touched}), former)


def _constitution_paths(paths: Sequence[str], changed: Sequence[str]) -> list[str]:
    """The root's, the shared layer's, and that of each hub in which something changed."""
    layout = find_hubs(paths)
    hubs = [hub.agents for hub in layout.hubs if any(is_within(path, hub.folder) for path in changed)]
    return [f"{folder}/{CONSTITUTION_FILE}" for folder in dict.fromkeys([*layout.layers, HUB_FOLDER, *hubs])]
