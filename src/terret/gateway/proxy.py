"""An HTTP proxy that leads to the allowed hosts alone. It can share the gateway's port, or be served on its own."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Protocol

import h11

from terret.base.own_ports import BROWSER_HEADER
from terret.gateway.dialling import Reason, RefusalError, Streams, dial, outer_proxy
from terret.gateway.hosts import HostPattern, authority, split_authority
from terret.gateway.wire import Exchange

_MAX_OPEN = 192
"""Fewer than the port takes, so that downloads leave room for the model's requests."""
_READ_BYTES = 256 * 1024
_MAX_HELLO_BYTES = 64 * 1024
_TLS_HANDSHAKE = b"\x16"
_URL = re.compile(r"http://([^/?#]*)([^#]*)", re.IGNORECASE)
_HOP_HEADERS = frozenset(b"connection keep-alive proxy-connection proxy-authorization te trailer upgrade".split())
_STATUS: Mapping[Reason, int] = {"malformed": 400, "unreachable": 502}


def is_for_proxy(exchange: Exchange) -> bool:
    return exchange.method == "CONNECT" or not exchange.target.startswith("/")


class NotListeningError(RefusalError):
    """A nearby server is not up, which says nothing about egress."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__("unreachable", authority(host, port), f"Nothing answers at {authority(host, port)}.")


class Nearby(Protocol):
    """Where a browser's proxy leads besides the internet."""

    def serves(self, host: str, port: int) -> bool: ...

    async def dial(self, host: str, port: int) -> Streams: ...


