"""A tab that Playwright does not manage. It keeps its own tabs visible for good, so only this one can be hidden."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from playwright.async_api import Browser, CDPSession, Error


class BareTab:
    """Speaks the DevTools protocol to the tab, through the browser's session."""

    def __init__(self, root: CDPSession, context: dict[str, str], session: dict[str, str]) -> None:
        self._root = root
        self._context = context
        self._session = session
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._listeners: dict[str, Callable[[Any], Any]] = {}
        root.on("Target.receivedMessageFromTarget", self._received)

    def on(self, event: str, f: Callable[[Any], Any]) -> None:
        self._listeners[event] = f

    async def send(self, method: str, params: dict[str, Any] | None = None) -> dict[str, Any]:
        number = next(self._numbers)
        answered = self._answers[number] = asyncio.get_running_loop().create_future()
        message = json.dumps({"id": number, "method": method, "params": params or {}})
        await self._root.send("Target.sendMessageToTarget", {**self._session, "message": message})
        if "error" in (answer := await answered):
            raise Error(answer["error"]["message"])
        return dict(answer["result"])

    async def cover(self) -> None:
        """Opens another tab in front of it."""
        await self._root.send("Target.createTarget", {"url": "about:blank", **self._context})

    async def _received(self, event: dict[str, str]) -> None:
        message = json.loads(event["message"])
        if (answered := self._answers.pop(message.get("id"), None)) and not answered.done():
            answered.set_result(message)
        elif message.get("method") == "Page.javascriptDialogOpening":
            with contextlib.suppress(Error):
                await self.send("Page.handleJavaScriptDialog", {"accept": False})
        elif listener := self._listeners.get(message.get("method")):
            listener(message.get("params"))


@contextlib.asynccontextmanager
async def bare_tab(browser: Browser, width: int, height: int) -> AsyncIterator[BareTab]:
    root = await browser.new_browser_cdp_session()
    context = await root.send("Target.createBrowserContext")
    try:
        await root.send("Browser.setDownloadBehavior", {"behavior": "deny", **context})
        target = await root.send("Target.createTarget", {"url": "about:blank", **context})
        tab = BareTab(root, context, await root.send("Target.attachToTarget", target))
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        await tab.send("Emulation.setDeviceMetricsOverride", size)
        yield tab
    finally:
        with contextlib.suppress(Error):
            await root.send("Target.disposeBrowserContext", context)
            await root.detach()
