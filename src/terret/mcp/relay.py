"""Being the client of another MCP server, and serving its tools again, so that every agent sees one kind of server."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from mcp import Client, MCPError
from mcp.server import Server
from mcp.types import CONNECTION_CLOSED, CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool

from terret.base.errors import RunError
from terret.base.terminal import strip_escapes
from terret.gateway.wire import Handler
from terret.mcp.connections import Connection
from terret.mcp.http import served
from terret.mcp.server import keep_logs_quiet
from terret.mcp.transports import Command, OpenShell, url_streams

START_SECONDS = 60
_CALL_SECONDS = 540
_MAX_PAGES = 100


class Relay:
    def __init__(
        self, connection: Connection, open_shell: OpenShell, prelude: str, warn: Callable[[str], None]
    ) -> None:
        self._connection = connection
        self._command = Command(connection, open_shell, prelude) if connection.transport == "stdio" else None
        self._warn = warn
        self._client: Client | None = None
        self._tools: list[Tool] = []
        self._instructions: str | None = None

    async def serve(self, ready: "asyncio.Future[Handler]") -> None:
        """Gives `ready` the handler and serves until it is cancelled. Raises RunError if the server does not start."""
        keep_logs_quiet()
        listed = asyncio.Event()
        holding = asyncio.create_task(self._hold(listed))
        waiting = asyncio.create_task(listed.wait())
        try:
            await asyncio.wait([holding, waiting], timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not listed.is_set():
                why = holding.result() if holding.done() else f"it did not answer within {START_SECONDS} seconds"
                raise await self._start_failure(why)
            server: Server[Any] = Server(
                self._connection.alias,
                instructions=self._instructions,
                on_list_tools=self._list_tools,
                on_call_tool=self._call_tool,
            )
            async with served(server) as handler:
                ready.set_result(handler)
                self._lost(await asyncio.shield(holding))
                await asyncio.Event().wait()
        finally:
            waiting.cancel()
            while not holding.done():  # a second cancellation cuts short a goodbye that the server does not answer
                holding.cancel()
                await asyncio.wait([holding], timeout=1)

    async def _hold(self, listed: asyncio.Event) -> str:
        """Keeps the connection, in a task of its own as the SDK demands. Returns why it ended."""
        streams = self._command.streams() if self._command else url_streams(self._connection)
        try:
            async with Client(streams, cache=None, validate_tool_results=False) as client:
                self._tools, self._instructions = await _all_tools(client), client.instructions
                self._client = client
                listed.set()
                await asyncio.Event().wait()
        except Exception as error:
            return self._reason(error)
        finally:
            self._client = None
        return "it closed the connection"

    async def _list_tools(self, _context: object, _params: object) -> ListToolsResult:
        return ListToolsResult(tools=self._tools)

    async def _call_tool(self, _context: object, params: CallToolRequestParams) -> CallToolResult:
        why = "its connection is lost"
        try:
            if self._client:
                return await self._client.call_tool(params.name, params.arguments, _CALL_SECONDS)
        except Exception as error:
            why = self._reason(error)
            if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED:
                self._lost(why)
        text = f"MCP server {self._connection.alias} failed: {why}."
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)

    def _lost(self, why: str) -> None:
        self._warn(f"MCP server `{self._connection.name}` stopped during the run: {why}.")

    async def _start_failure(self, why: str) -> RunError:
        name, shown = self._connection.name, self._connection.shown
        if not self._command:
            advice = "Check that it is running, and that its transport and URL are right."
            return RunError("integration", f"MCP server `{name}` at {shown} did not connect: {why}.", advice)
        output = self._without_secrets(await self._command.last_output())
        ending = f" Its last output:\n{output}" if output else " It printed nothing."
        advice = "Correct its command. It runs in the sandbox, so what it needs must be installed already."
        return RunError("integration", f"MCP server `{name}` did not start: {why}.{ending}", advice)

    def _reason(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        text = str(error).partition("\n")[0] or type(error).__name__
        text = re.sub(r"(https?://)(?:[^/\s]*@)?([^/\s?#']*)[^\s']*", r"\1\2", text)
        return self._without_secrets(text)[:500].rstrip(".")

    def _without_secrets(self, text: str) -> str:
        for secret in (secret for secret in self._connection.secrets if len(secret) > 3):
            text = text.replace(secret, "[redacted]")
        return strip_escapes(text)


async def _all_tools(client: Client) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools
