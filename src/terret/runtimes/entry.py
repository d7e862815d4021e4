"""What Terret must know about an agent to run it. A vendor is one such entry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from terret.gateway.models import Api


@dataclass(frozen=True)
class ToolServer:
    """An MCP server as the agent reaches it: streamable HTTP on the gateway's port, with the run's token as bearer."""

    name: str
    url: str


@dataclass(frozen=True)
class Wiring:
    """What a run gives its agent. Paths are as the agent sees them."""

    gateway_url: str
    token: str
    api: Api
    model: str
    tools: tuple[str, ...] | None
    """The standard tools that the role may use. None means all."""
    instructions: str = ""
    servers: tuple[ToolServer, ...] = ()
    home: Path = Path()
    cwd: Path = Path()
    command: tuple[str, ...] = ()
    """What starts the runtime."""

    @property
    def acp_servers(self) -> list[dict[str, object]]:
        headers = [{"name": "Authorization", "value": f"Bearer {self.token}"}]
        return [{"type": "http", "name": s.name, "url": s.url, "headers": headers} for s in self.servers]


@dataclass(frozen=True)
class Setup:
    """How one agent is told about its wiring."""

    env: Mapping[str, str]
    session_meta: Mapping[str, object] = field(default_factory=dict)
    mode: str | None = None
    """The ACP session mode to select."""
    arguments: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """What to write into its home, by relative path."""
    servers: list[dict[str, object]] = field(default_factory=list)
    """The `mcpServers` of its session."""
    preamble: str = ""
    """Goes before a conversation's first prompt, for an agent that takes instructions in no other way."""


@dataclass(frozen=True)
class NodePackage:
    """An npm package, pinned with all its dependencies by `locks/ENTRY.json`."""

    name: str
    version: str
    script: str
    """From the package's folder."""
    min_node: int


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    title: str
    owner: str
    contract: str = "acp/1"
    apis: tuple[Api, ...]
    """The model APIs that it speaks. A scripted model is served in the first."""
    package: NodePackage | None = None
    """None for the runtime that ships with Terret."""
    setup: Callable[[Wiring], Setup]
    conversation: str
    """The folder of its home that holds the conversation."""
    reads_rules: Callable[[Path, Sequence[Path]], bool] = lambda _file, _places: False
    """Whether it loads an AGENTS.md by itself, given the working folder and then each folder above it."""
    skills_folder: str | None = None
    """Where it finds skills by itself."""
    settings_files: tuple[str, ...] = ()
    """Patterns of the files that it loads unasked, from the working folder or above, and that can start programs."""
    synced_files: tuple[str, ...] = ()
    """The files, in the working folder or above, in which `terret sync` gives it what a run gives in its own way."""
    prompt_files: tuple[str, ...] = ()
    """Patterns of the skills and personas that it loads from any folder, whose front matter can start programs."""
