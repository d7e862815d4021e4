"""Splitting a `.harness` file into tokens that know their place."""

import re
from dataclasses import dataclass
from typing import Literal, cast

Kind = Literal["word", "string", "number", "symbol", "unclosed", "stray", "end"]

# The format reserves the last row although no rule uses it. Allowing those names would make files that only we compile.
KEYWORDS = frozenset(
    {
        *("language", "skill", "tool", "mcp", "workflow", "harness", "agent", "runtime", "deployment"),
        *("source", "description", "contract", "transport", "stdio", "http", "sse", "url", "env", "command"),
        *("session", "program", "state-machine", "entry", "on", "stop", "when"),
        *("outcomes", "use", "require", "connect", "adapter"),
        *("workspace", "process", "network", "model", "read", "write", "allow", "deny"),
    }
)

_TOKEN = re.compile(
    r"(?P<skipped>[\s\ufeff]+|//[^\n]*|/\*.*?\*/)"
    r"|(?P<word>[A-Za-z_][A-Za-z0-9_-]*)"
    r'|(?P<string>"[^"]*")'
    r"|(?P<number>[0-9]+(?:\.[0-9]+)*)"
    r"|(?P<symbol>->|[{}.])"
    r'|(?P<unclosed>(?:"|/\*).*)'
    r"|(?P<stray>.)",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    text: str
    """As written, so a string keeps its quotes and never equals a keyword."""
    line: int
    column: int
    """Counted in characters, from 1."""

    @property
    def value(self) -> str:
        return self.text[1:-1] if self.kind == "string" else self.text


def tokenize(text: str) -> list[Token]:
    """Never fails: what fits no rule becomes a `stray` or `unclosed` token. An `end` token follows the last one."""
    tokens = []
    line, line_start = 1, 0
    end = (1, 1)
    for match in _TOKEN.finditer(text):
        start = (line, match.start() - line_start + 1)
        if breaks := match[0].count("\n"):
            line += breaks
            line_start = match.start() + match[0].rindex("\n") + 1
        if match.lastgroup != "skipped":
            tokens.append(Token(cast(Kind, match.lastgroup), match[0], *start))
            end = (line, match.end() - line_start + 1)
    return [*tokens, Token("end", "", *end)]
