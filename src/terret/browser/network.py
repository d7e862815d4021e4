"""The proxy that all of Chromium's traffic passes, and where it leads on this side of the internet."""

import asyncio
import contextlib
import ipaddress
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence

from terret.base.own_ports import is_own_port, own_port
from terret.gateway.dialling import RefusalError, Streams
from terret.gateway.hosts import Address, HostPattern, authority, is_public
from terret.gateway.proxy import NotListeningError, Proxy
from terret.gateway.wire import serve

Resolver = Callable[[str], Awaitable[Sequence[str]]]

_CONNECT_SECONDS = 10
_METADATA = tuple(map(ipaddress.ip_address, ("100.100.100.200", "fd00:ec2::254", "fd20:ce::254")))
_PRIVATE = tuple(
    map(ipaddress.ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"))
)


def loopback_addresses(host: str) -> list[str]:
    """Where a host that plainly means this machine leads. No resolver is asked, so no name can be rebound to it."""
    if f".{host}".endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    try:
        address = _unmapped(host)
    except ValueError:
        return []
    if address.is_unspecified:
        return ["127.0.0.1" if address.version == 4 else "::1"]
    return [str(address)] * address.is_loopback


def own_server(host: str, port: int) -> RefusalError:
    target = authority(host, port)
    return RefusalError("own-server", target, f"{target} is one of Terret's own servers, which cannot be browsed.")


async def _resolve(host: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


class HostRoute:
    """Leads to this machine's loopback, and to the hosts of a private network that the user has named."""

    def __init__(
        self,
        private: Collection[HostPattern] = (),
        opens_port: Callable[[str, int], bool] = lambda _host, _port: True,
        resolve: Resolver = _resolve,
    ) -> None:
        self._private = private
        self._opens_port = opens_port
        self._resolve = resolve

    def serves(self, host: str, port: int) -> bool:
        return bool(loopback_addresses(host)) or self._is_named(host, port)

    def _is_named(self, host: str, port: int) -> bool:
        return any(pattern.matches(host, port) for pattern in self._private)

    async def addresses(self, host: str, port: int) -> list[str]:
        """The decision. A name is resolved once, and what was checked is what is dialled."""
        target = authority(host, port)
        try:
            found = [_unmapped(one) for one in loopback_addresses(host) or await self._resolve(host)]
        except (OSError, ValueError):
            raise RefusalError("unreachable", target, f"{host} has no address.") from None
        for address in found:
            if loopback_addresses(str(address)):
                if is_own_port(port):
                    raise own_server(host, port)
                if not (self._is_named(host, port) or self._opens_port(host, port)):
                    raise RefusalError("not-allowed", target, f"{target} needs a grant, as other sites were opened.")
            elif address in _METADATA or not (is_public(address) or any(address in net for net in _PRIVATE)):
                raise RefusalError("not-public", target, f"{host} has a link-local or reserved address.")
        return list(dict.fromkeys(map(str, found)))

    async def dial(self, host: str, port: int) -> Streams:
        for address in await self.addresses(host, port):
            with contextlib.suppress(OSError):
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return await asyncio.open_connection(address, port)
        raise NotListeningError(host, port)


@contextlib.asynccontextmanager
async def browser_proxy(way: Proxy | HostRoute) -> AsyncIterator[str]:
    """Yields the proxy's URL. With a route alone, it also leads to the whole public internet."""
    proxy = way if isinstance(way, Proxy) else Proxy([HostPattern("*")], lambda *_: None, os.environ, nearby=way)
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener, own_port(port := listener.getsockname()[1]):
        async with serve(listener, proxy.handle):
            yield f"http://127.0.0.1:{port}"


def _unmapped(text: str) -> Address:
    address = ipaddress.ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, ipaddress.IPv6Address) else address
