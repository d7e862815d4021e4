"""Judging a skill's activation conditions."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from terret.skills.records import Activation
from terret.skills.vendor_folders import Tree


@dataclass(frozen=True)
class Occasion:
    """A run about to start. What is None is not judged."""

    tree: Tree | None
    runtime: str | None = None
    folder: Path | None = None
    """Relative to the root."""
    task: str | None = None

    def unmet(self, activation: Activation) -> str | None:
        """The first condition that does not hold, as the end of "It is active only when"."""
        if activation.folders and self.folder is not None:
            places = [str(place) for place in (self.folder, *self.folder.parents) if place.name]
            if not _any_match([*places, *(f"{place}/" for place in places)], activation.folders):
                return f"the run starts in {' or '.join(activation.folders)}"
        if activation.words and self.task is not None and not any(_says(self.task, w) for w in activation.words):
            return f"the task says {' or '.join(map(repr, activation.words))}"
        if activation.files and self.tree and not _any_match(self._paths, activation.files):
            return f"a file matches {' or '.join(activation.files)}"
        return None

    @cached_property
    def _paths(self) -> list[str]:
        return [prefix + name for prefix, names in self.tree.walk() for name in names] if self.tree else []


def _any_match(paths: list[str], globs: tuple[str, ...]) -> bool:
    """`*` also crosses folders, and `**/` may stand for no folder."""
    forms = {form for glob in globs for form in (glob, glob.replace("**/", ""))}
    return any(fnmatchcase(path, form) for form in forms for path in paths)


def _says(task: str, phrase: str) -> bool:
    # Only ASCII letters continue a word, so that text written without spaces matches too.
    words = r"\s+".join(map(re.escape, phrase.casefold().split()))
    return bool(re.search(rf"(?<![a-z0-9]){words}(?![a-z0-9])", task.casefold()))
