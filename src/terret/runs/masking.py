"""Finding what a vendor's agent would load unasked and a run keeps from it: hooks, MCP servers and sync's copies."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from terret.base import approvals
from terret.base.digests import digest_bytes
from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.hub.sync.generated import is_only_syncs
from terret.runtimes.entry import Entry

APPROVAL = "agent-setting"
_FRONT_MATTER = re.compile(r"\s*---.*?\n(.*?)\n---", re.DOTALL)
_STARTS_PROGRAMS = re.compile(
    r"""(^|[{,?])\s*["']?(hooks|mcp[-_]?[Ss]ervers)["']?\s*(:|$)|\\[xuU]\w+"\s*:""", re.MULTILINE
)
_MAX_HOPS = 10


def setting_digest(text: str) -> str:
    return digest_bytes(text.encode())


def unapproved_files(entry: Entry, files: Path, root: Path, folder: Path) -> list[str]:
    """The files of the copy `files` to take out. The copy will appear at `root`, with the agent in `folder`."""
    settings = [p for place in (folder, *folder.parents) for g in entry.settings_files for p in (files / place).glob(g)]
    if not settings and not entry.prompt_files:
        return []
    approved = approvals.approved(APPROVAL)
    unapproved = set()
    for path in {*settings, *_prompt_files(entry, files)}:
        if (relative := _inside(path, files, root)) is None:
            continue
        try:
            text = read_text(files / relative)
        except TerretError:
            unapproved.add(relative)
            continue
        front_matter = _FRONT_MATTER.match(text)
        active = path in settings or (front_matter and _STARTS_PROGRAMS.search(front_matter[1]))
        if active and setting_digest(text) not in approved:
            unapproved.add(relative)
    return sorted(unapproved)


def superseded_files(entry: Entry, files: Path, root: Path, folder: Path) -> list[str]:
    """The files of the copy that hold only what sync wrote for use outside a run, which has its own rules and tools."""
    found = set()
    for path in (files / place / name for place in (folder, *folder.parents) for name in entry.synced_files):
        with contextlib.suppress(TerretError):
            if (relative := _inside(path, files, root)) and is_only_syncs(path.name, read_text(files / relative)):
                found.add(relative)
    return sorted(found)


def add_needed_files(entry: Entry, files: Path, folder: Path) -> None:
    for place in (folder, *folder.parents):
        for name, text in entry.needed_files.items():
            parent = Path(os.path.realpath((files / place / name).parent))
            if parent.is_relative_to(files) and parent.is_dir() and not os.path.lexists(parent / Path(name).name):
                (parent / Path(name).name).write_text(text)


def _prompt_files(entry: Entry, files: Path) -> Iterator[Path]:
    tops = {pattern.partition("/")[0] for pattern in entry.prompt_files}
    for parent, folders, others in os.walk(files):
        if not tops.isdisjoint([*folders, *others]):
            for pattern in entry.prompt_files:
                yield from Path(parent).glob(pattern)


def _inside(path: Path, files: Path, root: Path) -> str | None:
    """The file of the copy that `path` leads to, once links to `root` are read as the agent will read them."""
    for _ in range(_MAX_HOPS):
        path = Path(os.path.realpath(path))
        if path.is_relative_to(files):
            return str(path.relative_to(files)) if path.is_file() else None
        if not path.is_relative_to(root):
            return None
        path = files / path.relative_to(root)
    return None
