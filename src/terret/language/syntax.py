"""The declarations of a `.harness` file as they were written, before any check."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from terret.language.tokens import Token


@dataclass(frozen=True)
class Declaration:
    keyword: Token
    name: Token


@dataclass(frozen=True)
class Skill(Declaration):
    source: Token | None
    description: Token | None


@dataclass(frozen=True)
class Tool(Declaration):
    contract: Token
    description: Token | None


@dataclass(frozen=True)
class Mcp(Declaration):
    transport: Token
    url: Token | None
    """A string, or the word that names a variable."""
    command: Token | None


@dataclass(frozen=True)
class Route:
    keyword: Token
    agent: Token
    outcome: Token
    to: Token | None
    """None for `stop when`."""


@dataclass(frozen=True)
class Workflow(Declaration):
    forms: tuple[Token, ...]
    """The keyword of each form that it has. More or fewer than one is an error."""
    session: Token | None
    program: tuple[Token, Token] | None
    entry: Token | None
    routes: tuple[Route, ...]

    @cached_property
    def distinct_routes(self) -> tuple[Route, ...]:
        """The first of each that is written more than once."""
        first: dict[tuple[str, str, str | None], Route] = {}
        for route in self.routes:
            first.setdefault((route.agent.text, route.outcome.text, route.to.text if route.to else None), route)
        return tuple(first.values())


@dataclass(frozen=True)
class Requirement:
    kind: str
    name: Token


@dataclass(frozen=True)
class Agent(Declaration):
    outcomes: tuple[Token, ...]
    requirements: tuple[Requirement, ...]


@dataclass(frozen=True)
class Harness(Declaration):
    workflow: Token
    agents: tuple[Agent, ...]


@dataclass(frozen=True)
class Runtime(Declaration):
    adapter: Token


@dataclass(frozen=True)
class Deployment(Declaration):
    harness: Token
    runtime: Token


VERBS = {"skill": "use", "tool": "require", "mcp": "connect"}

_D = TypeVar("_D", bound=Declaration)


@dataclass(frozen=True)
class Document:
    declarations: tuple[Declaration, ...]
    unparsed_names: frozenset[str] = frozenset()
    """Names in declarations that have a syntax error. A reference to one is no second error."""

    def all(self, kind: type[_D]) -> list[_D]:
        return [declaration for declaration in self.declarations if isinstance(declaration, kind)]

    def named(self, kind: type[_D]) -> dict[str, _D]:
        """Where a name is declared twice, the first declaration counts."""
        return {declaration.name.text: declaration for declaration in reversed(self.all(kind))}
