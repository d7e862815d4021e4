"""The record of what sync wrote. It is committed, so it may only ever name places where sync could have written."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from terret.base.errors import TerretError
from terret.base.files import crosses_link
from terret.base.records import read_record, write_record

RECORD_FILE = "_agents/sync.json"
_VERSION = 1

VENDORS = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "copilot": "Copilot",
    "opencode": "OpenCode",
    "pi": "Pi",
}

Kind = Literal["file", "link", "skill", "entry", "member"]
"""A whole file, a symbolic link, a skill's folder, the value at a key of a person's file, or one item of its list."""
Key = tuple[str, ...]

# The kind, the end of the path, and the key, in which None stands for any name.
_PLACES: tuple[tuple[Kind, str, tuple[str | None, ...]], ...] = (
    ("link", r"CLAUDE\.md", ()),
    ("skill", r"\.(agents|claude)/skills/[^/]+", ()),
    ("file", r"\.(claude|gemini|github|opencode)/agents/[^/]+\.md|\.codex/agents/[^/]+\.toml", ()),
    ("file", r"\.claude/rules/terret(-jobs)?\.md|\.github/instructions/terret(-jobs)?\.instructions\.md", ()),
    ("file", r"\.(gemini|opencode)/terret-jobs\.md|(\.opencode/plugins|\.pi/extensions)/terret-jobs\.js", ()),
    ("entry", r"\.pi/APPEND_SYSTEM\.md", ("jobs",)),
    ("entry", r"CLAUDE\.md|GEMINI\.md|\.pi/APPEND_SYSTEM\.md", ("rules",)),
    ("entry", r"\.mcp\.json|\.gemini/settings\.json|\.pi/mcp\.json", ("mcpServers", None)),
    ("entry", r"\.codex/config\.toml", ("mcp_servers", None)),
    ("entry", r"\.codex/config\.toml", ("developer_instructions",)),
    ("entry", r"opencode\.jsonc?", ("mcp", None)),
    ("member", r"opencode\.jsonc?", ("instructions",)),
    ("member", r"\.codex/hooks\.json", ("hooks", "UserPromptSubmit")),
    ("member", r"\.codex/hooks\.json", ("hooks", "PostToolUse")),
    ("member", r"\.gemini/settings\.json", ("hooks", "BeforeAgent")),
    ("member", r"\.gemini/settings\.json", ("hooks", "AfterTool")),
)
_UNSAFE = re.compile(r"[\x00-\x1f\ud800-\udfff]|(^|/)(|\.|\.\.|\.git|\.terret)(/|$)|[^/]{256}", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Owned:
    path: str
    """From the repository's root."""
    key: Key
    """Empty unless sync owns only a part of the file."""
    kind: Kind
    digest: str
    """Of what sync wrote."""
    source: str
    """The file or folder that this is a projection of, or `terret` for Terret's own tools."""

    @property
    def place(self) -> tuple[object, ...]:
        """Equal for two versions of one thing. An item of a list has no name, so its content is all that tells it."""
        return self.path, self.key, self.kind, self.digest if self.kind == "member" else ""

    @property
    def is_allowed(self) -> bool:
        return not _UNSAFE.search(self.path) and any(
            kind == self.kind
            and re.search(rf"(^|/)({end})\Z", self.path)
            and len(key) == len(self.key)
            and all(part in (None, mine) for part, mine in zip(key, self.key, strict=True))
            for kind, end, key in _PLACES
        )


@dataclass(frozen=True)
class SyncRecord:
    vendors: tuple[str, ...] = tuple(VENDORS)
    owned: tuple[Owned, ...] = ()
    created: frozenset[Key] = frozenset()
    """The files that sync made to hold entries, and the keys that it made in files. They go once they are empty."""


def read_sync_record(root: Path, name: str = RECORD_FILE) -> SyncRecord:
    """It came with the repository, so it is only a claim. Raises TerretError if it cannot be used."""
    if crosses_link(root, name):
        message = f"{name} is a link or lies behind one, and sync writes through no link."
        raise TerretError("linked-path", message, "Replace the link with what it leads to.")
    if not os.path.lexists(root / name):
        return SyncRecord()
    document = read_record(root / name, _VERSION)
    try:
        record = SyncRecord(
            _texts(document["runtimes"]),
            tuple(_owned(item) for item in document["owned"]),
            frozenset(_texts(key) for key in document.get("created", [])),
        )
    except (KeyError, TypeError):
        raise _damaged("is not in the form that sync writes") from None
    if unknown := [name for name in record.vendors if name not in VENDORS]:
        raise _damaged(f"names the unknown runtime {unknown[0][:100]!r}")
    if foreign := [owned for owned in record.owned if not owned.is_allowed]:
        raise _damaged(f"claims {foreign[0].path[:200]!r} in a way that sync never writes it")
    return record


def write_sync_record(root: Path, record: SyncRecord, name: str = RECORD_FILE) -> None:
    owned = [
        {"path": o.path, **({"key": o.key} if o.key else {}), "kind": o.kind, "source": o.source, "digest": o.digest}
        for o in sorted(record.owned)
    ]
    (root / name).parent.mkdir(exist_ok=True)
    write_record(root / name, _VERSION, {"runtimes": record.vendors, "owned": owned, "created": sorted(record.created)})


def _owned(item: Any) -> Owned:
    path, digest, source, _ = _texts([item["path"], item["digest"], item["source"], item["kind"]])
    return Owned(path, _texts(item.get("key", [])), item["kind"], digest, source)


def _texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        raise TypeError
    return tuple(value)


def _damaged(problem: str) -> TerretError:
    advice = "Restore it from git, or delete it and run `terret sync`."
    return TerretError("damaged-store", f"{RECORD_FILE} {problem}.", advice)
