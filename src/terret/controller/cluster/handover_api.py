"""The controller's two routes: it hands resources over, and follows what the gateway reports of them."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from terret.control.store import last_change
from terret.controller.cluster.documents import Document, Key
from terret.controller.cluster.mirror import Mirror
from terret.runs.cluster.remote import HEARTBEAT_SECONDS

_LOOK_SECONDS = 0.04
_SETTLED_SECONDS = 2


async def _take(request: Request) -> Response:
    body, state = await request.json(), request.app.state
    await asyncio.to_thread(state.mirror.take, body["documents"], body["gone"], body["kept"])
    state.controller.wake()
    return JSONResponse({})


class _Reports(StreamingResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with scope["app"].state.mirror.followed():
            await super().__call__(scope, receive, send)


async def _follow(request: Request) -> Response:
    lines = _changes(request.app.state.mirror, request.app.state.controller.stop_wanted)
    return _Reports(lines, media_type="application/x-ndjson")


async def _changes(mirror: Mirror, stopping: asyncio.Event) -> AsyncIterator[str]:
    """Every report once, and then each that changes. Workers are processes, so only the file tells of their writes."""
    sent: dict[Key, Document] = {}
    seen, again, beat = None, 0.0, 0.0
    while not stopping.is_set():
        now, changed = time.monotonic(), (last_change(), mirror.takes)
        if changed != seen or now > again:
            # Two writes can leave the same time on a file, so a change is followed by one more look.
            again = now + (_SETTLED_SECONDS if changed != seen else HEARTBEAT_SECONDS)
            seen, reports = changed, await asyncio.to_thread(mirror.reports)
            for key in (key for key in reports if reports[key] != sent.get(key)):
                yield json.dumps(reports[key]) + "\n"
            sent = reports
        if now > beat:
            beat = now + HEARTBEAT_SECONDS
            yield "\n"
        await asyncio.sleep(_LOOK_SECONDS)


ROUTES = [Route("/controller/resources", _take, methods=["POST"]), Route("/controller/reports", _follow)]
