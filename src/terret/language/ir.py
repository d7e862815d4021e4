"""The canonical form of a `.harness` file: no positions, references resolved, and every tuple sorted."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

LANGUAGE_VERSION = "0.3"

STANDARD_TOOLS = MappingProxyType(
    {
        name: f"builtin:{name}@1"
        for name in (
            "workspace.read",
            "workspace.glob",
            "workspace.search",
            "workspace.edit",
            "workspace.write",
            "process.exec",
        )
    }
)
"""The tools that need no declaration, each with the only contract that it may have."""


@dataclass(frozen=True)
class Skill:
    name: str
    source: str | None = None
    """A normalised path from the source root."""
    description: str | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    contract: str
    description: str | None = None


@dataclass(frozen=True)
class McpServer:
    name: str
    transport: str
    """`stdio`, which has a command, or `http` or `sse`, which have a URL or a variable that holds it."""
    url: str | None = None
    url_variable: str | None = None
    command: str | None = None


@dataclass(frozen=True)
class Route:
    """Where a role's outcome leads: to the role `to`, or to the end of the workflow if that is None."""

    role: str
    outcome: str
    to: str | None


@dataclass(frozen=True)
class Program:
    language: str
    path: str


@dataclass(frozen=True)
class Workflow:
    name: str
    form: Literal["session", "state-machine", "program"]
    entry: str | None = None
    """The role that starts. A program has none."""
    routes: tuple[Route, ...] = ()
    """The language allows an outcome with no route, or with several."""
    program: Program | None = None


@dataclass(frozen=True)
class Role:
    name: str
    outcomes: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()


@dataclass(frozen=True)
class Harness:
    name: str
    workflow: Workflow
    roles: tuple[Role, ...]
    skills: tuple[Skill, ...]
    """Those that its roles use."""


@dataclass(frozen=True)
class Deployment:
    name: str
    harness: str
    adapter: str


@dataclass(frozen=True)
class Bundle:
    harnesses: tuple[Harness, ...]
    deployments: tuple[Deployment, ...]
