"""The relay against the protocol's rules, with the official SDK's client before it and its server behind it."""

import asyncio
import contextlib
import socket

import httpx2
import pytest
import uvicorn
from mcp import Client
from mcp.server import Server
from mcp.types import CallToolResult, ListToolsResult, TextContent, Tool

from terret.base.errors import RunError
from terret.gateway.wire import serve
from terret.mcp.connections import Connection
from terret.mcp.relay import Relay

pytestmark = pytest.mark.slow
ANY = {"type": "object"}


class Remote:
    """A server whose list has a page for each tool. With `sessions` it is of the time before 2026-07-28."""

    def __init__(self, pages, sessions=True):
        self.pages, self.sessions = pages, sessions
        self.waiting, self.cancelled = asyncio.Event(), asyncio.Event()
        self.calls = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/mcp"

    async def list_tools(self, _, params):
        tool, following = self.pages[params and params.cursor]
        return ListToolsResult(tools=[tool], next_cursor=following)

    async def call_tool(self, _, params):
        self.calls += 1
        if params.name == "wait":
            try:
                self.waiting.set()
                await asyncio.Event().wait()
            finally:
                self.cancelled.set()
        text = TextContent(type="text", text="x" * (params.arguments or {}).get("size", 1))
        return CallToolResult(content=[text], structured_content=[1] if params.name == "numbers" else None)

    @contextlib.asynccontextmanager
    async def running(self):
        server = Server("remote", on_list_tools=self.list_tools, on_call_tool=self.call_tool)
        inner = server.streamable_http_app()

        async def app(scope, receive, send):
            if scope["method"] == "GET" or (self.sessions and (b"mcp-method", b"server/discover") in scope["headers"]):
                await send({"type": "http.response.start", "status": 405})
                return await send({"type": "http.response.body"})
            return await inner(scope, receive, send)

        web = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=0.1))
        async with server.session_manager.run():
            serving = asyncio.create_task(web.serve([self.listener.dup()]))
            try:
                yield
            finally:
                web.should_exit = True
                await serving


@contextlib.asynccontextmanager
async def relayed(remote, warnings):
    """Yields the URL that an agent is given."""
    ready = asyncio.get_running_loop().create_future()
    relay = Relay(Connection("remote", "http", url=remote.url), None, "", warnings.append)
    serving = asyncio.create_task(relay.serve(ready))
    try:
        await asyncio.wait([ready, serving], return_when=asyncio.FIRST_COMPLETED)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with serve(listener, serving.result() if serving.done() else ready.result()):
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        serving.cancel()
        await asyncio.wait([serving])
        remote.listener.close()


def tool(name, **fields):
    return Tool(name=name, input_schema=ANY, **fields)


def run(test):
    asyncio.run(asyncio.wait_for(test, 60))


def test_an_empty_cursor_leads_on_and_a_list_without_end_is_refused():
    async def test():
        remote = Remote({None: (tool("first"), ""), "": (tool("second"), None)})
        async with remote.running(), relayed(remote, []) as url, Client(url) as agent:
            assert [each.name for each in (await agent.list_tools()).tools] == ["first", "second"]
        endless = Remote({None: (tool("first"), "a"), "a": (tool("again"), "a")})
        async with endless.running():
            with pytest.raises(RunError, match="more than 100 pages"):
                async with relayed(endless, []):
                    pass

    run(test())


def test_a_large_result_passes_and_a_restarted_server_gets_a_new_session():
    async def test():
        remote, warnings = Remote({None: (tool("say"), None)}), []
        async with contextlib.AsyncExitStack() as first:
            await first.enter_async_context(remote.running())
            async with relayed(remote, warnings) as url, httpx2.AsyncClient(trust_env=False) as http:

                async def call(size=1):
                    params = {"name": "say", "arguments": {"size": size}}
                    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
                    reply = await http.post(url, json=request, timeout=50)
                    return reply.json()["result"]["content"][0]["text"]

                assert len(await call(2_000_000)) == 2_000_000
                await first.aclose()
                async with remote.running():
                    assert await asyncio.gather(call(), call(), call()) == ["x"] * 3
        assert (remote.calls, warnings) == (4, [])

    run(test())


@pytest.mark.parametrize("how", ["notification", "disconnect", "client"])
def test_a_cancelled_call_is_cancelled_at_the_server(how):
    async def test():
        remote = Remote({None: (tool("wait"), None)})
        http = httpx2.AsyncClient(trust_env=False, timeout=50)
        async with remote.running(), relayed(remote, []) as url, Client(url) as agent, http:
            request = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "wait"}}
            call = asyncio.create_task(agent.call_tool("wait") if how == "client" else http.post(url, json=request))
            await remote.waiting.wait()
            if how == "notification":
                cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
                assert (await http.post(url, json=cancel)).status_code == 202
                assert (await asyncio.wait_for(call, 20)).json()["error"]["code"] == -32800
            call.cancel()
            await asyncio.wait_for(remote.cancelled.wait(), 20)

    run(test())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_new_servers_tool_that_returns_no_object_serves_an_agent_of_either_time(mode):
    async def test():
        remote = Remote({None: (tool("numbers", output_schema={"type": "array"}), None)}, sessions=False)
        async with remote.running(), relayed(remote, []) as url, Client(url, mode=mode) as agent:
            assert [each.name for each in (await agent.list_tools()).tools] == ["numbers"]
            assert (await agent.call_tool("numbers")).content[0].text == "x"

    run(test())
