"""A repository's files, as `init` looks at them. What cannot be read or parsed counts as empty."""

import posixpath
import re
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.json_text import parse_commented_json
from terret.hub.layout import folders_down_to, in_hub_folder
from terret.hub.tree import Tree

_NOT_OURS = re.compile(r"(?:^|/)(?:node_modules|__pycache__|\.?venv|site-packages|[^/]+\.egg-info)/")


class Survey:
    def __init__(self, root: Path, paths: list[str]) -> None:
        self.tree = Tree(root)
        self.paths = [p for p in paths if p.isprintable() and not in_hub_folder(p) and not _NOT_OURS.search(p)]
        self._known = set(self.paths)
        self._below: dict[str, list[str]] = defaultdict(list)
        for path in self.paths:
            for folder in folders_down_to(path)[:-1]:
                self._below[folder].append(path)

    def below(self, folder: str) -> list[str]:
        """The files at any depth."""
        return self._below.get(folder, [])

    def files_in(self, folder: str) -> list[str]:
        return [path for path in self.below(folder) if "/" not in path[len(folder) + 1 :]]

    def folders_in(self, folder: str) -> list[str]:
        ends = ((path, path.find("/", len(folder) + 1)) for path in self.below(folder))
        return sorted({path[:end] for path, end in ends if end > 0})

    def find(self, folder: str, *names: str) -> str | None:
        """The first of `names` that `folder` has."""
        paths = (posixpath.normpath(posixpath.join(folder, name)) for name in names)
        return next((path for path in paths if path in self._known and self.tree.is_file(path)), None)

    def find_above(self, folder: str, *names: str) -> str | None:
        """The nearest of `names`, in `folder` or above it."""
        return next((path for place in reversed(folders_down_to(folder)) if (path := self.find(place, *names))), None)

    def text(self, path: str | None) -> str:
        try:
            return self.tree.read_text(path) if path else ""
        except TerretError:
            return ""

    def data(self, path: str | None) -> dict[str, Any]:
        """A JSON or TOML file."""
        text = self.text(path)
        try:
            return table(parse_commented_json(text, path) if path and path.endswith(".json") else tomllib.loads(text))
        except (TerretError, ValueError, RecursionError):
            return {}


def table(value: object, *keys: str) -> dict[str, Any]:
    """The mapping that `keys` lead to, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""