class Proxy:
    """`note` is told of each connection: its `HOST:PORT`, and the reason if it was refused.

    `metered` names hosts that must be reached through the gateway. `environ` may name the user's own proxy.
    """

    def __init__(
        self,
        allowed: Collection[HostPattern],
        note: Callable[[str, Reason | None], None],
        environ: Mapping[str, str],
        metered: Collection[str] = (),
        nearby: Nearby | None = None,
    ) -> None:
        self._allowed = allowed
        self._note = note
        self._environ = environ
        self._metered = metered
        self._nearby = nearby
        self._open = 0

    async def handle(self, exchange: Exchange) -> None:
        self._open += 1
        try:
            await (self._tunnel(exchange) if exchange.method == "CONNECT" else self._forward(exchange))
        except RefusalError as refusal:
            if not isinstance(refusal, NotListeningError):
                self._note(refusal.host, refusal.reason)
            headers = [(b"content-type", b"text/plain"), (b"connection", b"close")]
            headers += [(b"x-terret-refused", refusal.reason.encode())] * bool(self._nearby)
            await exchange.respond(_STATUS.get(refusal.reason, 403), headers, f"Terret: {refusal.message}\n".encode())
        finally:
            self._open -= 1

    def _check(self, text: str, default_port: int) -> tuple[str, int]:
        """Comes before any lookup, since a query to a name server is a way out too."""
        if (found := split_authority(text)) is None:
            shown = re.sub(r"[^!-~]", "?", text.rpartition("@")[2])[:80]
            raise RefusalError("malformed", shown, "The request does not name a host plainly.")
        host, port = found[0], found[1] or default_port
        target = authority(host, port)
        if self._is_near(host, port):
            return host, port
        if host in self._metered:
            raise RefusalError("model-provider", target, f"{host} serves the model, which only the gateway may call.")
        if not any(pattern.matches(host, port) for pattern in self._allowed):
            raise RefusalError("not-allowed", target, f"{target} is not among the allowed hosts.")
        return host, port

    def _is_near(self, host: str, port: int) -> bool:
        return self._nearby is not None and self._nearby.serves(host, port)

    async def _dial(self, host: str, port: int, scheme: str) -> Streams:
        if self._open > _MAX_OPEN:
            raise RefusalError("unreachable", authority(host, port), "Too many connections are open.")
        if self._nearby and self._is_near(host, port):
            return await self._nearby.dial(host, port)
        streams = await dial(host, port, outer_proxy(self._environ, host, scheme))
        self._note(authority(host, port), None)
        return streams

    async def _tunnel(self, exchange: Exchange) -> None:
        host, port = self._check(exchange.target, 443)
        reader, writer = await self._dial(host, port, "https")
        tasks = []
        try:
            client, early = await exchange.open_tunnel()
            tasks += [asyncio.create_task(_pass_down(reader, client))]
            tasks += [asyncio.create_task(self._pass_up(client, early, writer, port))]
            await tasks[0]
        finally:
            writer.transport.abort()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _pass_up(self, client: socket.socket, data: bytes, writer: asyncio.StreamWriter, port: int) -> None:
        loop = asyncio.get_running_loop()
        try:
            data, name = await _read_hello(client, data or await loop.sock_recv(client, _READ_BYTES))
            if name is not None:  # one address can serve many hosts, and this name chooses among them
                self._check(name, port)
            while data:
                writer.write(data)
                await writer.drain()
                await asyncio.sleep(0)
                data = await loop.sock_recv(client, _READ_BYTES)
            writer.write_eof()
        except (OSError, RefusalError) as error:
            if isinstance(error, RefusalError):
                self._note(error.host, error.reason)
            writer.transport.abort()

    async def _forward(self, exchange: Exchange) -> None:
        if (url := _URL.fullmatch(exchange.target)) is None:
            raise RefusalError("malformed", "", "Only http:// URLs and CONNECT are served.")
        host, port = self._check(url[1], 80)
        reader, writer = await self._dial(host, port, "http")
        origin = h11.Connection(h11.CLIENT)
        headers = [(b"host", authority(host, None if port == 80 else port).encode()), (b"connection", b"close")]
        headers += [header for header in _end_to_end(exchange.headers) if header[0] not in (b"host", b"expect")]
        headers += [(BROWSER_HEADER.encode(), b"1")] * self._is_near(host, port)
        path = url[2] if url[2].startswith("/") else f"/{url[2]}"
        try:
            with contextlib.suppress(h11.ProtocolError):
                writer.write(origin.send(h11.Request(method=exchange.method, target=path, headers=headers)))
                async for chunk in exchange.read_chunks():
                    writer.write(origin.send(h11.Data(chunk)))
                    await writer.drain()
                writer.write(origin.send(h11.EndOfMessage()))
                await _pass_response(origin, reader, exchange)
        finally:
            writer.transport.abort()


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """Two ways of giving a body's length could be read differently at the other end, so only one is kept."""
    kept = [(name, value) for name, value in headers if name not in _HOP_HEADERS]
    chunked = any(name == b"transfer-encoding" for name, _ in kept)
    return [header for header in kept if not (chunked and header[0] == b"content-length")]


async def _pass_response(origin: h11.Connection, reader: asyncio.StreamReader, exchange: Exchange) -> None:
    while not isinstance(event := origin.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            origin.receive_data(await reader.read(_READ_BYTES))
        elif isinstance(event, h11.Response):
            await exchange.start(event.status_code, _end_to_end(event.headers))
        elif isinstance(event, h11.Data):
            await exchange.write(bytes(event.data))
        elif not isinstance(event, h11.InformationalResponse):
            return
    await exchange.finish()


async def _pass_down(reader: asyncio.StreamReader, client: socket.socket) -> None:
    while data := await reader.read(_READ_BYTES):
        await asyncio.get_running_loop().sock_sendall(client, data)


async def _read_hello(client: socket.socket, data: bytes) -> tuple[bytes, str | None]:
    """If `data` begins a TLS handshake, reads its first message whole. Returns all that was read, and the name."""
    if not data.startswith(_TLS_HANDSHAKE):
        return data, None
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    parser = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    more = data
    while more and len(data) <= _READ_BYTES + _MAX_HELLO_BYTES:
        incoming.write(more)
        try:
            parser.do_handshake()
        except ssl.SSLError as error:  # it has no certificate, and so fails at the latest after the name
            if names:
                return data, names[0]
            if not isinstance(error, ssl.SSLWantReadError):
                break
        more = await asyncio.get_running_loop().sock_recv(client, _READ_BYTES)
        data += more
    raise RefusalError("malformed", "", "The TLS handshake could not be read.")
