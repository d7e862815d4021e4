"""One AGENTS.md, as agents should get it."""

import posixpath
from dataclasses import dataclass

from terret.base.errors import TerretError
from terret.hub.bridges import BRIDGE_FILES
from terret.hub.tree import Tree


@dataclass(frozen=True)
class Rules:
    path: str
    """From the repository's root."""
    text: str


def text_holder(tree: Tree, path: str) -> str:
    """The file with the text of the rules at `path`. It is another if a link to CLAUDE.md was checked out as text."""
    try:
        name = tree.read_text(path).strip().removeprefix("./")
    except TerretError:
        return path
    target = posixpath.join(posixpath.dirname(path), name)
    return target if name in BRIDGE_FILES and tree.is_file(target) else path
