"""The chain of AGENTS.md files that applies to a folder."""

from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.hub.layout import RULES_FILE


@dataclass(frozen=True)
class Rules:
    path: str
    """From the repository's root."""
    text: str


def rules_chain(root: Path, folder: Path) -> list[Rules]:
    """The rules for `folder`, which is relative to `root`, from the outermost to the nearest."""
    chain = []
    for place in [*reversed(folder.parents), folder]:
        name = (place / RULES_FILE).as_posix()
        if not (root / name).is_file():
            continue
        if not (root / name).resolve().is_relative_to(root.resolve()):
            raise TerretError("bad-rules", f"{name} links out of the repository.", "Replace the link with the file.")
        chain.append(Rules(name, read_text(root / name)))
    return chain
