"""The model's tools for a site. An `origin` argument only says what the model expects: the tab's own decides."""

from terret.base.errors import RefusedError
from terret.browser.origins import origin_of
from terret.browser.session import Addon, Browser, Tool
from terret.browser.sites import memory, page
from terret.browser.sites.descriptors import argument_problem, read_descriptors, schema_problems
from terret.browser.tabs import Tab
from terret.browser.tool import TAB, Arguments, Need, Refusal, Result, schema

_SECONDS = 40
_ORIGIN = {"type": "string", "maxLength": 300, "description": "The site that the tab must be showing."}
_KEY = {"type": "string", "minLength": 1, "maxLength": 80}


def _enrolment(origin: str) -> Need:
    return Need("enrol", origin, summary=f"see and call the tools of {origin}, and keep notes about it")


async def _enrolled(browser: Browser, arguments: Arguments, detail: str = "") -> tuple[Tab, str]:
    tab = browser.tab(arguments.get("tab"))
    origin = tab.web_origin()
    if origin_of(arguments["origin"]) != origin:
        raise page.moved(tab)
    await browser.require_grant(origin, detail)
    await browser.require(_enrolment(origin))
    return tab, origin


async def _describe_tab(_browser: Browser, tab: Tab) -> dict[str, object]:
    return {"siteTools": count} if tab.origin and (count := await page.count_tools(tab)) else {}


async def _listing(browser: Browser, tab: Tab, origin: str) -> Result:
    reported, count = await page.report_tools(browser, tab, origin)
    tools, left_out = read_descriptors(reported)
    invalid = await schema_problems(tools)
    left_out += [f"{name}: {problem}" for name, problem in invalid.items()]
    if count > len(reported):
        left_out.insert(0, f"{count - len(reported)} more: only the first {len(reported)} are read")
    listed = [tool.to_json() for tool in tools if tool.name not in invalid]
    return Result({"origin": origin, "enrolled": True, "toolCount": count, "tools": listed, "leftOut": left_out})


async def _list(browser: Browser, arguments: Arguments) -> Result:
    tab = browser.tab(arguments.get("tab"))
    await browser.require_grant(origin := tab.web_origin())
    if browser.owner.allows(_enrolment(origin)):
        return await _listing(browser, tab, origin)
    return Result({"origin": origin, "enrolled": False, "toolCount": await page.count_tools(tab)})


async def _enrol(browser: Browser, arguments: Arguments) -> Result:
    return await _listing(browser, *await _enrolled(browser, arguments))


async def _call(browser: Browser, arguments: Arguments) -> Result:
    name, given = arguments["name"], arguments.get("arguments", {})
    tab, origin = await _enrolled(browser, arguments, name)
    tools, left_out = read_descriptors((await page.report_tools(browser, tab, origin))[0])
    if not (tool := next((tool for tool in tools if tool.name == name), None)):
        why = "\n".join(line for line in left_out if line.startswith(f"{name}: "))
        raise Refusal("no-site-tool", "The page has no usable tool of that name.", "Use list_site_tools.", quoted=why)
    if problem := await argument_problem(tool, given):
        message = "The arguments did not pass the tool's input schema, so it was not called."
        raise Refusal("bad-arguments", message, "Correct them.", quoted=problem)
    return await page.call_tool(browser, tab, origin, tool, given)


async def _read_memory(browser: Browser, arguments: Arguments) -> Result:
    return Result(memory.read_memory((await _enrolled(browser, arguments))[1]))


async def _write_memory(browser: Browser, arguments: Arguments) -> Result:
    _, origin = await _enrolled(browser, arguments)
    try:
        memory.write_note(origin, arguments["key"], arguments["text"])
    except RefusedError as error:
        raise Refusal(error.code, error.message, error.next) from None
    return Result("Saved.", untrusted=False)


async def _clear_memory(browser: Browser, arguments: Arguments) -> Result:
    _, origin = await _enrolled(browser, arguments)
    return Result({"removed": memory.clear_memory(origin, arguments.get("key"))}, untrusted=False)


ADDON = Addon(
    tools=[
        Tool(
            "list_site_tools",
            "The tools that the tab's page offers to agents (WebMCP). Until the site is enrolled, only their number.",
            schema(tab=TAB),
            _list,
            irreversible=False,
            seconds=_SECONDS,
        ),
        Tool(
            "enrol_site",
            "Ask the owner to enrol the tab's site, which opens its tools and its memory to you. Lists the tools.",
            schema("origin", origin=_ORIGIN, tab=TAB),
            _enrol,
            irreversible=False,
            seconds=_SECONDS,
        ),
        Tool(
            "call_site_tool",
            "Call a tool of an enrolled site. The arguments must fit the tool's inputSchema.",
            schema(
                "origin",
                "name",
                origin=_ORIGIN,
                name={"type": "string", "pattern": "^[A-Za-z0-9_.-]{1,128}$"},
                arguments={"type": "object"},
                tab=TAB,
            ),
            _call,
            seconds=_SECONDS,
        ),
        Tool(
            "read_site_memory",
            "The notes kept about the tab's enrolled site, also by earlier runs.",
            schema("origin", origin=_ORIGIN, tab=TAB),
            _read_memory,
            irreversible=False,
        ),
        Tool(
            "write_site_memory",
            "Keep a note about the tab's enrolled site, or replace the one with this key. Keep no secrets.",
            schema(
                "origin",
                "key",
                "text",
                origin=_ORIGIN,
                key=_KEY,
                text={"type": "string", "minLength": 1, "maxLength": 4000},
                tab=TAB,
            ),
            _write_memory,
        ),
        Tool(
            "clear_site_memory",
            "Remove one note about the tab's enrolled site, or without a key, all of them.",
            schema("origin", origin=_ORIGIN, key=_KEY, tab=TAB),
            _clear_memory,
        ),
    ],
    on_context=page.provide_model_context,
    describe_tab=_describe_tab,
)
