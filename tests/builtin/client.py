"""A client that checks that every line from the runtime is ACP, and the two ways to start the runtime."""

import asyncio
import contextlib
import itertools
import json
import socket
import sys
from asyncio.subprocess import PIPE

import acp

from terret.gateway.models import resolve_model
from terret.gateway.server import Gateway
from terret.runtimes.builtin.providers import connect
from terret.runtimes.builtin.server import BuiltinAgent
from terret.runtimes.builtin.settings import take_settings
from terret.runtimes.builtin.tools.shell import Shell

MODELS = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-5.5", "openai-chat": "local", "google": "gemini-3.8-flash"}
TOKEN = "run-token-0123456789"

COMMAND = [sys.executable, "-I", "-m", "terret.runtimes.builtin"]


class RpcError(Exception):
    pass


class Client:
    def __init__(self, reader, writer, folder, process=None):
        self.reader = reader
        self.writer = writer
        self.process = process
        self.folder = folder
        self.session = None
        self.updates = []
        self._ids = itertools.count()

    def send(self, **message):
        self.writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def request(self, method, **params):
        self.updates = []
        self.send(id=(request_id := next(self._ids)), method=method, params=params)
        while line := await self.reader.readline():
            message = json.loads(line)
            assert message["jsonrpc"] == "2.0"
            if message.get("method") == "session/update":
                self.updates.append(message["params"]["update"])
                continue
            assert message["id"] == request_id
            if "error" in message:
                raise RpcError(message["error"]["message"])
            return message["result"]
        raise EOFError("the runtime exited")

    async def open(self, instructions=None, load=None, **params):
        params = {"cwd": str(self.folder), "mcpServers": [], **params}
        if instructions:
            params["_meta"] = {"systemPrompt": {"append": instructions}}
        if load:
            await self.request("session/load", sessionId=load, **params)
        self.session = load or (await self.request("session/new", **params))["sessionId"]

    async def prompt(self, text):
        result = await self.request("session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}])
        return result["stopReason"]

    def cancel(self):
        self.send(method="session/cancel", params={"sessionId": self.session})

    def seen(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.seen(kind))


@contextlib.asynccontextmanager
async def gateway(provider, api, folder):
    """A real gateway in front of `provider`. Yields the runtime's variables."""
    model = resolve_model(f"{api}:{MODELS[api]}", provider.env(api), folder)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with Gateway(model, TOKEN).serving(listener):
            yield {
                "TERRET_GATEWAY_URL": f"http://127.0.0.1:{listener.getsockname()[1]}",
                "TERRET_GATEWAY_TOKEN": TOKEN,
                "TERRET_MODEL_API": api,
                "TERRET_MODEL_NAME": model.name,
            }


@contextlib.asynccontextmanager
async def as_process(env, folder):
    process = await asyncio.create_subprocess_exec(*COMMAND, env=env, stdin=PIPE, stdout=PIPE, limit=1 << 24)
    try:
        client = Client(process.stdout, process.stdin, folder, process)
        assert (await client.request("initialize", protocolVersion=1))["agentCapabilities"]["loadSession"]
        yield client
    finally:
        process.stdin.close()
        await asyncio.wait_for(process.wait(), 20)


@contextlib.asynccontextmanager
async def in_process(env, folder):
    """The same agent on a socket pair, which saves the seconds that a start takes."""
    settings = take_settings(env := dict(env))
    ours, theirs = [await asyncio.open_connection(sock=end, limit=1 << 24) for end in socket.socketpair()]
    agent = BuiltinAgent(connect(settings), settings.tools, shell := Shell(env))
    serving = asyncio.create_task(acp.run_agent(agent, theirs[1], theirs[0]))
    try:
        yield Client(*ours, folder)
    finally:
        ours[1].close()
        await serving
        shell.close()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
