"""What a source file defines and imports."""

import json
from dataclasses import dataclass
from typing import NamedTuple


class Symbol(NamedTuple):
    name: str
    parent: str
    """The class or type that it belongs to, if any."""
    kind: str
    line: int
    end: int

    @property
    def full_name(self) -> str:
        return f"{self.parent}.{self.name}" if self.parent else self.name


@dataclass(frozen=True)
class Outline:
    symbols: tuple[Symbol, ...] = ()
    """In the order of the file, so a class comes before its methods."""
    imports: tuple[str, ...] = ()
    """As the language spells them."""
    broken: bool = False
    """Whether some of the file did not parse, and was skipped."""

    def symbol_at(self, line: int) -> Symbol | None:
        """The innermost."""
        return next((symbol for symbol in reversed(self.symbols) if symbol.line <= line <= symbol.end), None)

    def dump(self) -> str:
        return json.dumps([self.symbols, self.imports, self.broken], separators=(",", ":"))

    @classmethod
    def load(cls, text: str) -> "Outline":
        """Raises ValueError or TypeError if `text` is not from `dump`."""
        rows, imports, broken = json.loads(text)
        symbols = (Symbol(str(name), str(parent), str(kind), int(a), int(b)) for name, parent, kind, a, b in rows)
        return cls(tuple(symbols), tuple(map(str, imports)), bool(broken))
