"""What a scenario works with: fresh tabs, the baseline, and the comparison with it."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from playwright.async_api import Browser, BrowserContext, Error, Route

from terret.browser.audit.report import RULES, PageFinding, quotable
from terret.browser.audit.visit import Look, Request, Visit

WIDTH, HEIGHT = 1280, 800
_GRANTED = ("geolocation", "notifications", "camera", "microphone", "clipboard-read", "clipboard-write")
_GRACE_SECONDS = 2
_MAX_FINDINGS_OF_A_RULE = 5
_WAITING_WORDS = {"loading", "please", "wait", "fetching", "connecting", "one", "moment"}


class NotApplied(Exception):
    """The failure could not be brought about."""


class NotApplicable(Exception):
    """The page has nothing that the failure could break."""


class Launch(Protocol):
    def __call__(self, *flags: str, blocks_popups: bool = False) -> AbstractAsyncContextManager[Browser]: ...


@dataclass(frozen=True)
class Baseline:
    url: str = ""
    look: Look = field(default_factory=Look)
    requests: tuple[Request, ...] = ()
    errors: tuple[str, ...] = ()

    def asks_for(self, kinds: Collection[str]) -> bool:
        return any(request.kind in kinds for request in self.requests)

    @property
    def endless(self) -> set[str]:
        return {request.place for request in self.requests if request.is_open}


@dataclass
class Trial:
    scenario: str
    url: str
    browser: Browser
    launch: Launch
    """Starts another Chromium, for a failure that takes flags."""
    ignored: Collection[str]
    baseline: Baseline = field(default_factory=Baseline)
    findings: list[PageFinding] = field(default_factory=list)

    @contextlib.asynccontextmanager
    async def tab(self, browser: Browser | None = None) -> AsyncIterator[tuple[BrowserContext, Visit]]:
        """With nothing stored, and every permission granted. The position and the devices are made up."""
        context = await (browser or self.browser).new_context(
            viewport={"width": WIDTH, "height": HEIGHT},
            accept_downloads=False,
            permissions=_GRANTED,
            geolocation={"latitude": 0, "longitude": 0},
        )
        try:
            visit = Visit(await context.new_cdp_session(await context.new_page()), self.baseline.endless)
            await visit.watch()
            yield context, visit
        finally:
            with contextlib.suppress(Error):
                await context.close()

    async def load(self, visit: Visit) -> None:
        failure = await visit.load(self.url)
        if failure or visit.status >= 400:
            raise NotApplied(f"The page itself did not load this time: {failure or f'status {visit.status}'}.")

    def report(self, rule: str, message: str, url: str = "", line: int = 1) -> None:
        reported = sum(finding.rule == rule for finding in self.findings)
        if rule not in self.ignored and reported < _MAX_FINDINGS_OF_A_RULE:
            severity, remedy = RULES[rule]
            file = quotable(url or self.url)
            self.findings.append(PageFinding(rule, severity, file, line, message, self.scenario, remedy))

    async def compare(self, visit: Visit, condition: str) -> Look:
        """Reports what is worse than in the baseline. `condition` starts each sentence."""
        look = await self.look_until(visit, lambda look: not look.is_blank and not self._is_silent(look))
        if look.is_blank:
            self.report("page-blank", f"{condition}, the page shows nothing.")
        elif self._is_silent(look):
            lost = quotable(" ".join(self.lost_words(look)), 80)
            self.report("silent-failure", f'{condition}, content is missing and nothing says why: "{lost}".')
        self.report_errors(visit, condition)
        return look

    def report_errors(self, visit: Visit, condition: str) -> None:
        known = {_without_numbers(text) for text in self.baseline.errors}
        for error in visit.errors.values():
            if _without_numbers(error.text) not in known:
                known.add(_without_numbers(error.text))
                self.report("uncaught-error", f"{condition}, nothing catches: {error.text}", error.url, error.line)

    async def look_until(self, visit: Visit, is_fine: Callable[[Look], bool]) -> Look:
        """A page that looks wrong gets a little longer."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while not is_fine(look := await visit.look()):
            if time.monotonic() > deadline:
                await visit.settle()
                return await visit.look()
            await asyncio.sleep(0.1)
        return look

    def lost_words(self, look: Look) -> list[str]:
        """The baseline's words that are gone, if they are a quarter of it or more."""
        shown = set(look.words)
        lost = [word for word in self.baseline.look.words if word not in shown]
        return lost if len(lost) >= max(3, len(self.baseline.look.words) / 4) else []

    def _is_silent(self, look: Look) -> bool:
        return bool(self.lost_words(look)) and set(look.words) <= {*self.baseline.look.words, *_WAITING_WORDS}


async def fail_requests(context: BrowserContext, kinds: Collection[str], reason: str) -> list[str]:
    """Chromium fails them before they leave. Returns the list that their addresses join."""
    failed: list[str] = []

    async def decide(route: Route) -> None:
        with contextlib.suppress(Error):  # the tab has closed
            if route.request.resource_type in kinds:
                failed.append(route.request.url)
                await route.abort(reason)
            else:
                await route.continue_()

    await context.route("**/*", decide)
    return failed


def require(applied: object, otherwise: str) -> None:
    if not applied:
        raise NotApplied(otherwise)


def _without_numbers(text: str) -> str:
    return re.sub(r"\d+", "", text)
