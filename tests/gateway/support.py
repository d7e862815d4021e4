"""A gateway in a thread, and the least request of each API."""

import asyncio
import contextlib
import socket
import threading
from pathlib import Path

import httpx2

from terret.gateway.models import resolve_model
from terret.gateway.server import Gateway

TOKEN = "run-token-0123456789"
NAMES = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-5", "openai-chat": "gpt-5", "google": "gemini-2.5-flash"}
SHELL = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}


class Served:
    def __init__(self, gateway, model, port):
        self.gateway = gateway
        self.model = model
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        headers = {"authorization": f"Bearer {TOKEN}"}
        self.http = httpx2.Client(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=20)

    @property
    def evidence(self):
        return self.gateway.evidence

    def request(self, api=None, text="Hello", *, stream=False, main=True, model=None, **fields):
        """The path and the body."""
        api, model = api or self.model.api or "anthropic", model or self.model.name
        message = {"role": "user", "content": text}
        function = {"name": "shell", "parameters": SHELL}
        if api == "google":
            path = f"/v1beta/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}"
            body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
            return path, body | ({"tools": [{"functionDeclarations": [function]}]} if main else {}) | fields
        path, body, tool = {
            "anthropic": (
                "/v1/messages",
                {"messages": [message], "max_tokens": 1000},
                {"name": "shell", "input_schema": SHELL},
            ),
            "openai": ("/v1/responses", {"input": [message]}, {"type": "function", **function}),
            "openai-chat": (
                "/v1/chat/completions",
                {"messages": [message]},
                {"type": "function", "function": function},
            ),
        }[api]
        return path, {"model": model, "stream": stream} | body | ({"tools": [tool]} if main else {}) | fields

    def ask(self, *args, headers=None, **options):
        path, body = self.request(*args, **options)
        return self.http.post(path, json=body, headers=headers)

    def open(self, *args, **options):
        path, body = self.request(*args, stream=True, **options)
        return self.http.stream("POST", path, json=body)


@contextlib.contextmanager
def serving(spec, environ=None, **options):
    model = resolve_model(spec, environ or {}, Path.cwd())
    gateway = Gateway(model, TOKEN, **options)
    loop, stop, bugs = asyncio.new_event_loop(), asyncio.Event(), []
    loop.set_exception_handler(lambda _, context: bugs.append(context))

    async def run():
        try:
            async with gateway.serving(listener):
                await stop.wait()
        except Exception as bug:
            bugs.append(bug)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=loop.run_until_complete, args=(run(),))
        thread.start()
        served = Served(gateway, model, listener.getsockname()[1])
        try:
            yield served
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()
            served.http.close()
    assert not bugs


def through(provider, api, name=None, **options):
    return serving(f"{api}:{name or NAMES[api]}", provider.env(api), **options)
