"""One load of the page, watched through the DevTools protocol.

Playwright's own `evaluate` counts as a person's gesture, which would lift the very limits that an audit sets.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Protocol

from playwright.async_api import Error

from terret.browser.audit import probes
from terret.browser.audit.report import quotable

PATIENCE_SECONDS = 30
DATA_KINDS = ("fetch", "xhr", "eventsource")
_SETTLE_SECONDS = 10
_QUIET_LOOKS = 5  # counted, so that a busy machine waits longer
_STEP_SECONDS = 0.05
_SKIPS_IN_A_MINUTE = 12
_MAX_REQUESTS = 5000
_MAX_NOTICES = 50
_WORD = re.compile(r"[^\W\d_]{2,}")


class Session(Protocol):
    async def send(self, method: str, params: dict[str, Any] | None = None) -> dict[str, Any]: ...
    def on(self, event: Any, f: Callable[[Any], Any]) -> None: ...


class PageLost(Exception):
    """The tab crashed, or stopped answering."""

    def __init__(self, *, crashed: bool) -> None:
        super().__init__("The page crashed." if crashed else f"The page did not answer for {PATIENCE_SECONDS} seconds.")
        self.rule = "page-crashed" if crashed else "page-hung"


@dataclass(frozen=True)
class Look:
    """What a person would see."""

    words: tuple[str, ...] = ()
    """Each once, in the page's order. Numbers are left out, since clocks and counters change."""
    pictures: int = 0
    mute_images: tuple[str, ...] = ()
    """Those that failed to load, and have no text to stand in."""
    loaded: bool = False

    @property
    def is_blank(self) -> bool:
        return not self.words and not self.pictures


@dataclass(frozen=True)
class Notice:
    """An uncaught error, or a message of the browser's."""

    text: str
    url: str
    line: int


@dataclass
class Request:
    url: str
    kind: str
    is_open: bool = True
    size: int = 0
    failure: str = ""

    @property
    def place(self) -> str:
        return self.url.partition("?")[0]


