"""A stand-in for a model provider on loopback. It speaks all four APIs, answers from a script, and fails on request."""

import json
import math
import socket
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from terret.base.errors import RunError
from terret.gateway.answers import Answer, error_body
from terret.gateway.calls import find_route, read_call
from terret.gateway.script import Rule, Say, Script, load_script
from terret.gateway.scripted import ScriptedModel, write_out

KEY = "sk-dummy-0123456789abcdefghij"


@dataclass
class Request:
    path: str
    """With the query."""
    headers: dict
    """With lower-case names."""
    data: bytes
    body: dict | None
    main: bool
    at: float = field(default_factory=time.time, compare=False)


@dataclass
class _Fault:
    apply: object
    times: float
    main_only: bool


@dataclass
class _Reply:
    status: int
    headers: dict
    chunks: list
    cut: bool = False
    hold: threading.Event | None = None


class Provider:
    """`with Provider("script:FILE") as provider:`. Without a script it says "Done.". With `key=None` it needs no key.

    `input_tokens`, `output_tokens` and `cached_tokens` sum the answers that it gave whole and with usage. Each fault
    applies to the next `times` requests (None: all), or with `main_only=True` to those that offer tools.
    """

    def __init__(self, script=None, key=KEY, *, cached_share=0.0, workspace=None, host="127.0.0.1"):
        self.key = key
        self._host = host
        self.requests = []
        self.input_tokens = self.output_tokens = self.cached_tokens = 0
        done = Script(Path("default"), (Rule(Say("Done.")),))
        self._model = ScriptedModel(load_script(Path(script.removeprefix("script:"))) if script else done, workspace)
        self._cached_share = cached_share
        self._faults = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._holds = []

    def __enter__(self):
        self._server = _Server((self._host, 0), _Handler)
        self._server.provider = self
        self.url = f"http://{self._host}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for event in (self._closed, *self._holds):
            event.set()
        self._server.shutdown()
        self._server.server_close()

    def env(self, api):
        """The key and base URL variables that point `api` here."""
        key, url, path = {
            "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
            "google": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
        }.get(api, ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"))
        return {url: self.url + path} | ({key: self.key} if self.key else {})

    def fail(self, status, body=None, headers=None, held=False, **when):
        """Answers with any status. `body` is a message for the API's own error form, a dict, bytes or chunks.

        With `held`, the second half of the chunks waits for the provider's end.
        """

        def apply(call, _):
            data = json.dumps(body).encode() if isinstance(body, dict) else body
            if not isinstance(data, bytes | list):
                data = error_body(call.route.api, status, body or "Injected fault")
            all_headers, hold = {"content-type": "application/json"} | (headers or {}), self._closed if held else None
            return _Reply(status, all_headers, data if isinstance(data, list) else [data], hold=hold)

        self._add(apply, **when)

    def cut(self, **when):
        """Closes the connection midway through the answer."""
        self._add(lambda _, reply: replace(reply, chunks=_first_half(reply.chunks), cut=True), **when)

    def stream_error(self, message="Overloaded", **when):
        """Ends a stream midway with the API's error event."""

        def apply(call, reply):
            error = error_body(call.route.api, 529, message)
            if call.route.api == "openai":
                event = {"type": "error", "code": "server_error", "message": message, "sequence_number": 99}
                error = json.dumps(event).encode()
            name = b"event: error\n" if call.route.api in ("anthropic", "openai") else b""
            whole_events = reply.chunks[: len(reply.chunks) // 2]
            return replace(reply, chunks=[*whole_events, name + b"data: " + error + b"\n\n"])

        self._add(apply, **when)

    def omit_usage(self, **when):
        self._add(lambda _, reply: replace(reply, chunks=[_without_usage(chunk) for chunk in reply.chunks]), **when)

    def hold(self, **when):
        """Sends the first half of the answer, and the rest once the returned event is set."""
        self._holds.append(event := threading.Event())
        self._add(lambda _, reply: replace(reply, hold=event), **when)
        return event

    def _add(self, apply, times=1, main_only=False):
        self._faults.append(_Fault(apply, math.inf if times is None else times, main_only))

    def _reply(self, path, headers, data):
        route = find_route(path)
        call = read_call(route, data) if route else None
        self.requests.append(Request(path, headers, data, call and call.body, bool(call and call.main)))
        if not call:
            return _error("openai", 404, "No such route")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        key = headers.get("x-api-key") or headers.get("x-goog-api-key") or bearer
        if self.key and key != self.key:
            return _error(route.api, 401, f"Incorrect API key provided: {key}")
        try:
            move = self._model.move(call)
        except RunError as error:
            return _error(route.api, 400, error.message)
        self._closed.wait(move.delay)
        return self._answer(call, move.outcome)

    def _answer(self, call, outcome):
        answered = isinstance(outcome, Answer) and not call.route.counts_tokens
        if answered:
            usage = replace(outcome.usage, cache_read=int(outcome.usage.input * self._cached_share))
            outcome = replace(outcome, usage=usage)
        status, content_type, chunks = write_out(call, outcome)
        reply = _Reply(status, {"content-type": content_type.decode()}, chunks)
        with self._lock:
            if fault := next((f for f in self._faults if f.times > 0 and (call.main or not f.main_only)), None):
                fault.times -= 1
                reply = fault.apply(call, reply)
            if answered and reply.chunks is chunks:
                self.input_tokens += usage.input
                self.output_tokens += usage.output
                self.cached_tokens += usage.cache_read
        return reply


def _error(api, status, message):
    return _Reply(status, {"content-type": "application/json"}, [error_body(api, status, message)])


def _first_half(chunks):
    return chunks[: len(chunks) // 2] or [chunks[0][: len(chunks[0]) // 2]]


def _without_usage(chunk):
    start = chunk.find(b"{")
    if start < 0:
        return chunk
    event = json.loads(chunk[start:], object_hook=lambda node: {k: v for k, v in node.items() if "usage" not in k})
    return chunk[:start] + json.dumps(event).encode() + b"\n\n"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.provider._reply(self.path, headers, data)
        self.send_response(reply.status)
        for name, value in (reply.headers | {"transfer-encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for number, chunk in enumerate(reply.chunks):
            if reply.hold and number == len(reply.chunks) // 2:
                reply.hold.wait()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunk else b"")
        if reply.cut:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
        else:
            self.wfile.write(b"0\r\n\r\n")

    def do_GET(self):
        self.server.provider.requests.append(Request(self.path, dict(self.headers), b"", None, False))
        self.send_error(404)

    def log_message(self, *_):
        pass
