"""The tools that look at a page."""

import asyncio
import secrets
from typing import TYPE_CHECKING, Any

from terret.browser import world
from terret.browser.navigation import finish_loading
from terret.browser.origins import origin_of, web_destination
from terret.browser.session import Browser, Tool
from terret.browser.tabs import Element, Tab, ask_within, shown_origin
from terret.browser.tool import TAB, Arguments, Refusal, Result, schema

if TYPE_CHECKING:
    from playwright.async_api import Frame

PAGE_CHARACTERS = 20_000
MAX_ELEMENTS = 150
_MAX_OFFSET = 1_000_000
_MAX_ELEMENT_CHARACTERS = 40_000
_MAX_SCREENSHOT_HEIGHT = 6000
_POLL_SECONDS = 0.1
_MAX_WAIT = 25


async def read_page(browser: Browser, arguments: Arguments) -> Result:
    tab, start = browser.tab(arguments.get("tab")), arguments.get("offset", 0)
    end = start + PAGE_CHARACTERS
    await _parsed(browser, tab)
    browser.record(tab.web_origin())
    main, *inner = tab.frames()
    limit = 2 * end + 100  # JavaScript counts an emoji twice
    reading = world.ask(main, "read", limit=limit, seconds=browser.patience / 2)
    read, described = await asyncio.gather(reading, browser.describe(tab))
    text, whole = read["text"], read["whole"]
    if whole:
        for part in await asyncio.gather(*(ask_within(browser.patience / 6, f, "read", limit=limit) for f in inner)):
            if part and part["text"]:
                text += f"\n\n[frame of {part['origin']}]\n{part['text']}"
                whole = whole and part["whole"]
    head = "\n".join(f"{key}: {value}" for key, value in described.items())
    if end < len(text) and end <= _MAX_OFFSET:
        head += f"\nnextOffset: {end}"
    elif end < len(text) or not whole:
        head += "\ncut: the page is too large to read further"
    return Result(f"{head}\n\n{text[start:end]}")


async def find_elements(browser: Browser, arguments: Arguments) -> Result:
    wanted = web_destination(arguments["origin"]).origin if "origin" in arguments else None
    tab = browser.tab(arguments.get("tab"))
    await _parsed(browser, tab)
    origin = wanted or tab.web_origin()
    if wanted and wanted not in tab.embedded_origins():
        raise Refusal("no-frame", f"Tab {tab.id} has no frame of {wanted}.", "Leave `origin` out.")
    await browser.require_grant(origin)
    tab.refs = {}
    frames, withheld = await _granted_frames(browser, tab, only=wanted)
    request = {"snapshot": secrets.token_hex(8), "query": arguments.get("query", ""), "limit": MAX_ELEMENTS}
    answers = await asyncio.gather(*(_ask(browser, tab, f, "find", origin=own, **request) for f, own in frames))
    elements: list[dict[str, Any]] = []
    whole, room = all(answer and answer["whole"] for answer in answers), _MAX_ELEMENT_CHARACTERS
    for (frame, own), answer in zip(frames, answers, strict=True):
        for index, found in enumerate(answer["elements"] if answer else ()):
            room -= len(str(found))
            if len(elements) == MAX_ELEMENTS or room < 0:
                whole = False
                break
            ref = next(browser.ref_numbers)
            tab.refs[ref] = Element(frame, own, request["snapshot"], index, f"{found['role']} {found['name']}")
            elements.append({"ref": ref, **found, **({} if own == tab.origin else {"frame": own})})
    result: dict[str, object] = {"tab": tab.id, "url": tab.url, "elements": elements}
    if not whole:
        result["more"] = "There may be more. Narrow the search with `query`."
    if withheld:
        result["framesWithoutGrant"] = sorted(withheld)
    return Result(result)


async def wait_for(browser: Browser, arguments: Arguments) -> Result:
    tab, seconds = browser.tab(arguments.get("tab")), arguments.get("seconds", 10)
    await browser.require_grant(tab.web_origin())
    clock = asyncio.get_running_loop().time
    due = clock() + seconds
    while True:
        if tab.origin:
            await browser.require_grant(tab.origin)  # the page may be on its way to another origin
        if (met := await _is_met(browser, tab, arguments)) or clock() >= due:
            break
        await asyncio.sleep(_POLL_SECONDS)
    if not met:
        raise Refusal("not-met", f"That did not happen within {seconds:g} s.", "Use read_page, or wait again.")
    return Result({"tab": tab.id, "url": tab.url})


async def screenshot(browser: Browser, arguments: Arguments) -> Result:
    tab = browser.tab(arguments.get("tab"))
    origin = tab.web_origin()
    # A page can move a frame or lift a mask at any moment, so every frame counts as seen.
    for shown in (origin, *sorted(tab.embedded_origins() - {origin})):
        await browser.require_grant(shown)
    await finish_loading(browser, tab)
    seen = tab.embedded_origins()

    def note(frame: "Frame") -> None:
        seen.update(filter(None, [shown_origin(frame.url)]))

    tab.page.on("framenavigated", note)
    try:
        image = await _capture(browser, tab, full_page=arguments.get("full_page", False))
    finally:
        tab.page.remove_listener("framenavigated", note)
    browser.record(origin)
    if not all(map(browser.has_grant, seen)):
        raise Refusal("moved", "Another origin came into view, so the screenshot was dropped.", "Ask for it again.")
    return Result({"tab": tab.id, "url": tab.url}, image=image)


async def _capture(browser: Browser, tab: Tab, *, full_page: bool) -> bytes:
    size = tab.page.viewport_size
    return await tab.page.screenshot(
        full_page=full_page,
        clip={"x": 0, "y": 0, "width": size["width"], "height": _MAX_SCREENSHOT_HEIGHT} if full_page and size else None,
        caret="initial",
        timeout=browser.patience / 2 * 1000,
    )


async def _is_met(browser: Browser, tab: Tab, arguments: Arguments) -> bool:
    if "text" not in arguments:
        return bool(await ask_within(browser.patience / 6, tab.page.main_frame, "loaded"))
    seconds, text = browser.patience / 6, arguments["text"]
    if await tab.title(seconds) is None:  # the next page is on its way
        return False
    frames, _ = await _granted_frames(browser, tab)
    answers = await asyncio.gather(*(ask_within(seconds, f, "contains", origin=own, text=text) for f, own in frames))
    return set(answers) == {False} if arguments.get("gone") else any(answers)


async def _granted_frames(
    browser: Browser, tab: Tab, only: str | None = None
) -> tuple[list[tuple["Frame", str]], set[str]]:
    """The frames that may be acted on, with their origins; and the origins of the others."""
    frames = tab.frames()
    origins = await asyncio.gather(*(_ask(browser, tab, frame, "origin") for frame in frames))
    pairs = [(f, own) for f, own in zip(frames, origins, strict=True) if own and origin_of(own) and only in (None, own)]
    granted = set(filter(browser.has_grant, {own for _, own in pairs}))
    return [pair for pair in pairs if pair[1] in granted], {own for _, own in pairs} - granted


async def _ask(browser: Browser, tab: Tab, frame: "Frame", operation: str, **request: Any) -> Any:
    """The main frame must answer. Another may fail to."""
    if frame is tab.page.main_frame:
        return await world.ask(frame, operation, seconds=browser.patience / 2, **request)
    return await ask_within(browser.patience / 6, frame, operation, **request)


async def _parsed(browser: Browser, tab: Tab) -> None:
    """The last click may have led to a page that is only now arriving."""
    await finish_loading(browser, tab, "domcontentloaded")


TOOLS = (
    Tool(
        "read_page",
        f"Read a tab's visible text, with its frames, {PAGE_CHARACTERS} characters from `offset`.",
        schema(tab=TAB, offset={"type": "integer", "minimum": 0, "maximum": _MAX_OFFSET}),
        read_page,
        irreversible=False,
    ),
    Tool(
        "screenshot",
        "Take a picture of a tab. Needs a grant for the origin of each frame in it.",
        schema(tab=TAB, full_page={"type": "boolean"}),
        screenshot,
        irreversible=False,
    ),
    Tool(
        "find_elements",
        "List a tab's links, buttons and fields, each with a ref to act on. The tab's earlier refs go stale.",
        schema(
            tab=TAB,
            query={"type": "string", "maxLength": 200, "description": "Only those whose role or name contains this."},
            origin={"type": "string", "maxLength": 300, "description": "Only in frames of this origin."},
        ),
        find_elements,
        irreversible=False,
    ),
    Tool(
        "wait_for",
        "Wait until a tab shows `text`, or with `gone` no longer does. Without `text`, until it has loaded.",
        schema(
            tab=TAB,
            text={"type": "string", "minLength": 1, "maxLength": 500},
            gone={"type": "boolean"},
            seconds={"type": "number", "minimum": 0, "maximum": _MAX_WAIT, "default": 10},
        ),
        wait_for,
        irreversible=False,
        seconds=_MAX_WAIT,
    ),
)
