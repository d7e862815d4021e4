"""What every route of the JSON API shares: reading a request, and answering with JSON, an error or a stream."""

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, TypeVar

import anyio
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from terret.base.errors import RefusedError, TerretError, error_json
from terret.web.state import Studio

_Model = TypeVar("_Model", bound=BaseModel)
_HEARTBEAT_SECONDS = 10
_NO_STORE = {"Cache-Control": "no-store"}
_SEE_REFERENCE = "Correct the request. docs/studio-api.md lists what each route takes."


class ApiError(TerretError):
    """An error that chooses its own HTTP status."""

    def __init__(self, status: int, code: str, message: str, next: str) -> None:
        super().__init__(code, message, next)
        self.status = status


class Body(BaseModel):
    """The base of a request's body: camelCase keys, exact types and no key besides."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True
    )


@dataclass(frozen=True)
class Event:
    data: Any
    id: str | int | None = None
    name: str = "message"
    """`end` and `failure` are the stream's own."""


def not_found(message: str, next: str) -> ApiError:
    return ApiError(404, "not-found", message, next)


def studio_of(request: Request) -> Studio:
    studio: Studio = request.app.state.studio
    return studio


def reply(data: Any, status: int = 200) -> Response:
    return Response(_encode(data), status, _NO_STORE, "application/json")


def error_reply(request: Request, error: TerretError) -> Response:
    return reply({"error": error_json(error)}, _status(request, error))


async def json_body(request: Request, model: type[_Model]) -> _Model:
    """An empty body counts as `{}`."""
    try:
        return model.model_validate_json(await request.body() or b"{}")
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc'])) or 'The body'}: {each['msg']}" for each in error.errors()[:3]]
        raise ApiError(400, "invalid-request", "; ".join(problems)[:1000] + ".", _SEE_REFERENCE) from None


def query_int(request: Request, name: str, default: int, low: int, high: int) -> int:
    if not (text := request.query_params.get(name)):
        return default
    with contextlib.suppress(ValueError):
        if low <= (number := int(text)) <= high:
            return number
    raise ApiError(400, "invalid-request", f"`{name}` must be a whole number from {low} to {high}.", _SEE_REFERENCE)


def page_offset(request: Request) -> int:
    return query_int(request, "offset", default=0, low=0, high=10**9)


def page_limit(request: Request) -> int:
    return query_int(request, "limit", default=50, low=1, high=200)


def last_event_id(request: Request) -> str | None:
    return request.headers.get("last-event-id") or None


def event_stream(request: Request, events: AsyncGenerator[Event, None]) -> Response:
    """Server-sent events. The last is `end`, or `failure` for a TerretError; without either, the client resumes.

    `events` is closed when the client leaves or the server stops.
    """
    return _EventStream(events, studio_of(request).closing)


class _EventStream(StreamingResponse):
    def __init__(self, events: AsyncGenerator[Event, None], closing: asyncio.Event) -> None:
        super().__init__(self._frames(), headers=_NO_STORE, media_type="text/event-stream")
        self._events = events
        self._closing = closing
        self._sending, self._waiting = anyio.create_memory_object_stream[str](64)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Plain tasks are cancelled once, so the generator's own cleanup can still await.
        producing = asyncio.create_task(self._produce())
        ends = [
            asyncio.create_task(self.stream_response(send)),
            asyncio.create_task(self.listen_for_disconnect(receive)),
        ]
        closing = asyncio.create_task(self._closing.wait())
        closing.add_done_callback(lambda _: self._sending.close())
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (producing, closing, *ends):
                task.cancel()
            outcome, *_ = await asyncio.gather(producing, closing, *ends, return_exceptions=True)
            self._waiting.close()
        if isinstance(outcome, Exception):
            raise outcome

    async def _produce(self) -> None:
        with self._sending, contextlib.suppress(anyio.ClosedResourceError):
            try:
                async with contextlib.aclosing(self._events):
                    async for event in self._events:
                        await self._sending.send(_frame(event))
            except TerretError as error:
                last = Event({"error": error_json(error)}, name="failure")
            else:
                last = Event({}, name="end")
            if not self._closing.is_set():
                await self._sending.send(_frame(last))

    async def _frames(self) -> AsyncIterator[str]:
        with contextlib.suppress(anyio.EndOfStream):
            while True:
                frame = ": still here\n\n"
                with anyio.move_on_after(_HEARTBEAT_SECONDS):
                    frame = await self._waiting.receive()
                yield frame


def _frame(event: Event) -> str:
    name = "" if event.name == "message" else f"event: {event.name}\n"
    identity = "" if event.id is None else f"id: {event.id}\n"
    return f"{identity}{name}data: {_encode(event.data)}\n\n"


def _status(request: Request, error: TerretError) -> int:
    if isinstance(error, ApiError):
        return error.status
    missing = error.code.startswith(("unknown-", "no-such-")) or error.code.endswith("not-found")
    # A name in the body that nothing has makes a bad request; only a name in the address makes a missing resource.
    named = any(value in error.message or repr(value) in error.message for value in request.path_params.values())
    if missing and request.path_params and (named or request.method in ("GET", "HEAD", "DELETE")):
        return 404
    return 409 if isinstance(error, RefusedError) else 400


def _encode(data: Any) -> str:
    """ASCII only, so that a lone surrogate from a file's name cannot fail the answer."""
    try:
        return json.dumps(data, separators=(",", ":"), allow_nan=False, default=_path_text)
    except ValueError:
        return json.dumps(_finite(data), separators=(",", ":"), default=_path_text)


def _path_text(value: object) -> str:
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
