"""A tab, its frames and their origins."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from terret.browser import world
from terret.browser.origins import ONLY_WEB, origin_of
from terret.browser.tool import Refusal

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Frame, Page

MAX_FRAMES = 20
_MAX_URL = 500
# In the page's own world, so it is bounded with nothing that a page can replace.
_TITLE = """{
    let title = document.title, start = "";
    if (typeof title === "string") for (let at = 0; at < title.length && at < 200; at++) start += title[at];
    start;
}"""


@dataclass(frozen=True)
class Element:
    """What a ref stands for. The element itself is held in its document's isolated world, and ends with it."""

    frame: "Frame"
    origin: str
    snapshot: str
    index: int
    label: str


@dataclass(eq=False)
class Tab:
    id: int
    window: int
    page: "Page"
    opened_for: str | None = None
    """The origin that answers for the tab while it shows no web page."""
    refs: dict[int, Element] = field(default_factory=dict)
    listening: "Frame | None" = None
    """The frame whose input gate is open."""
    accepts_dialogs: bool = False
    dialogs: int = 0
    """How many it has opened since it was last used."""
    _session: "CDPSession | None" = None
    _attaching: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def origin(self) -> str | None:
        """As the browser has it now. None for a blank page or an error page."""
        return shown_origin(self.page.url)

    @property
    def url(self) -> str:
        return self.page.url[:_MAX_URL]

    def web_origin(self) -> str:
        if origin := self.origin:
            return origin
        raise Refusal("not-web", f"Tab {self.id} shows no web page: {ONLY_WEB}", "Use navigate_tab or open_tab.")

    def frames(self) -> list["Frame"]:
        """The first of those that have a document, the main frame leading."""
        inner = [frame for frame in self.page.frames if frame.parent_frame and frame.url]
        return [self.page.main_frame, *(f for f in inner if not f.url.startswith("chrome-error:"))][:MAX_FRAMES]

    def embedded_origins(self) -> set[str]:
        return {origin for frame in self.page.frames if (origin := shown_origin(frame.url))}

    async def title(self, seconds: float) -> str | None:
        """None if the tab does not answer."""
        from playwright.async_api import Error

        try:
            # The first question to a document's isolated world takes half as long as loading a small page.
            async with asyncio.timeout(seconds):
                answer = await (await self.session()).send("Runtime.evaluate", {"expression": _TITLE})
            return "" if "exceptionDetails" in answer else " ".join(answer["result"]["value"].split())
        except TimeoutError:
            return None
        except Error:  # it may be between two documents, which this way waits for
            title: str | None = await ask_within(seconds, self.page.main_frame, "title")
            return title

    async def session(self) -> "CDPSession":
        async with self._attaching:
            self._session = self._session or await self.page.context.new_cdp_session(self.page)
        return self._session

    async def stop_loading(self, seconds: float) -> None:
        """A page answers nothing while it waits for the next one."""
        from playwright.async_api import Error

        with contextlib.suppress(Error, TimeoutError):
            async with asyncio.timeout(seconds):
                session = await self.page.context.new_cdp_session(self.page)
                await session.send("Page.stopLoading")
                await session.detach()


def shown_origin(url: str) -> str | None:
    return origin_of(url.removeprefix("blob:"))


async def ask_within(seconds: float, frame: "Frame", operation: str, **request: Any) -> Any:
    """None if the frame hangs, refuses or has gone, so that one frame cannot spoil the answer of the rest."""
    from playwright.async_api import Error

    try:
        return await world.ask(frame, operation, seconds=seconds, **request)
    except Error:
        return None
