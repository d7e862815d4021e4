"""The tools that act on an element. They take a ref, and never a selector or a script."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from terret.browser import world
from terret.browser.faults import refusal
from terret.browser.session import Browser, Tool
from terret.browser.tabs import Element, Tab
from terret.browser.tool import TAB, Arguments, Result, schema

_REF = {"type": "integer", "minimum": 1, "description": "From the tab's latest find_elements."}
_ACCEPT = {"type": "boolean", "description": "Answer OK to a dialog that this opens. By default it is dismissed."}


async def click_element(browser: Browser, arguments: Arguments) -> Result:
    tab, element = await _granted(browser, arguments["ref"])
    async with _acting(browser, tab, element, arguments):
        await element.frame.click(_selector(browser, "click", element), timeout=_milliseconds(browser))
    return _done(tab)


async def type_text(browser: Browser, arguments: Arguments) -> Result:
    tab, element = await _granted(browser, arguments["ref"], " and Enter" if arguments.get("submit") else "")
    async with _acting(browser, tab, element, arguments):
        await element.frame.fill(_selector(browser, "type", element), arguments["text"], timeout=_milliseconds(browser))
        if arguments.get("submit"):
            await element.frame.press(_selector(browser, "press", element), "Enter", timeout=_milliseconds(browser))
    return _done(tab)


async def select_option(browser: Browser, arguments: Arguments) -> Result:
    tab, element = await _granted(browser, arguments["ref"])
    selector = _selector(browser, "select", element, options=arguments["options"])
    async with _acting(browser, tab, element, arguments):
        await element.frame.select_option(selector, arguments["options"], timeout=_milliseconds(browser))
    return _done(tab)


async def scroll_page(browser: Browser, arguments: Arguments) -> Result:
    if "ref" in arguments:
        tab, element = await _granted(browser, arguments["ref"])
        frame, request = element.frame, {**_address(element), "direction": arguments.get("direction")}
    else:
        tab = browser.tab(arguments.get("tab"))
        frame = tab.page.main_frame
        request = {"origin": (origin := tab.web_origin()), "direction": arguments.get("direction", "down")}
        await browser.require_grant(origin)
    return Result(await world.ask(frame, "scroll", seconds=browser.patience / 3, **request))


async def _granted(browser: Browser, ref: int, remark: str = "") -> tuple[Tab, Element]:
    """The grant is that of the element's own document. A document's origin never changes, and a ref ends with it."""
    if not (tab := next((tab for tab in browser.tabs.values() if ref in tab.refs), None)):
        raise refusal("stale-ref")
    element = browser.tab(tab.id).refs[ref]
    await browser.require_grant(element.origin, element.label + remark)
    if element.frame.is_detached():
        raise refusal("stale-ref")
    return tab, element


@contextlib.asynccontextmanager
async def _acting(browser: Browser, tab: Tab, element: Element, arguments: Arguments) -> AsyncIterator[None]:
    from playwright.async_api import TimeoutError

    if (last := tab.listening) and last is not element.frame and not last.is_detached():
        await world.ask(last, "shut", key=browser.gate_key, seconds=browser.patience / 3)
    tab.listening, tab.accepts_dialogs = element.frame, arguments.get("accept_dialog", False)
    try:
        yield
    except TimeoutError as error:
        # Told only that it timed out, a model would send the form a second time.
        if "waiting for scheduled navigations" not in error.message:
            raise
        browser.report(f"Tab {tab.id}: that was done, and the next page has not arrived yet. Use wait_for.")
    finally:
        tab.accepts_dialogs = False


def _address(element: Element) -> dict[str, Any]:
    return {"origin": element.origin, "snapshot": element.snapshot, "index": element.index}


def _selector(browser: Browser, operation: str, element: Element, **request: object) -> str:
    return world.selector(operation, key=browser.gate_key, **_address(element), **request)


def _milliseconds(browser: Browser) -> float:
    return browser.patience / 3 * 1000


def _done(tab: Tab) -> Result:
    return Result({"tab": tab.id, "url": tab.url})


TOOLS = (
    Tool("click_element", "Click an element.", schema("ref", ref=_REF, accept_dialog=_ACCEPT), click_element),
    Tool(
        "type_text",
        "Replace a field's text. With `submit`, then press Enter.",
        schema("ref", "text", ref=_REF, text={"type": "string", "maxLength": 20_000}, submit={"type": "boolean"}),
        type_text,
    ),
    Tool(
        "select_option",
        "Choose options of a select element, by label or value.",
        schema(
            "ref",
            "options",
            ref=_REF,
            options={"type": "array", "items": {"type": "string", "maxLength": 1000}, "minItems": 1, "maxItems": 50},
        ),
        select_option,
    ),
    Tool(
        "scroll_page",
        "Scroll a tab, by default one screen down. With `ref`, scroll the box around that element, or with no "
        "`direction` bring it into view.",
        schema(tab=TAB, ref=_REF, direction={"enum": ["down", "up", "left", "right", "top", "bottom"]}),
        scroll_page,
    ),
)
