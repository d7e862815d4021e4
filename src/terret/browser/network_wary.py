"""Keeping the internet's pages away from this machine's ports, which Chromium cannot do itself behind a proxy.

Such a page could otherwise post to a local service, or redirect to one for `read_page` to read.
"""

from urllib.parse import urlsplit

from terret.browser.network import loopback_addresses
from terret.browser.origins import origin_of
from terret.browser.tool import Need, Owner
from terret.gateway.hosts import authority


class WaryOwner:
    """Notices when the browser is first let onto a site that is not on this machine."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._been_out = False

    def allows(self, need: Need) -> bool:
        return self._owner.allows(need)

    async def require(self, need: Need) -> None:
        await self._owner.require(need)
        if need.origin and not loopback_addresses(urlsplit(need.origin).hostname or ""):
            self._been_out = True

    def opens_port(self, host: str, port: int) -> bool:
        """Until then every port is open, so that an app finds its API. From then on, a port needs a grant."""
        origins = (origin_of(f"{scheme}://{authority(host, port)}") for scheme in ("http", "https"))
        return not self._been_out or any(origin and self.allows(Need("act", origin)) for origin in origins)
