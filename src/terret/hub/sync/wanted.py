"""What the vendors should find, before anything on disk is looked at."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terret.base.digests import digest_json
from terret.base.findings import Finding
from terret.hub.sync.record import VENDORS, Key, Owned
from terret.skills.folder import SkillFolder, digest_content

MARK = "Written by `terret sync` from"
"""In every whole file that sync writes. A file without it is never replaced or deleted, whatever the record says."""
LINK_TARGET = "AGENTS.md"
HOOK_COMMAND = "terret hook inbox"
COPILOT_FRONT_MATTER = "---\napplyTo: '**'\n---\n"
"""Makes a file of instructions apply to every path."""
BUILT_IN = "terret"
"""The source of what comes from Terret itself, not from a file of the repository."""


@dataclass(frozen=True)
class Item:
    owned: Owned
    content: Any
    """Text, a SkillFolder, or the value of an entry."""
    held: bool = False
    """The lock asks for it, but this machine has not approved it. It stays if it is there, and is never written."""


def file_item(path: str, text: str, source: str) -> Item:
    return Item(Owned(path, (), "file", digest_content(text.encode()), source), text)


def link_item(path: str, source: str) -> Item:
    return Item(Owned(path, (), "link", digest_content(LINK_TARGET.encode()), source), LINK_TARGET)


def skill_item(path: str, skill: SkillFolder, source: str) -> Item:
    return Item(Owned(path, (), "skill", skill.digest, source), skill)


def entry_item(path: str, key: Key, value: object, source: str, *, held: bool = False) -> Item:
    """The value at `key` in a JSON or TOML file, or a marked block of a Markdown file."""
    return Item(Owned(path, key, "entry", digest_value(value), source), value, held)


def member_item(path: str, key: Key, value: object, source: str) -> Item:
    """One item of the list at `key` in a JSON file."""
    return Item(Owned(path, key, "member", digest_value(value), source), value)


def digest_value(value: object) -> str:
    try:
        return digest_json(value)
    except TypeError:  # a date in TOML
        return ""


def mark(source: str) -> str:
    return f"{MARK} {source.encode('unicode_escape').decode()}. Edit that, not this."


def opencode_settings(root: Path, folder: str) -> str:
    commented = posixpath.join(folder, "opencode.jsonc")
    return commented if os.path.lexists(root / commented) else commented.removesuffix("c")


def titles(vendors: Iterable[str]) -> str:
    *others, last = (VENDORS[vendor] for vendor in vendors)
    return f"{', '.join(others)} and {last}" if others else last


@dataclass
class Wanted:
    vendors: tuple[str, ...]
    items: list[Item] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    originals: set[str] = field(default_factory=set)
    """Skill folders that the lock or a manifest names. They are not sync's, even where a copy once stood."""

    def among(self, *vendors: str) -> list[str]:
        """Those of `vendors` that the repository is synced for."""
        return [vendor for vendor in vendors if vendor in self.vendors]

    def warn(self, rule: str, file: str, message: str, line: int = 1) -> None:
        self.findings.append(Finding(rule, "warning", file, line, message))
