"""What a lock records about a skill or an MCP server."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from terret.base.digests import digest_json
from terret.base.errors import TerretError

Scope = Literal["project", "global"]
TRUST_LEVELS = ("reviewed", "publisher", "own")
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise TerretError(
            "bad-name",
            f"{name[:100]!r} cannot be a name.",
            "Use up to 64 letters, digits, dots, hyphens and underscores, and start with a letter or a digit.",
        )


@dataclass(frozen=True)
class Source:
    kind: Literal["git", "folder", "file", "typed"]
    location: str = ""
    """A URL, an absolute path, or a path from the repository's root."""
    path: str = ""
    """The skill's folder inside a git repository."""
    ref: str = ""
    """The branch or tag that updates follow. Empty means the default branch."""
    commit: str = ""

    def __str__(self) -> str:
        return (self.location or "the command line") + (f"#{self.path}" if self.path else "")


@dataclass(frozen=True)
class Activation:
    """Each list that is not empty must have a match."""

    folders: tuple[str, ...] = ()
    """Globs for the folder in which the run starts, or one above it."""
    files: tuple[str, ...] = ()
    """Globs for a file that must exist."""
    words: tuple[str, ...] = ()
    """Words or phrases of the task."""


@dataclass(frozen=True, kw_only=True)
class _Record:
    name: str
    source: Source
    owner: str = ""
    version: str = ""
    date: str = ""
    trust_level: str = "reviewed"
    trust_note: str = ""
    """Like the level, a claim by whoever wrote the lock. Only an approval in the Terret home counts as trust."""
    scope: Scope = "project"
    enabled: bool = True
    runtimes: tuple[str, ...] = ()
    """The supported runtimes. Empty means all."""

    def supports(self, runtime: str | None) -> bool:
        return runtime is None or not self.runtimes or runtime in self.runtimes


@dataclass(frozen=True, kw_only=True)
class SkillRecord(_Record):
    files: Mapping[str, str]
    """The digest of each file."""
    edited: bool = False
    """Whether `files` includes trusted local edits, which the source does not have."""
    activation: Activation = Activation()
    dependencies: tuple[str, ...] = ()
    """Names of skills and MCP servers."""

    @property
    def digest(self) -> str:
        return digest_json(dict(self.files))


@dataclass(frozen=True, kw_only=True)
class McpServerRecord(_Record):
    """`${NAME}` in `args`, `url`, `env` and `headers` stands for a variable of the user's environment."""

    transport: Literal["stdio", "http", "sse"]
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    """Each value is exactly `${NAME}`."""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Each value is `${NAME}`, alone or after a scheme, as in `Bearer ${NAME}`."""

    @property
    def definition(self) -> dict[str, object]:
        """The server in the form of a `.mcp.json` entry."""
        if self.transport == "stdio":
            return {"type": "stdio", "command": self.command, "args": list(self.args), "env": dict(self.env)}
        return {"type": self.transport, "url": self.url, "headers": dict(self.headers)}

    @property
    def digest(self) -> str:
        return digest_json([self.name, self.definition])


Record = SkillRecord | McpServerRecord
