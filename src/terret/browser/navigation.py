"""The tools that list, open, move and close tabs."""

import asyncio
import contextlib
import re
from typing import Literal
from urllib.parse import urlsplit

from terret.browser.faults import refusal
from terret.browser.origins import Destination, web_destination
from terret.browser.session import HEIGHT, WIDTH, Browser, Tool
from terret.browser.tabs import Tab
from terret.browser.tool import TAB, Arguments, Refusal, Result, schema

_URL = {"type": "string", "maxLength": 8000}
_SIDE = {"type": "integer", "minimum": 200, "maximum": 2560}


async def list_tabs(browser: Browser, _: Arguments) -> Result:
    tabs = sorted(browser.tabs.values(), key=lambda tab: tab.id)
    return Result({"tabs": await asyncio.gather(*map(browser.describe, tabs))})


async def open_tab(browser: Browser, arguments: Arguments) -> Result:
    return await _open(browser, arguments["url"], None)


async def create_window(browser: Browser, arguments: Arguments) -> Result:
    return await _open(browser, arguments["url"], (arguments.get("width", WIDTH), arguments.get("height", HEIGHT)))


async def navigate_tab(browser: Browser, arguments: Arguments) -> Result:
    destination = web_destination(arguments["url"])
    tab = browser.tab(arguments.get("tab"))
    await _require(browser, destination)
    return await _load(browser, tab, destination)


async def close_tab(browser: Browser, arguments: Arguments) -> Result:
    tab = browser.tab(arguments.get("tab"))
    if origin := tab.origin or tab.opened_for:  # a blank tab that no site opened is nobody's
        await browser.require_grant(origin, f"tab {tab.id}")
        if tab.origin not in (origin, None):
            raise refusal("moved")
    await browser.close_tab(tab)
    return Result({"closed": tab.id}, untrusted=False)


async def finish_loading(browser: Browser, tab: Tab, state: Literal["load", "domcontentloaded"] = "load") -> bool:
    """Waits a little. A page that never finishes can be used all the same."""
    from playwright.async_api import TimeoutError

    with contextlib.suppress(TimeoutError):
        await tab.page.wait_for_load_state(state, timeout=browser.patience / 6 * 1000)
        return True
    return False


async def _require(browser: Browser, destination: Destination) -> None:
    await browser.require_grant(destination.origin, _path(destination))


def _path(destination: Destination) -> str:
    return urlsplit(destination.url).path


async def _open(browser: Browser, url: str, window_size: tuple[int, int] | None) -> Result:
    destination = web_destination(url)
    await _require(browser, destination)
    tab = await browser.new_tab(window_size)
    try:
        return await _load(browser, tab, destination)
    except Refusal:
        await browser.close_tab(tab)
        raise


async def _load(browser: Browser, tab: Tab, destination: Destination) -> Result:
    from playwright.async_api import Error, TimeoutError

    tab.opened_for, tab.refs = destination.origin, {}
    try:
        response = await tab.page.goto(destination.url, wait_until="commit", timeout=browser.patience / 2 * 1000)
    except TimeoutError:
        await tab.stop_loading(browser.patience / 6)
        if tab.origin and await tab.title(browser.patience / 6) is None:
            raise
        raise _not_loaded(destination, "it did not answer in time") from None
    except Error as error:
        if "Download is starting" in error.message:
            raise Refusal("download", "That is a download, and downloads are off.", "Open a page instead.") from None
        if not (code := re.match(r"[\w.]+: (net::ERR_[A-Z0-9_]+)", error.message)):
            raise
        await _await_error_page(browser, tab, code[1])
        raise _not_loaded(destination, code[1]) from None
    if response and (reason := response.headers.get("x-terret-refused")):
        raise _not_loaded(destination, "the proxy could not or would not reach it", quoted=reason)
    loaded = await finish_loading(browser, tab)
    described = await browser.describe(tab)
    if response:
        described["status"] = response.status
    if not loaded:
        described["loading"] = True
    if tab.origin != destination.origin:
        browser.record(destination.origin, f"{_path(destination)} led to {tab.origin or 'no web page'}")
        described["note"] = "The page went to another origin. Acting there needs a grant of its own."
    return Result(described)


async def _await_error_page(browser: Browser, tab: Tab, code: str) -> None:
    """Chromium shows it after it has reported the error, and it would interrupt the next navigation."""
    from playwright.async_api import Error

    if code != "net::ERR_ABORTED":
        with contextlib.suppress(Error):
            await tab.page.wait_for_url(re.compile("^chrome-error:"), timeout=browser.patience / 10 * 1000)


def _not_loaded(destination: Destination, reason: str, quoted: str = "") -> Refusal:
    return Refusal(
        "load-failed",
        f"The page at {destination.origin} did not load: {reason}.",
        "Check that its server runs, and that the network policy allows it.",
        quoted=quoted,
    )


TOOLS = (
    Tool("list_tabs", "List the open tabs.", schema(), list_tabs, irreversible=False),
    Tool("open_tab", "Open an http(s) URL in a new tab.", schema("url", url=_URL), open_tab),
    Tool("navigate_tab", "Load an http(s) URL in an open tab.", schema("url", url=_URL, tab=TAB), navigate_tab),
    Tool(
        "create_window",
        "Open an http(s) URL in a new window, which has its own size, cookies and storage.",
        schema("url", url=_URL, width=_SIDE, height=_SIDE),
        create_window,
    ),
    Tool("close_tab", "Close a tab.", schema(tab=TAB), close_tab),
)
