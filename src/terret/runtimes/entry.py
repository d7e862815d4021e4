"""What Terret must know about an agent to run it. A vendor is one such entry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from terret.gateway.apis import Api

Claim = Literal["persona", "toolFilter", "mcp", "resume"]
ALL_CLAIMS: tuple[Claim, ...] = ("persona", "toolFilter", "mcp", "resume")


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
    installed: Path = Path()
    """Its `node_modules`, or its virtual environment."""
    node: Path | None = None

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
    """What to write into its home, by relative path. A text that starts with `#!` becomes executable."""
    servers: list[dict[str, object]] = field(default_factory=list)
    """The `mcpServers` of its session."""
    preamble: str = ""
    """Goes before the prompt unless the conversation has it, for an agent that takes instructions in no other way."""
    notices: str | None = None
    """A regular expression for the whole chunks of a message that the agent writes itself, and no model."""


@dataclass(frozen=True)
class NodePackage:
    """An npm package, pinned with all its dependencies by `locks/ENTRY.json`."""

    name: str
    version: str
    script: str = ""
    """What Node.js runs, from the package's folder."""
    min_node: int = 18
    executables: tuple[str, ...] = ()
    """In place of a script: the first of these under `node_modules`. `{os}` and `{arch}` are as Node.js names them."""
    companions: Mapping[str, str] = field(default_factory=dict)
    """The versions of further packages to install beside it."""
    unpack: Callable[[Path], None] = lambda _node_modules: None
    """Does once, after npm, what the program would otherwise do in each fresh home. It runs none of the package."""


@dataclass(frozen=True)
class PythonPackage:
    """A Python package in its own virtual environment, pinned with hashes by `locks/ENTRY.txt`.

    `Setup.arguments` tell its Python what to run.
    """

    name: str
    version: str
    extras: tuple[str, ...]
    pythons: tuple[str, ...]
    """The versions that it runs on, such as `3.12`, oldest first."""


Package = NodePackage | PythonPackage


@dataclass(frozen=True)
class Ask:
    """What a run needs its agent to honour."""

    tools: tuple[str, ...] | None = None
    servers: bool = False
    persona: bool = False
    resume: bool = False
    model: str = ""


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    title: str
    owner: str
    contract: str = "acp/1"
    apis: tuple[Api, ...]
    """The model APIs that it speaks. A scripted model is served in the first."""
    package: Package | None = None
    """None for the runtime that ships with Terret."""
    setup: Callable[[Wiring], Setup]
    conversation: tuple[str, ...]
    """Patterns of the files and folders of its home that hold the conversation."""
    resumes_on_any_model: bool = True
    claims: tuple[Claim, ...] = ALL_CLAIMS
    """What its setup honours. Nothing outside the agent enforces these."""
    tools_problem: Callable[[tuple[str, ...]], str | None] = lambda _tools: None
    """For an agent that takes only some tool lists: why not this one, as the rest of a sentence about the agent."""
    swapped_models: Mapping[str, str] = field(default_factory=dict)
    """The models that it cannot be made to use, each with the one that it asks for instead."""
    reads_rules: Callable[[Path, Sequence[Path]], bool] = lambda _file, _places: False
    """Whether it loads an AGENTS.md by itself, given the working folder and then each folder above it."""
    skills_folders: tuple[str, ...] = ()
    """Where it finds skills by itself: in the working folder, and above it unless the path starts with `./`."""
    skills_are_a_tool: bool = False
    """Whether it offers those through a tool, which a tool list takes away."""
    settings_files: tuple[str, ...] = ()
    """Patterns of the files that it loads unasked, from the working folder or above, and that can start programs."""
    synced_files: tuple[str, ...] = ()
    """The files, in the working folder or above, in which `terret sync` gives it what a run gives in its own way."""
    needed_files: Mapping[str, str] = field(default_factory=dict)
    """What it writes into folders of its own in the repository, and cannot start without where those are read-only."""
    prompt_files: tuple[str, ...] = ()
    """Patterns of the skills and personas that it loads from any folder, whose front matter can start programs."""

    def own_skills_folders(self, tools: tuple[str, ...] | None) -> tuple[str, ...]:
        return () if self.skills_are_a_tool and tools is not None else self.skills_folders

    def cannot_honour(self, ask: Ask) -> str | None:
        """A sentence that says what it would silently drop, if anything."""
        needs: list[tuple[Claim, bool, str]] = [
            ("persona", ask.persona, "take a persona"),
            ("toolFilter", ask.tools is not None, "be limited to a list of tools"),
            ("mcp", ask.servers, "use MCP servers"),
            ("resume", ask.resume, "resume a conversation"),
        ]
        for claim, asked, action in needs:
            if asked and claim not in self.claims:
                return f"{self.title} cannot {action}."
        if ask.model in self.swapped_models:
            return f"{self.title} cannot use {ask.model}: it asks for {self.swapped_models[ask.model]} instead."
        problem = None if ask.tools is None else self.tools_problem(ask.tools)
        return problem and f"{self.title} {problem}."
