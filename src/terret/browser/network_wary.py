"""Keeping the internet's pages away from this machine's ports, which Chromium cannot do itself behind a proxy.

Such a page could otherwise post to a local service, or redirect to one for `read_page` to read.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from terret.browser.network import loopback_addresses
from terret.browser.origins import origin_of
from terret.browser.session import Addon, Browser
from terret.browser.tool import Need, Owner
from terret.gateway.hosts import authority

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Request


class WaryOwner:
    """Notices when the browser first goes to a site that is not on this machine. Give the guard its `addon` too."""

    def __init__(self, owner: Owner) -> None:
        self.addon = Addon(on_context=self._watch)
        self._owner = owner
        self._been_out = False
        self._report: Callable[[str], None] = lambda _event: None

    def allows(self, need: Need) -> bool:
        return self._owner.allows(need)

    async def require(self, need: Need) -> None:
        await self._owner.require(need)
        if need.origin:
            self._note(need.origin)

    def opens_port(self, host: str, port: int) -> bool:
        """Until then every port is open, so that an app finds its API. From then on, a port needs a grant."""
        target = authority(host, port)
        origins = (origin_of(f"{scheme}://{target}") for scheme in ("http", "https"))
        if not self._been_out or any(origin and self.allows(Need("act", origin)) for origin in origins):
            return True
        self._report(f"A request to {target} was refused: it needs a grant, as a site elsewhere has been loaded.")
        return False

    async def _watch(self, browser: Browser, window: "BrowserContext") -> None:
        """A link, a redirect, a pop-up or a frame leads elsewhere with no grant."""

        def note(request: "Request") -> None:
            if request.is_navigation_request() and request.url.startswith("http"):
                self._note(request.url)

        self._report = browser.report
        window.on("request", note)

    def _note(self, url: str) -> None:
        if not loopback_addresses(urlsplit(origin_of(url) or "").hostname or ""):
            self._been_out = True
