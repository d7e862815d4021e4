"""A resolver and a dialler for this process, which lead every connection to one loopback server of the test's."""

import asyncio
import ipaddress
import socket

PUBLIC = "93.184.216.34"


class MadeUpInternet:
    """A name has the addresses in `names`, or else `PUBLIC`. Nothing is ever sent to any of them."""

    def __init__(self, monkeypatch, port):
        self.port, self.names, self.looked_up, self.dialled = port, {}, [], []
        monkeypatch.setattr(asyncio.BaseEventLoop, "getaddrinfo", self._resolve)
        self._connect = asyncio.open_connection
        monkeypatch.setattr(asyncio, "open_connection", self._dial)

    async def _resolve(self, host, port, **_):
        self.looked_up.append(host)
        try:
            addresses = [str(ipaddress.ip_address(host))]
        except ValueError:
            addresses = self.names.get(host, [PUBLIC])
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port)) for address in addresses]

    async def _dial(self, address, port):
        self.dialled.append((address, port))
        return await self._connect("127.0.0.1", self.port)
