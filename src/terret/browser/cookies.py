"""The cookie tools. A value is a credential, and all that a tool returns goes to the model's provider."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from terret.browser.session import Browser, Tool
from terret.browser.tabs import Tab
from terret.browser.tool import TAB, Arguments, Need, Refusal, Result, schema

if TYPE_CHECKING:
    from playwright.async_api import Cookie

_MAX_COOKIES = 200
_NAME = {"type": "string", "minLength": 1, "maxLength": 200, "not": {"pattern": "[^!-~]|[;=]"}}


async def list_cookies(browser: Browser, arguments: Arguments) -> Result:
    tab = browser.tab(arguments.get("tab"))
    browser.record(origin := tab.web_origin())
    visible = [cookie for cookie in await _cookies(tab, origin) if not cookie["httpOnly"]]
    return Result({"origin": origin, "cookies": [_metadata(cookie) for cookie in visible[:_MAX_COOKIES]]})


async def get_cookie(browser: Browser, arguments: Arguments) -> Result:
    tab, origin, name = await _granted(browser, arguments)
    await _visible(tab, origin, name)
    await browser.require(Need("cookie", origin, name, f"show the model the value of the cookie {name} of {origin}"))
    found = await _visible(tab, origin, name)  # the site may have replaced it while the owner decided
    return Result({"origin": origin, "cookies": [{**_metadata(cookie), "value": cookie["value"]} for cookie in found]})


async def set_cookie(browser: Browser, arguments: Arguments) -> Result:
    tab, origin, name = await _granted(browser, arguments)
    if any(cookie["name"] == name and cookie["httpOnly"] for cookie in await _cookies(tab, origin)):
        raise Refusal("no-cookie", "That cookie cannot be set.", "Choose another name.")
    await tab.page.context.add_cookies([{"name": name, "value": arguments["value"], "url": f"{origin}/"}])
    return Result("The cookie is set.", untrusted=False)


async def remove_cookie(browser: Browser, arguments: Arguments) -> Result:
    tab, origin, name = await _granted(browser, arguments)
    for cookie in await _visible(tab, origin, name):
        await tab.page.context.clear_cookies(name=name, domain=cookie["domain"], path=cookie["path"])
    return Result("The cookie is removed.", untrusted=False)


async def _granted(browser: Browser, arguments: Arguments) -> tuple[Tab, str, str]:
    tab = browser.tab(arguments.get("tab"))
    await browser.require_grant(origin := tab.web_origin(), arguments["name"])
    return tab, origin, arguments["name"]


async def _cookies(tab: Tab, origin: str) -> list["Cookie"]:
    """Those that the browser would send to `origin`, at any path."""
    host = urlsplit(origin).hostname or ""
    is_secure = origin.startswith("https:") or host in ("localhost", "127.0.0.1", "::1") or host.endswith(".localhost")

    def applies(domain: str) -> bool:
        return f".{host}".endswith(domain) if domain.startswith(".") else domain.strip("[]") == host

    return [c for c in await tab.page.context.cookies() if applies(c["domain"]) and (is_secure or not c["secure"])]


async def _visible(tab: Tab, origin: str, name: str) -> list["Cookie"]:
    if found := [cookie for cookie in await _cookies(tab, origin) if cookie["name"] == name and not cookie["httpOnly"]]:
        return found
    raise Refusal("no-cookie", f"{origin} has no such cookie, or it is httpOnly.", "Use list_cookies.")


def _metadata(cookie: "Cookie") -> dict[str, object]:
    return {
        "name": cookie["name"],
        "domain": cookie["domain"],
        "path": cookie["path"],
        "expires": int(cookie["expires"]) if cookie["expires"] > 0 else None,
        "secure": cookie["secure"],
        "sameSite": cookie["sameSite"],
    }


TOOLS = (
    Tool(
        "list_cookies",
        "List the cookies of a tab's origin: no values, and none that is httpOnly.",
        schema(tab=TAB),
        list_cookies,
        irreversible=False,
    ),
)
DEVELOPER_TOOLS = (
    Tool(
        "get_cookie",
        "Read the value of a cookie of a tab's origin. The owner must approve that origin and name.",
        schema("name", name=_NAME, tab=TAB),
        get_cookie,
    ),
    Tool(
        "set_cookie",
        "Set a session cookie for a tab's origin.",
        schema("name", "value", name=_NAME, value={"type": "string", "maxLength": 3800}, tab=TAB),
        set_cookie,
    ),
    Tool("remove_cookie", "Remove a cookie of a tab's origin.", schema("name", name=_NAME, tab=TAB), remove_cookie),
)
