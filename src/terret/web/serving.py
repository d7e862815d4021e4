"""Running an app on loopback: its port, its token, and stopping while streams are open."""

import asyncio
import contextlib
import errno
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import anyio
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from terret.base.errors import RefusedError, TerretError
from terret.base.own_ports import own_port
from terret.base.signals import stop_signals
from terret.web.guard import checked_token, error_response

_ADDRESS = "127.0.0.1"
_GRACE_SECONDS = 0.5
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Site:
    listener: socket.socket
    port: int
    token: str = field(repr=False)
    token_generated: bool

    @property
    def url(self) -> str:
        return f"http://{_ADDRESS}:{self.port}"

    def start_url(self, path: str = "/") -> str:
        """A token that the user chose outlives this server, so it is never shown."""
        return f"{self.url}{path}?token={self.token}" if self.token_generated else self.url + path


@contextlib.contextmanager
def open_site(port: int | None, *, usual_port: int) -> Iterator[Site]:
    """Binds `port`, of which 0 is any free one. None is `usual_port`, or a free one if that is taken.

    TERRET_TOKEN leaves the environment here, so that no process started from now on inherits it.
    """
    chosen = os.environ.pop("TERRET_TOKEN", "")
    token = checked_token(chosen) if chosen else secrets.token_urlsafe(32)
    try:
        listener = _listen(usual_port if port is None else port)
    except TerretError:
        if port is not None:
            raise
        listener = _listen(0)
    with listener, own_port(listener.getsockname()[1]):
        yield Site(listener, listener.getsockname()[1], token, token_generated=not chosen)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_ADDRESS, port))
    except OSError as error:
        advice = "Choose another with --port, or any free one with --port 0."
        if error.errno == errno.EADDRINUSE:
            raise TerretError("port-in-use", f"Port {port} is in use.", advice) from None
        raise TerretError("bad-port", f"Port {port} cannot be opened: {error.strerror}.", advice) from None
    # Connections inherit this. Without it, an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(app: ASGIApp, site: Site, *, ready: Callable[[], object], stop: asyncio.Event | None = None) -> None:
    """Calls `ready` once requests are answered, and returns after a signal or `stop`, when all requests have ended."""
    stop = stop or asyncio.Event()
    for number in stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await _Server(_Interruptible(app), ready, stop).serve([site.listener])


class _Interruptible:
    """Can cancel the requests in progress, and still ends each answer properly."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests: set[anyio.CancelScope] = set()

    def interrupt(self) -> None:
        for request in self._requests:
            request.deadline = anyio.current_time() + _GRACE_SECONDS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        last: Message = {}

        async def send_and_note(message: Message) -> None:
            nonlocal last
            await send(message)
            last = message

        with anyio.CancelScope() as request:
            self._requests.add(request)
            try:
                return await self._app(scope, receive, send_and_note)
            finally:
                self._requests.discard(request)
        with anyio.move_on_after(_GRACE_SECONDS):
            if not last:
                error = RefusedError("stopping", "The server is stopping.", "Start it again.")
                await error_response(503, error)(scope, receive, send)
            elif last["type"] == "http.response.start" or last.get("more_body"):
                await send({"type": "http.response.body"})
        return None


class _Server(uvicorn.Server):
    def __init__(self, app: _Interruptible, ready: Callable[[], object], stop: asyncio.Event) -> None:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            log_config=None,
            access_log=False,  # it would hold the start URL
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_PATIENCE_SECONDS,
        )
        super().__init__(config)
        self._app = app
        self._ready = ready
        self._stop = stop

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again when it has stopped, before the caller has cleaned up."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready()

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.interrupt()
        await super().shutdown(sockets)