class Visit:
    def __init__(self, session: Session, endless: Collection[str] = ()) -> None:
        """`endless` are the addresses of long polls, which are not waited for."""
        self.requests: list[Request] = []
        self.errors: dict[str, Notice] = {}
        self.interventions: dict[str, Notice] = {}
        self.status = 0
        self.url = ""
        """Where the page ended up."""
        self._session = session
        self._endless = endless
        self._by_id: dict[str, Request] = {}
        self._thrown: dict[int, str] = {}
        self._frame = ""
        self._crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def watch(self) -> None:
        listeners: dict[str, Callable[[Any], Any]] = {
            "Inspector.targetCrashed": lambda _: None if self._crashed.done() else self._crashed.set_result(None),
            "Runtime.exceptionThrown": self._threw,
            "Runtime.exceptionRevoked": lambda event: self.errors.pop(self._thrown.pop(event["exceptionId"], ""), None),
            "Log.entryAdded": self._logged,
            "Network.requestWillBeSent": self._asked,
            "Network.responseReceived": self._answered,
            "Network.loadingFinished": self._ended,
            "Network.loadingFailed": self._ended,
        }
        for event, listener in listeners.items():
            self._session.on(event, listener)
        await asyncio.gather(
            *(self.send(f"{each}.enable") for each in ("Inspector", "Page", "Runtime", "Log", "Network"))
        )
        self._frame = (await self.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]

    async def send(self, method: str, **params: Any) -> dict[str, Any]:
        sending = asyncio.ensure_future(self._session.send(method, params))
        try:
            either: list[asyncio.Future[Any]] = [sending, self._crashed]
            await asyncio.wait(either, timeout=PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            failure = sending.exception() if sending.done() else None
            crashed = self._crashed.done() or "crashed" in str(failure)
            if crashed or not sending.done():
                raise PageLost(crashed=crashed)
            return sending.result()
        finally:
            sending.cancel()

    async def evaluate(self, source: str, *, as_page: bool = False) -> Any:
        """Out of reach of the page's own scripts, unless `as_page`. What throws gives None."""
        world = {}
        if not as_page:
            made = await self.send("Page.createIsolatedWorld", frameId=self._frame, worldName="terret")
            world = {"contextId": made["executionContextId"]}
        answer = await self.send("Runtime.evaluate", expression=source, returnByValue=True, awaitPromise=True, **world)
        return None if "exceptionDetails" in answer else answer["result"].get("value")

    async def before_scripts(self, source: str) -> None:
        await self.send("Page.addScriptToEvaluateOnNewDocument", source=source)

    async def load(self, url: str) -> str:
        """Returns Chromium's reason if there is no page."""
        if failure := (await self.send("Page.navigate", url=url)).get("errorText"):
            return str(failure)
        await self.settle()
        return ""

    async def look(self) -> Look:
        with contextlib.suppress(Error):  # between two documents
            if seen := await self.evaluate(probes.LOOK):
                words = tuple(dict.fromkeys(_WORD.findall(seen["text"].lower())))
                return Look(words, seen["pictures"], tuple(seen["mute"]), seen["loaded"])
        return Look()

    async def settle(self) -> None:
        """Until the page has loaded, and its words and requests rest. One that never rests is taken as it is."""
        started, last, quiet = time.monotonic(), None, 0
        while quiet < _QUIET_LOOKS:
            look = await self.look()
            if time.monotonic() - started > (_SETTLE_SECONDS if look.loaded else PATIENCE_SECONDS):
                return
            firsts = {request.place: request for request in reversed(self.requests)}  # a poll counts once
            state = (look.words, len(firsts))
            rests = state == last and look.loaded and not self._awaits(firsts.values())
            last, quiet = state, quiet + 1 if rests else 0
            await asyncio.sleep(_STEP_SECONDS)

    async def skip_a_minute(self) -> None:
        """Needs `probes.SKIPPABLE_TIMERS`. Requests end between the skips, or their timeouts would fire."""
        for _ in range(_SKIPS_IN_A_MINUTE):
            known, deadline = len(self.requests), time.monotonic() + _SETTLE_SECONDS / 4
            with contextlib.suppress(Error):
                await self.evaluate(probes.SKIP % (60_000 / _SKIPS_IN_A_MINUTE), as_page=True)
            started = self.requests[known:]
            while started and time.monotonic() < deadline:
                started = started if self._awaits(started) else []
                await asyncio.sleep(_STEP_SECONDS / 2)

    def _awaits(self, requests: Collection[Request]) -> bool:
        return any(request.is_open and request.place not in self._endless for request in requests)

    def _asked(self, event: dict[str, Any]) -> None:
        url, kind = event["request"]["url"], event.get("type", "other").lower()
        if redirected := self._by_id.get(event["requestId"]):
            redirected.is_open = False
        if url.startswith("http") and len(self.requests) < _MAX_REQUESTS:
            # The end of a frame's or a worker's own file may be reported to it, and not here.
            is_awaited = kind not in ("document", "media", "other", "ping") and bool(event.get("loaderId"))
            self.requests.append(Request(url[:2000], kind, is_awaited))
            self._by_id[event["requestId"]] = self.requests[-1]

    def _answered(self, event: dict[str, Any]) -> None:
        response = event["response"]
        if event["type"] == "Document" and event.get("frameId") == self._frame:
            self.status, self.url = response["status"], response["url"]
        # A body that nobody reads never ends.
        unread = response["status"] >= 400 or response["mimeType"] == "text/event-stream"
        if unread and (request := self._by_id.get(event["requestId"])):
            request.is_open = False

    def _ended(self, event: dict[str, Any]) -> None:
        if request := self._by_id.pop(event["requestId"], None):
            request.is_open = False
            request.size, request.failure = int(event.get("encodedDataLength", 0)), event.get("errorText", "")

    def _threw(self, event: dict[str, Any]) -> None:
        details = event["exceptionDetails"]
        thrown = details.get("exception", {})
        text = quotable(str(thrown.get("description") or thrown.get("value") or details["text"]).split("\n    at ")[0])
        # The audit's own scripts have no address.
        places = [*details.get("stackTrace", {}).get("callFrames", []), details]
        place: dict[str, Any] = next((each for each in places if each.get("url")), {})
        if text not in self.errors and len(self.errors) < _MAX_NOTICES:
            self._thrown[details["exceptionId"]] = text
            self.errors[text] = Notice(text, place.get("url", ""), place.get("lineNumber", 0) + 1)

    def _logged(self, event: dict[str, Any]) -> None:
        entry = event["entry"]
        if entry["source"] == "intervention" and len(self.interventions) < _MAX_NOTICES:
            text = quotable(entry["text"])
            self.interventions[text] = Notice(text, entry.get("url", ""), entry.get("lineNumber", 0) + 1)
