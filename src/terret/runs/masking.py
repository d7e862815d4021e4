"""Finding what a vendor's agent would load unasked and a run keeps from it: hooks, MCP servers and sync's copies."""

import contextlib
import itertools
import os
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from terret.base import approvals
from terret.base.digests import digest_bytes
from terret.base.errors import TerretError
from terret.base.text import read_text
from terret.hub.sync.generated import is_only_syncs
from terret.runs.copy_view import CopyView, Found
from terret.runtimes.entry import Entry

APPROVAL = "agent-setting"
_FRONT_MATTER = re.compile(r"\s*---.*?\n(.*?)(\n---|\Z)", re.DOTALL)
_STARTS_PROGRAMS = re.compile(
    r"""(^|[{,?])[ \t]*([&!]\S*[ \t]+){0,2}["']?(hooks|mcp[-_]?[Ss]ervers)["']?\s*(:|$)"""
    # Keys that YAML lets one spell in another way: with escapes, as an alias, or after a question mark.
    r"""|\\[xuU]\w+"\s*:|(^|[{,])[ \t]*(\*[^\s*]+[ \t]*:|\?\s)""",
    re.MULTILINE,
)
_TOML_STARTS_PROGRAMS = re.compile(r"""(hooks|mcp_servers|notify|\\[xuU]\w+)["']?[ \t]*[.=\]]""")


def setting_digest(text: str) -> str:
    return digest_bytes(text.encode())


def unapproved_files(entry: Entry, files: Path, root: Path, folder: Path, mounted: Sequence[str]) -> dict[str, str]:
    """What to take out of the copy `files`, each with the file whose approval it needs.

    The copy will appear at `root`, with the agent in `folder`. Of a file that the copy only links to, the link goes.
    """
    view = CopyView(files, root, mounted)
    settings = {f for place in (folder, *folder.parents) for g in entry.settings_files for f in view.glob(place, g)}
    if not settings and not entry.prompt_files:
        return {}
    approved = approvals.approved(APPROVAL)
    unapproved = {}
    for found in {*settings, *_prompt_files(entry, view)}:
        if found.opaque or _needs_approval(view.source(found), found in settings, approved):
            path = view.in_copy(found.path) or found.link
            assert path is not None
            unapproved[path] = path if found.opaque else str(found.path.relative_to(root))
    return dict(sorted(unapproved.items()))


def _needs_approval(file: Path, is_setting: bool, approved: Container[str]) -> bool:
    try:
        text = read_text(file)
    except TerretError:
        return True
    front_matter = _FRONT_MATTER.match(text)
    active = is_setting or bool(front_matter and _STARTS_PROGRAMS.search(front_matter[1]))
    active |= file.suffix == ".toml" and bool(_TOML_STARTS_PROGRAMS.search(text))
    return active and setting_digest(text) not in approved


def superseded_files(entry: Entry, files: Path, root: Path, folder: Path) -> list[str]:
    """The files of the copy that hold only what sync wrote for use outside a run, which has its own rules and tools."""
    view, superseded = CopyView(files, root), set()
    for place, name in itertools.product((folder, *folder.parents), entry.synced_files):
        for path in filter(None, (view.in_copy(found.path) for found in view.glob(place, name))):
            with contextlib.suppress(TerretError):
                if is_only_syncs(Path(name).name, read_text(files / path)):
                    superseded.add(path)
    return sorted(superseded)


def add_needed_files(entry: Entry, files: Path, folder: Path) -> None:
    for place in (folder, *folder.parents):
        for name, text in entry.needed_files.items():
            parent = Path(os.path.realpath((files / place / name).parent))
            if parent.is_relative_to(files) and parent.is_dir() and not os.path.lexists(parent / Path(name).name):
                (parent / Path(name).name).write_text(text)


def _prompt_files(entry: Entry, view: CopyView) -> Iterator[Found]:
    tops = {pattern.partition("/")[0] for pattern in entry.prompt_files}
    for parent, folders, others in os.walk(view.files) if tops else ():
        if not tops.isdisjoint([*folders, *others]):
            for pattern in entry.prompt_files:
                yield from view.glob(Path(parent).relative_to(view.files), pattern)
