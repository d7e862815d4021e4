"""The browser as a tool sees it: its windows and tabs, and the way to the owner."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.browser import world
from terret.browser.chromium import launch, new_context
from terret.browser.origins import is_origin
from terret.browser.tabs import Tab
from terret.browser.tool import Arguments, Need, Owner, Refusal, Result

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium
    from playwright.async_api import BrowserContext, Dialog, Page

MAX_TABS = 16
WIDTH, HEIGHT = 1280, 800
_MAX_EVENTS = 10
_MAX_EVENT_CHARACTERS = 500
_MAX_DIALOGS = 50
_SIGN_OF_LIFE_SECONDS = 15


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
    describe_tab: Callable[["Browser", Tab], Awaitable[dict[str, object]]] | None = None
    """More keys for a tab in `list_tabs`, `read_page` and the result of a navigation."""
    on_close: Callable[["Browser"], Awaitable[None]] | None = None
    """Runs before Chromium ends."""


@dataclass
class Call:
    """The call in progress."""

    tool: str
    deadline: asyncio.Timeout
    describe: Callable[[str, str], None]
    tab: Tab | None = None


class Browser:
    def __init__(
        self,
        owner: Owner,
        proxy_url: str | None,
        folder: Path,
        *,
        task: str,
        patience: float,
        addons: Sequence[Addon],
        chromium: "Chromium | None",
    ) -> None:
        self.owner, self.proxy_url, self.folder, self.task = owner, proxy_url, folder, task
        self.patience = patience
        """The seconds that one call may take. Shorter waits are shares of it."""
        self.tabs: dict[int, Tab] = {}
        """The one last used comes last."""
        self.state: dict[str, Any] = {}
        self.call: Call | None = None
        self.gate_key = secrets.token_hex(16)
        self.ref_numbers = itertools.count(1)
        self._tab_numbers, self._window_numbers = itertools.count(1), itertools.count(1)
        self._addons, self._chromium = addons, chromium
        self._windows: dict[BrowserContext, int] = {}
        self._first_window: BrowserContext | None = None
        self._events: list[str] = []
        self._running = contextlib.AsyncExitStack()
        self._starting = asyncio.Lock()

    async def require(self, need: Need) -> None:
        """Asks the owner, with the call's clock stopped. The page may have moved on by the time that this returns."""
        if need.kind != "script" and not is_origin(need.origin):
            raise Refusal("no-origin", "That has no http(s) origin, so no grant can cover it.", "Leave it alone.")
        with self._clock_stopped():
            await self.owner.require(need)

    async def require_grant(self, origin: str, detail: str = "") -> None:
        """For acting on `origin`. `detail` goes into the ledger."""
        self.record(origin, detail)
        await self.require(Need("act", origin, summary=f"{self.call.tool if self.call else 'act'} on {origin}"))

    def has_grant(self, origin: str | None) -> bool:
        return origin is not None and is_origin(origin) and self.owner.allows(Need("act", origin))

    def record(self, origin: str, detail: str = "") -> None:
        """Says in the ledger what the call is about. Never give it what may be a secret."""
        if self.call:
            self.call.describe(origin, detail)

    def tab(self, id: int | None = None) -> Tab:
        """That tab, or the one last used."""
        if not (tab := self.tabs.pop(id or next(reversed(self.tabs), 0), None)):
            message = f"There is no tab {id}." if id else "No tab is open."
            raise Refusal("no-tab", message, "Use list_tabs or open_tab.")
        self.tabs[tab.id], tab.dialogs = tab, 0
        if self.call:
            self.call.tab = tab
        return tab

    async def describe(self, tab: Tab) -> dict[str, object]:
        title, more = await asyncio.gather(tab.title(self.patience / 6), self._added_keys(tab))
        described: dict[str, object] = {"tab": tab.id, "window": tab.window, "url": tab.url}
        return {**described, "responding": False} if title is None else {**described, "title": title, **more}

    async def _added_keys(self, tab: Tab) -> dict[str, object]:
        added: dict[str, object] = {}
        for addon in self._addons:
            if addon.describe_tab:
                with contextlib.suppress(TimeoutError):
                    added |= await asyncio.wait_for(addon.describe_tab(self, tab), self.patience / 6)
        return added

    async def chromium(self) -> "Chromium":
        """Starts it if it is not running, also after it has died."""
        with self._clock_stopped():
            async with self._starting:
                if not (self._chromium and self._chromium.is_connected()):
                    await self._running.aclose()
                    self._chromium = await self._running.enter_async_context(launch(self.proxy_url))
                return self._chromium

    async def has_died(self) -> bool:
        """Asks Chromium. If it or Playwright's driver is gone or frozen, all its tabs are forgotten."""
        if not self._chromium:
            return False
        with contextlib.suppress(Exception):  # a dead driver raises no narrower class
            async with asyncio.timeout(_SIGN_OF_LIFE_SECONDS):
                await (await self._chromium.new_browser_cdp_session()).detach()
            return False
        self._chromium, self.tabs, self._windows = None, {}, {}
        return True

    async def new_tab(self, window_size: tuple[int, int] | None = None) -> Tab:
        """In the first window, or with a size, in a window of its own."""
        if len(self.tabs) >= MAX_TABS:
            raise Refusal("too-many-tabs", f"{MAX_TABS} tabs are open, which is the limit.", "Close one.")
        chromium = await self.chromium()
        if window_size:
            window = await self._new_window(chromium, *window_size)
        elif self._first_window and self._first_window in self._windows:
            window = self._first_window
        else:
            window = self._first_window = await self._new_window(chromium, WIDTH, HEIGHT)
        return self.tab(self._adopt(await window.new_page()).id)

    async def close_tab(self, tab: Tab) -> None:
        from playwright.async_api import Error

        self.tabs.pop(tab.id, None)
        window = tab.page.context
        is_last = window is not self._first_window and all(other.window != tab.window for other in self.tabs.values())
        with contextlib.suppress(Error, TimeoutError):
            await asyncio.wait_for(window.close() if is_last else tab.page.close(), self.patience / 3)

    def report(self, event: str) -> None:
        """Tells the model with the next result, inside the fence."""
        event = event[:_MAX_EVENT_CHARACTERS]
        if event not in self._events:
            self._events = [*self._events, event][-_MAX_EVENTS:]

    def take_events(self) -> list[str]:
        events, self._events = self._events, []
        return events

    async def close(self) -> None:
        async with self._running:
            for addon in self._addons:
                if addon.on_close:
                    await addon.on_close(self)
            for window in list(self._windows):
                with contextlib.suppress(Exception):  # a dead driver raises no narrower class
                    await asyncio.wait_for(window.close(), self.patience / 3)

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        call, now = self.call, asyncio.get_running_loop().time
        if call is None or call.deadline.expired() or (due := call.deadline.when()) is None:
            yield
            return
        left = due - now()
        call.deadline.reschedule(None)
        try:
            yield
        finally:
            if self.call is call:
                call.deadline.reschedule(now() + left)

    async def _new_window(self, chromium: "Chromium", width: int, height: int) -> "BrowserContext":
        window = await new_context(chromium, self.proxy_url, viewport={"width": width, "height": height})
        self._windows[window] = next(self._window_numbers)
        window.on("close", lambda _: self._forget_window(window))
        window.on("page", self._opened)
        window.on("dialog", self._answer_dialog)
        await window.add_init_script(world.input_gate(self.gate_key))
        for addon in self._addons:
            if addon.on_context:
                await addon.on_context(self, window)
        return window

    def _forget_window(self, window: "BrowserContext") -> None:
        self._windows.pop(window, None)

    def _find(self, page: "Page | None") -> Tab | None:
        return next((tab for tab in self.tabs.values() if tab.page is page), None)

    def _adopt(self, page: "Page") -> Tab:
        if known := self._find(page):
            return known
        tab = Tab(next(self._tab_numbers), self._windows.get(page.context, 0), page)
        self.tabs = {tab.id: tab, **self.tabs}  # a pop-up never becomes the tab last used by itself
        page.on("close", lambda _: self._closed(tab))
        page.on("crash", lambda _: self._give_up(tab, "crashed"))
        page.on(
            "download", lambda file: self.report(f"Tab {tab.id}: a download was refused: {file.suggested_filename}")
        )
        page.on("filechooser", lambda _: self.report(f"Tab {tab.id} asked for a file. Files cannot be uploaded."))
        return tab

    async def _opened(self, page: "Page") -> None:
        from playwright.async_api import Error

        if len(self.tabs) >= MAX_TABS and not self._find(page):
            self.report(f"A pop-up was closed, since {MAX_TABS} tabs are open.")
            with contextlib.suppress(Error):
                await page.close()
        elif not page.is_closed():
            tab = self._adopt(page)
            if opener := self._find(await page.opener()):
                tab.opened_for = opener.origin or opener.opened_for
                self.report(f"Tab {opener.id} opened tab {tab.id}: {tab.url}")

    def _closed(self, tab: Tab) -> None:
        if self.tabs.pop(tab.id, None):
            self.report(f"Tab {tab.id} has closed.")

    async def _give_up(self, tab: Tab, reason: str) -> None:
        self.report(f"Tab {tab.id} {reason}, and was closed.")
        await self.close_tab(tab)

    async def _answer_dialog(self, dialog: "Dialog") -> None:
        from playwright.async_api import Error

        accept = dialog.type == "beforeunload"
        if tab := self._find(dialog.page):
            tab.dialogs += 1
            if tab.dialogs > _MAX_DIALOGS:
                return await self._give_up(tab, "opened dialogs without end")
            # A dialog does not say which frame it is from.
            accept = accept or (tab.accepts_dialogs and all(map(self.has_grant, tab.embedded_origins())))
            answer = "accepted" if accept else "dismissed"
            self.report(f"Tab {tab.id}: {dialog.type} dialog {answer}: {dialog.message}")
        with contextlib.suppress(Error):
            await (dialog.accept(dialog.default_value) if accept else dialog.dismiss())
        return None
