"""Reaching another MCP server: a command in the sandbox, or a URL."""

import asyncio
import base64
import contextlib
import shlex
import socket
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import unquote, urlsplit

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from terret.mcp.connections import Connection, without_login

OpenShell = Callable[[], socket.socket]

_MAX_MESSAGE_BYTES = 16 * 1024 * 1024
_TAIL_BYTES = 2000
_CONNECT_SECONDS = 30
_QUIET_SECONDS = 24 * 3600


class Command:
    """A server on standard input and output, in a shell of the sandbox."""

    def __init__(self, connection: Connection, open_shell: OpenShell, prelude: str) -> None:
        """`prelude` runs in the shell first."""
        self._connection = connection
        self._open_shell = open_shell
        self._prelude = prelude
        self._log = f'"${{TMPDIR:-/tmp}}"/mcp-{connection.alias}.log'
        self._noise = b""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        exports = "".join(f"export {shlex.quote(f'{key}={value}')}; " for key, value in self._connection.env.items())
        start = f"exec sh -c {shlex.quote(self._connection.command)} 2>{self._log}"
        reader, writer = await asyncio.open_connection(sock=self._open_shell(), limit=_MAX_MESSAGE_BYTES)
        incoming, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
        sent, outgoing = anyio.create_memory_object_stream[SessionMessage]()

        async def read() -> None:
            with incoming, contextlib.suppress(OSError, ValueError, anyio.BrokenResourceError):
                while line := await reader.readline():
                    if message := self._parse(line):
                        await incoming.send(message)

        async def write() -> None:
            with outgoing, contextlib.suppress(OSError):
                async for each in outgoing:
                    writer.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                    await writer.drain()

        with contextlib.closing(writer), received, sent:
            # A shell reads ahead, so nothing more is sent until it shows that it has the whole line.
            writer.write(f"{self._prelude}{exports}echo; {start}\n".encode(errors="surrogateescape"))
            await reader.readline()
            async with anyio.create_task_group() as group:
                group.start_soon(read)
                group.start_soon(write)
                yield received, sent
                group.cancel_scope.cancel()

    async def last_output(self) -> str:
        """The end of its standard error, and of any standard output that was no message."""
        errors = b""
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                reader, writer = await asyncio.open_connection(sock=self._open_shell())
                with contextlib.closing(writer):
                    writer.write(f"exec tail -c {_TAIL_BYTES} {self._log} 2>/dev/null\n".encode())
                    while len(errors) < _TAIL_BYTES and (chunk := await reader.read(_TAIL_BYTES)):
                        errors += chunk
        return (self._noise + errors).decode(errors="replace").strip()

    def _parse(self, line: bytes) -> SessionMessage | None:
        try:
            return SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False))
        except ValueError:
            self._noise = (self._noise + line)[-_TAIL_BYTES:]
            return None


@contextlib.asynccontextmanager
async def url_streams(connection: Connection) -> AsyncIterator[Any]:
    """The SDK follows a redirect, or an address that the server names, only within the URL's own origin."""
    parts, headers = urlsplit(connection.url), dict(connection.headers)
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers.setdefault("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    url = without_login(parts)
    if connection.transport == "sse":
        async with sse_client(
            url, headers, _CONNECT_SECONDS, _QUIET_SECONDS, max_sse_event_size=_MAX_MESSAGE_BYTES
        ) as streams:
            yield streams
        return
    async with (
        httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None)) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=_MAX_MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams
