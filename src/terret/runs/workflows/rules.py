"""Keeping a writer's changes to rules and skills out of a reader's copy, where its runtime would obey them."""

from collections.abc import Collection
from pathlib import Path

from terret.backends.patch import HEADER, header_path, read_changes
from terret.runs.briefing import harness_files

_RULES = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.local.md")


def changed_rules(patch: Path) -> list[str]:
    changed = [change.path for change in read_changes(patch)]
    found = harness_files([path for path in changed if Path(path).name in _RULES], changed)
    return [path for path in dict.fromkeys(found) if not path.endswith(".harness")]


def split_patch(patch: Path, paths: Collection[str], theirs: Path, others: Path) -> None:
    """Writes the changes of `paths` to `theirs`, with any that depend on them, and the rest to `others`."""
    folders = {str(folder) for path in paths for folder in Path(path).parents}
    with open(patch, "rb") as source, open(theirs, "wb") as taken, open(others, "wb") as left:
        for line in source:
            if line.startswith(HEADER):
                path = Path(header_path(line))
                # A file may have become a folder, or the reverse.
                tied = str(path) in folders or any(str(place) in paths for place in (path, *path.parents))
                target = taken if tied else left
            target.write(line)
