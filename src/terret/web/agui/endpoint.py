"""`POST /agui` as a route, and as an app of its own."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from terret.base.errors import TerretError
from terret.web.agui.service import Service
from terret.web.guard import Guard, error_response

_KEEP_ALIVE_SECONDS = 15
_STOPPING_SECONDS = 25

Work = Callable[[Callable[[str], None], threading.Event], None]
"""Writes a run's encoded events, and stops early when the event is set. It blocks."""


def agui_app(
    harness: Path | str,
    source_root: Path | str | None = None,
    *,
    model: str | None = None,
    deployment: str | None = None,
    folder: Path | str = ".",
    token: str | None = None,
    allow_origins: Iterable[str] = (),
) -> ASGIApp:
    """An ASGI app that answers `POST /agui` with a run of `harness` in `folder`, and `GET /healthz`.

    `source_root` has no default. `token` defaults to TERRET_TOKEN; with neither, only this machine is served.
    """
    service = Service(
        folder=Path(folder).absolute(),
        harness=Path(harness).absolute(),
        source_root=None if source_root is None else Path(source_root).absolute(),
        model=model,
        deployment=deployment,
    )
    if token is None:
        token = os.environ.get("TERRET_TOKEN") or None
    return Guard(unguarded_app(service), token=token, allow_origins=allow_origins, any_host=True)


def unguarded_app(service: Service) -> Starlette:
    def no_route(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        code = "not-found" if error.status_code == 404 else "method-not-allowed"
        response = error_response(error.status_code, TerretError(code, f"{error.detail}.", "POST to /agui."))
        response.headers.update(error.headers or {})
        return response

    return Starlette(routes=[agui_route(service)], exception_handlers={404: no_route, 405: no_route})


def agui_route(service: Service) -> Route:
    """It must be served behind a Guard."""

    def accept(body: bytes) -> Work:
        # The SDK and the pipeline take a second to import, which a server's start need not wait for.
        from terret.web.agui.turn import Turn

        return Turn(service, body).perform

    async def endpoint(request: Request) -> Response:
        try:
            return _RunResponse(await run_in_threadpool(accept, await request.body()))
        except TerretError as error:
            return error_response(400, error)

    return Route("/agui", endpoint, methods=["POST"])


class _RunResponse(Response):
    """Does the work on a thread. A disconnect or a stopping server cancels it, and then waits for its receipt."""

    media_type = "text/event-stream"

    def __init__(self, work: Work) -> None:
        self.status_code = 200
        self.background = None
        self.init_headers({"X-Accel-Buffering": "no"})
        self._work = work
        self._cancel = threading.Event()
        self._chunks: asyncio.Queue[str | None] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        threading.Thread(target=self._perform, args=(asyncio.get_running_loop(),), name="terret-agui").start()
        relay, gone = asyncio.create_task(self._relay(send)), asyncio.create_task(disconnected())
        try:
            await asyncio.wait([relay, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._cancel.set()
            gone.cancel()
            with anyio.move_on_after(_STOPPING_SECONDS, shield=True):
                await relay

    def _perform(self, loop: asyncio.AbstractEventLoop) -> None:
        def write(chunk: str | None) -> None:
            with contextlib.suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(self._chunks.put_nowait, chunk)

        try:
            self._work(write, self._cancel)
        finally:
            write(None)

    async def _relay(self, send: Send) -> None:
        async def deliver(message: Message) -> None:
            try:
                await send(message)
            except OSError:
                self._cancel.set()

        await deliver({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        while (chunk := await self._next_chunk()) is not None:
            await deliver({"type": "http.response.body", "body": chunk.encode(), "more_body": True})
        await deliver({"type": "http.response.body", "body": b""})

    async def _next_chunk(self) -> str | None:
        """Clients and proxies give up on a silent stream, and a build can be silent for long."""
        try:
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                return await self._chunks.get()
        except TimeoutError:
            return ": still running\n\n"
