"""What a browser tool is, what it returns, and what it may ask of the owner."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from terret.base.errors import TerretError

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

    from terret.browser.session import Browser
    from terret.browser.tabs import Tab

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
        self.need = need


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


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[["Browser", Arguments], Awaitable[Result]]
    irreversible: bool = True
    """False for a tool that only looks."""
    seconds: float = 0
    """What it may take beyond the browser's patience. Waiting for the owner does not count."""


@dataclass(frozen=True)
class Addon:
    """Tools of another package, with their hooks. They keep what they must remember in `Browser.state`."""

    tools: Sequence[Tool] = ()
    on_context: Callable[["Browser", "BrowserContext"], Awaitable[None]] | None = None
    """Runs before a new window has a page."""
    describe_tab: Callable[["Browser", "Tab"], Awaitable[dict[str, object]]] | None = None
    """More keys for a tab in `list_tabs`, `read_page` and the result of a navigation."""
    on_close: Callable[["Browser"], Awaitable[None]] | None = None
    """Runs before Chromium ends."""


def schema(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    """Of arguments that are these and no others."""
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


TAB = {"type": "integer", "minimum": 1, "description": "Default: the tab last used."}
