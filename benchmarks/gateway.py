"""What the gateway adds to the first byte of an answer, and what a long stream does to its memory.

    python benchmarks/gateway.py [--requests N] [--megabytes N]

The client, the gateway and a stand-in provider are three processes. Direct and relayed requests alternate.
Exits 1 if a target is missed.
"""

import argparse
import asyncio
import contextlib
import http.client
import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

MAX_ADDED_MS = 5
MAX_GROWTH_MB = 10
MODEL = "claude-sonnet-4-5"
TOKEN = "benchmark-token"


def event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.chunk(event("message_start", message={"usage": {"input_tokens": 10, "output_tokens": 1}}))
        deltas = event("content_block_delta", index=0, delta={"type": "text_delta", "text": "word " * 30}) * 64
        for _ in range(int(self.headers["x-megabytes"]) * 10**6 // len(deltas)):
            self.chunk(deltas)
        self.chunk(event("message_delta", usage={"output_tokens": 5}) + event("message_stop"))
        self.chunk(b"")

    def chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_: object) -> None:
        pass


def run_provider() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    print(server.server_port, flush=True)
    server.serve_forever()


async def run_gateway(provider_port: str, max_cost: str) -> None:
    from terret.gateway.evidence import Budget, WatchedSkill
    from terret.gateway.models import resolve_model
    from terret.gateway.server import Gateway

    environ = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{provider_port}", "ANTHROPIC_API_KEY": "sk-dummy-benchmark"}
    model = resolve_model(f"anthropic:{MODEL}", environ, Path.cwd())
    skills = [WatchedSkill("review", "A body that is never sent.", "A description.")]
    gateway = Gateway(model, TOKEN, Budget(max_cost=float(max_cost) or None), skills)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with gateway.serving(listener):
            print(listener.getsockname()[1], flush=True)
            await asyncio.Event().wait()


@contextlib.contextmanager
def process(*role: object) -> Iterator[tuple[http.client.HTTPConnection, psutil.Process]]:
    with subprocess.Popen([sys.executable, __file__, "--role", *map(str, role)], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout
            yield http.client.HTTPConnection("127.0.0.1", int(child.stdout.readline())), psutil.Process(child.pid)
        finally:
            child.terminate()


def request_body(kilobytes: int) -> bytes:
    """A conversation with one tool round trip for each kilobyte."""
    call = {"type": "tool_use", "id": "toolu_1", "name": "shell", "input": {"command": "cat a.py"}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "    total = add(total, 1)\n" * 29}
    messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}] * kilobytes
    tools = [{"name": "shell", "input_schema": {"type": "object"}}]
    body = {"model": MODEL, "max_tokens": 32_000, "stream": True, "tools": tools, "messages": messages}
    return json.dumps(body).encode()


def send(connection: http.client.HTTPConnection, body: bytes, megabytes: int = 0) -> http.client.HTTPResponse:
    connection.request("POST", "/v1/messages", body, {"x-api-key": TOKEN, "x-megabytes": str(megabytes)})
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(response.read().decode())
    return response


def first_byte_ms(connection: http.client.HTTPConnection, body: bytes) -> float:
    began = time.perf_counter()
    response = send(connection, body)
    response.read(1)
    elapsed = time.perf_counter() - began
    response.read()
    return elapsed * 1000


def long_stream(connection: http.client.HTTPConnection, watched: psutil.Process, megabytes: int) -> tuple[float, float]:
    """Megabytes a second, and the most that the memory of `watched` grew by, in megabytes."""
    before = peak = watched.memory_info().rss
    began, size = time.perf_counter(), 0
    response = send(connection, request_body(1), megabytes)
    while data := response.read(10**6):
        size += len(data)
        peak = max(peak, watched.memory_info().rss)
    return size / 1e6 / (time.perf_counter() - began), (peak - before) / 1e6


def measure(requests: int, megabytes: int) -> bool:
    added = []
    print(f"{'Median first byte, ms':<34}{'direct':>8}{'gateway':>9}{'added':>8}")
    with process("provider") as (direct, provider):
        for label, max_cost in (("", 0), (", with --max-cost", 1000)):
            with process("gateway", direct.port, max_cost) as (relayed, gateway):
                first_byte_ms(relayed, request_body(1))
                time.sleep(2)  # the prices load after the first answer
                for kilobytes in (1, 100):
                    body = request_body(kilobytes)
                    pairs = [(first_byte_ms(direct, body), first_byte_ms(relayed, body)) for _ in range(requests)]
                    bare, through = (statistics.median(times) for times in zip(*pairs, strict=True))
                    added.append(through - bare)
                    print(f"{f'{kilobytes} KB request{label}':<34}{bare:8.2f}{through:9.2f}{added[-1]:8.2f}")
                if max_cost:
                    bare_speed, _ = long_stream(direct, provider, megabytes)
                    speed, growth = long_stream(relayed, gateway, megabytes)
    print(f"{f'{megabytes} MB stream, MB/s':<34}{bare_speed:8.0f}{speed:9.0f}")
    print(f"{f'{megabytes} MB stream, memory growth, MB':<42}{growth:9.1f}")
    met = max(added) <= MAX_ADDED_MS and growth <= MAX_GROWTH_MB
    print(f"Targets ({MAX_ADDED_MS} ms added, {MAX_GROWTH_MB} MB of growth): {'met' if met else 'missed'}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, choices=range(1, 1000), default=300, metavar="N")
    parser.add_argument("--megabytes", type=int, default=100, metavar="N")
    parser.add_argument("--role", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role == ["provider"]:
        run_provider()
    elif options.role:
        asyncio.run(run_gateway(*options.role[1:]))
    else:
        sys.exit(0 if measure(options.requests, options.megabytes) else 1)


if __name__ == "__main__":
    main()
