"""Being the client of another MCP server, and serving its tools again, so that every agent sees one kind of server."""

import asyncio
import json
import re
from collections.abc import Callable
from typing import Any

import httpx2
from mcp import Client, MCPError, SessionNotFoundError
from mcp.server import Server, ServerRequestContext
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
_ANY_OUTPUT_SINCE = "2026-07-28"
"""Before this version of the protocol, a structured result had to be an object."""


class Relay:
    def __init__(
        self, connection: Connection, open_shell: OpenShell, prelude: str, warn: Callable[[str], None]
    ) -> None:
        self._connection = connection
        self._command = Command(connection, open_shell, prelude) if connection.transport == "stdio" else None
        self._warn = warn
        self._client: Client | None = None
        self._calls = 0
        self._settled = asyncio.Event()
        """Clear while `_client` is about to be replaced."""
        self._renew = asyncio.Event()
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
        try:
            while True:
                streams = self._command.streams() if self._command else url_streams(self._connection)
                async with Client(streams, cache=None, validate_tool_results=False) as client:
                    if not listed.is_set():
                        self._tools, self._instructions = await _all_tools(client), client.instructions
                    self._client = client
                    self._renew.clear()
                    self._settled.set()
                    listed.set()
                    await self._renew.wait()
        except Exception as error:
            return self._reason(error)
        finally:
            self._client = None
            self._settled.set()

    async def _list_tools(self, context: ServerRequestContext[Any], _params: object) -> ListToolsResult:
        tools = self._tools
        if context.protocol_version < _ANY_OUTPUT_SINCE:
            tools = [_with_object_output(tool) for tool in tools]
        return ListToolsResult(tools=tools)

    async def _call_tool(self, context: ServerRequestContext[Any], params: CallToolRequestParams) -> CallToolResult:
        try:
            try:
                result = await self._call(params)
            except SessionNotFoundError:  # the server has not run the call, so it is safe to repeat
                result = await self._call(params)
            return result if context.protocol_version >= _ANY_OUTPUT_SINCE else _as_object_or_text(result)
        except Exception as error:
            why = self._reason(error)
            if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED:
                self._lost(why)
        text = f"MCP server {self._connection.alias} failed: {why}."
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)

    async def _call(self, params: CallToolRequestParams) -> CallToolResult:
        """Once the server has forgotten the session, and no call is left in it, a new one is opened."""
        await asyncio.wait_for(self._settled.wait(), START_SECONDS)
        if (client := self._client) is None:
            raise ConnectionError("its connection is lost")
        self._calls += 1
        try:
            return await client.call_tool(params.name, params.arguments, _CALL_SECONDS)
        except SessionNotFoundError:
            if self._client is client:
                self._settled.clear()
            raise
        finally:
            self._calls -= 1
            if not (self._calls or self._settled.is_set()):
                self._renew.set()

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
        if isinstance(error, MCPError) and isinstance(error.__cause__, httpx2.RequestError):
            error = error.__cause__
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
    if not client.server_capabilities.tools:
        return tools
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if (cursor := page.next_cursor) is None:  # an empty cursor is one like any other
            return tools
    raise ValueError(f"its list of tools has more than {_MAX_PAGES} pages")


def _with_object_output(tool: Tool) -> Tool:
    fits = tool.output_schema is None or tool.output_schema.get("type") == "object"
    return tool if fits else tool.model_copy(update={"output_schema": None})


def _as_object_or_text(result: CallToolResult) -> CallToolResult:
    if isinstance(result.structured_content, dict | None):
        return result
    content = result.content or [TextContent(type="text", text=json.dumps(result.structured_content))]
    return CallToolResult(content=content, is_error=result.is_error)
