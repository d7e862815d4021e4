"""What every collector returns. It holds no time and no absolute path, so the same inputs give the same bytes."""

from dataclasses import dataclass, field, replace
from typing import Any

from terret.base.terminal import strip_escapes
from terret.context.redaction import redact

_LONGEST_LINE = 400
_LONGEST_READ = 20_000


@dataclass(frozen=True)
class Item:
    summary: str
    """One line, which stands for the item in a bundle's text."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The same facts for programs."""
    lines: tuple[str, ...] = ()
    """Shown as they are, below the summary. The budget may cut their end."""
    path: str | None = None
    reason: str | None = None
    """Why `path` matters. Only an item with a reason adds its path to the bundle's files."""
    cut: int = 0
    """The number of lines dropped from the end."""

    def shortened(self, count: int) -> "Item":
        return replace(self, lines=self.lines[:count], cut=self.cut + max(0, len(self.lines) - count))

    def cleaned(self) -> "Item":
        """Without secrets, control characters and endless lines."""
        return replace(
            self,
            summary=" ".join(clean(self.summary).split()),
            fields=_cleaned(self.fields),
            lines=tuple(clean("\n".join(self.lines)).split("\n")) if self.lines else (),
            reason=self.reason and clean(self.reason),
        )

    def as_json(self) -> dict[str, Any]:
        path = {"path": self.path} if self.path else {}
        text = {"text": "\n".join(self.lines), "linesCut": self.cut} if self.lines or self.cut else {}
        return {"summary": self.summary, **path, **self.fields, **text}


@dataclass(frozen=True)
class Section:
    collector: str
    title: str
    items: list[Item]
    """Most useful first."""
    beyond_limit: int = 0
    """How many more there are than the context's limits allow."""


def clean(text: str) -> str:
    plain = "\n".join(line[:_LONGEST_READ] for line in text.split("\n"))
    plain = strip_escapes(plain).encode(errors="replace").decode().replace("\ufffe", "").replace("\uffff", "")
    lines = redact(plain).split("\n")
    return "\n".join(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in lines)


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    return clean(value) if isinstance(value, str) else value
