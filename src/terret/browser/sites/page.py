"""Asking a tab's top document about its tools. A frame's tools are never offered, as they could be another origin's."""

import contextlib
import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.base.wording import cut_at
from terret.browser.session import Browser
from terret.browser.sites.descriptors import MAX_DESCRIPTOR_CHARS, MAX_TOOLS, Descriptor
from terret.browser.tabs import Tab
from terret.browser.tool import Arguments, Refusal, Result

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, CDPSession

MAX_RESULT_CHARS = 32_000

# One round trip, since every read of a page pays for it. The page can lie here, but only with a number.
_COUNT = """(async () => {
    try {
        const count = (await document.modelContext.getTools()).filter((tool) => tool.window === window).length;
        return typeof count === "number" ? count : 0;
    } catch { return 0; }
})()"""
_NO_RESULT = {
    "navigated": "The page navigated before the tool answered. Use read_page to see what it did.",
    "filled": "The tool filled in a form, which the site does not let it submit. Use find_elements to go on.",
}
_NEVER_BEGUN = ("Cannot find context", "Could not find object")
_CUT_OFF = ("navigated", "context was destroyed")


async def provide_model_context(_browser: Browser, window: "BrowserContext") -> None:
    await window.add_init_script(_source("model_context.js"))


async def count_tools(tab: Tab) -> int:
    from playwright.async_api import Error

    with contextlib.suppress(Error):
        session = await tab.session()
        answer = await session.send("Runtime.evaluate", {"expression": _COUNT, "awaitPromise": True})
        if isinstance(count := answer["result"].get("value"), int):
            return max(0, min(count, MAX_TOOLS))
    return 0


async def report_tools(browser: Browser, tab: Tab, origin: str) -> tuple[list[str | None], int]:
    """The first descriptors as JSON texts, and how many there are in all."""
    answer = await _ask(browser, tab, origin)
    if answer["state"] != "done":
        raise moved(tab)
    return answer["tools"], answer["count"]


async def call_tool(browser: Browser, tab: Tab, origin: str, tool: Descriptor, arguments: Arguments) -> Result:
    answer = await _ask(browser, tab, origin, name=tool.name, reported=tool.reported, input=json.dumps(arguments))
    if answer["state"] in _NO_RESULT:
        return Result(_NO_RESULT[answer["state"]], untrusted=False)
    return Result(cut_at(answer["text"], MAX_RESULT_CHARS))


def moved(tab: Tab) -> Refusal:
    message = f"Tab {tab.id} does not show a document of that origin, so nothing was done."
    return Refusal("moved", message, "Use list_tabs to see where it is.")


async def _ask(browser: Browser, tab: Tab, origin: str, **question: str) -> dict[str, Any]:
    from playwright.async_api import Error

    bounds = {"tools": MAX_TOOLS, "descriptorChars": MAX_DESCRIPTOR_CHARS, "resultChars": MAX_RESULT_CHARS}
    request = {"origin": origin, "milliseconds": int(browser.patience * 1000), **bounds, **question}
    try:
        answer = await _in_own_world(await tab.session(), request)
    except Error as error:
        if any(words in error.message for words in _NEVER_BEGUN):
            raise moved(tab) from None
        if tab.page.is_closed() or not any(words in error.message for words in _CUT_OFF):
            raise
        return {"state": "navigated"}
    match answer["state"]:
        case "moved":
            raise moved(tab)
        case "changed":
            raise Refusal("tool-changed", "The site changed that tool, so it was not called.", "Use list_site_tools.")
        case "slow" | "failed" as state:
            message = f"The site {'did not answer in time' if state == 'slow' else 'answered with an error'}."
            raise Refusal("site-failed", message, "Use read_page to see its state.", quoted=answer.get("text", ""))
    return answer


async def _in_own_world(session: "CDPSession", request: Arguments) -> dict[str, Any]:
    frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]
    world = await session.send("Page.createIsolatedWorld", {"frameId": frame["id"], "worldName": "terret-sites"})
    await session.send("Runtime.releaseObjectGroup", {"objectGroup": "sites"})
    # A context's number can be given again after a navigation, to the page's own world. An object's id cannot.
    held = await session.send(
        "Runtime.evaluate", {"expression": "window", "contextId": world["executionContextId"], "objectGroup": "sites"}
    )
    if (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["loaderId"] != frame["loaderId"]:
        return {"state": "moved"}
    call = {"objectId": held["result"]["objectId"], "functionDeclaration": _source("bridge.js")}
    options = {"arguments": [{"value": request}], "awaitPromise": True, "returnByValue": True}
    answer = await session.send("Runtime.callFunctionOn", call | options)
    return answer["result"].get("value") or {"state": "failed"}


@functools.cache
def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
