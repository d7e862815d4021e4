"""Serving a run's agent, over HTTP through its gateway."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

import anyio
from mcp.server import MCPServer, Server

from terret.gateway.relay import JSON_TYPE
from terret.gateway.shapes import parsed
from terret.gateway.wire import Exchange, Handler
from terret.mcp.server import build_server
from terret.mcp.tools import Tools

_CANCELLED = {"code": -32800, "message": "Request cancelled"}


def http_handler(tools: Tools) -> contextlib.AbstractAsyncContextManager[Handler]:
    return served(build_server(tools, starts_jobs=True))


@contextlib.asynccontextmanager
async def served(server: MCPServer | Server[Any]) -> AsyncIterator[Handler]:
    """Yields the handler for a server's route. The gateway has checked the token."""
    app = server.streamable_http_app(json_response=True, stateless_http=True)
    calls: dict[anyio.CancelScope, object] = {}

    async def handle(exchange: Exchange) -> None:
        if exchange.method != "POST":  # the server never speaks first, so it keeps no stream open
            await exchange.respond(405, [(b"allow", b"POST")], b"")
            return
        body = await exchange.read_body()
        # Without sessions, the SDK cannot find the call that a notification cancels.
        match parsed(body):
            case {"method": "tools/call", "id": identity}:
                await call(exchange, body, identity)
                return
            case {"method": "notifications/cancelled", "params": {"requestId": identity}}:
                for scope in (scope for scope, other in calls.items() if other == identity):
                    scope.cancel()
        await _call_asgi(app, exchange, body)

    async def call(exchange: Exchange, body: bytes, identity: object) -> None:
        with anyio.CancelScope() as scope:
            calls[scope] = identity
            try:
                await _call_asgi(app, exchange, body)
            finally:
                del calls[scope]
        if scope.cancelled_caught and not exchange.started:
            answer = {"jsonrpc": "2.0", "id": identity, "error": _CANCELLED}
            await exchange.respond(200, [JSON_TYPE], json.dumps(answer).encode())

    async with server.session_manager.run():
        yield handle


async def _call_asgi(app: Any, exchange: Exchange, body: bytes) -> None:
    bodies = [body]

    async def receive() -> dict[str, Any]:
        if not bodies:
            await asyncio.Event().wait()  # the gateway cancels this handler when the client goes away
        return {"type": "http.request", "body": bodies.pop()}

    async def send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            await exchange.start(message["status"], message.get("headers", []))
            return
        await exchange.write(message.get("body", b""))
        if not message.get("more_body"):
            await exchange.finish()

    scope = {"type": "http", "http_version": "1.1", "scheme": "http", "method": "POST", "path": "/mcp"}
    await app(scope | {"query_string": b"", "headers": exchange.headers}, receive, send)
