"""Connecting to a host on the internet, and to nothing nearer."""

import asyncio
import base64
import contextlib
import ipaddress
import socket
from collections.abc import Mapping
from typing import Literal
from urllib.parse import SplitResult, unquote, urlsplit

from terret.gateway.hosts import authority, is_public

Reason = Literal["not-allowed", "not-public", "model-provider", "malformed", "unreachable", "own-server"]
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CONNECT_SECONDS = 10
_ADDRESSES_TRIED = 4


class RefusalError(Exception):
    def __init__(self, reason: Reason, host: str, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason
        self.host = host
        self.message = message


async def dial(host: str, port: int, outer: SplitResult | None) -> Streams:
    """The name is resolved once, so that the address which was checked is the one that is used, also by `outer`."""
    target = authority(host, port)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise RefusalError("unreachable", target, f"{host} has no address.") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not all(is_public(ipaddress.ip_address(address)) for address in addresses):
        raise RefusalError("not-public", target, f"{host} has an address that is not on the public internet.")
    # Where one family of addresses leads nowhere, the other must get its turn.
    others = [address for address in addresses if (":" in address) != (":" in addresses[0])]
    for address in list(dict.fromkeys([*addresses[:1], *others[:1], *addresses]))[:_ADDRESSES_TRIED]:
        with contextlib.suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await (_through(outer, address, port) if outer else asyncio.open_connection(address, port))
    way = " through the proxy that Terret's environment names" if outer else ""
    raise RefusalError("unreachable", target, f"{target} could not be reached{way}.")


def outer_proxy(environ: Mapping[str, str], host: str, scheme: str) -> SplitResult | None:
    """The user's own proxy for a host, if there is one."""

    def setting(name: str) -> str:
        return (environ.get(name) or environ.get(name.upper()) or "").strip()

    url = setting(f"{scheme}_proxy") or setting("all_proxy")
    exempt = [name.lstrip("*.") for name in setting("no_proxy").lower().replace(",", " ").split()]
    if not url or any(not name or f".{host}".endswith(f".{name}") for name in exempt):
        return None
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and parts.hostname:
            return parts
    raise RefusalError("unreachable", host, "The proxy that Terret's environment names is not an http:// proxy.")


async def _through(proxy: SplitResult, address: str, port: int) -> Streams:
    target = authority(address, port)
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    reader, writer = await asyncio.open_connection(proxy.hostname, proxy.port or 80)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(writer.transport.abort)
        writer.write("\r\n".join([*lines, "", ""]).encode())
        if (await reader.readuntil(b"\r\n\r\n")).split()[1:2] != [b"200"]:
            raise ConnectionRefusedError
        on_failure.pop_all()
    return reader, writer
