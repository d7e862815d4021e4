"""What a browser tool takes and returns, and what it may ask of the owner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from terret.base.errors import TerretError

Arguments = Mapping[str, Any]
Kind = Literal["act", "enrol", "script", "cookie"]


class Refusal(TerretError):
    """Goes to the model. Whatever a page wrote belongs in `quoted`, which is fenced, and never in `message`."""

    def __init__(self, code: str, message: str, next: str, *, quoted: str = "") -> None:
        super().__init__(code, message, next)
        self.quoted = quoted


@dataclass(frozen=True)
class Need:
    """One thing that the owner can grant."""

    kind: Kind
    origin: str
    """Canonical. It is empty only for a script, which belongs to no site."""
    subject: str = ""
    """A script's digest, or a cookie's name."""
    summary: str = ""
    """One line for the card."""
    detail: str = ""
    """A script's exact source, and the hosts that it fetches."""


class Denied(Refusal):
    def __init__(
        self, need: Need, message: str = "", next: str = "Do not try another way. Tell the user what you needed."
    ) -> None:
        super().__init__("denied", message or f"The owner has not allowed this for {need.origin or 'a script'}.", next)


class Owner(Protocol):
    async def require(self, need: Need) -> None:
        """Returns if `need` is granted. Otherwise it raises one card, waits, and returns or raises `Denied`."""

    def allows(self, need: Need) -> bool:
        """Whether `need` is granted now. It never asks."""


@dataclass(frozen=True)
class Result:
    data: object
    """Text, or anything that JSON can hold."""
    untrusted: bool = True
    """Whether a page had a say in any of it. The guard then fences it."""
    image: bytes | None = None
    """A PNG."""


def schema(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    """Of arguments that are these and no others."""
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


TAB = {"type": "integer", "minimum": 1, "description": "Default: the tab last used."}
