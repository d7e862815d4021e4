"""What a client can ask of a session: open, resume, stop, send a turn, cancel it, and watch."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import Protocol

from terret.base.errors import RefusedError, TerretError
from terret.control.chats import choose_session, remember_choices
from terret.control.store import Resource, require_resource
from terret.controller.client import Message
from terret.controller.part import Handler
from terret.runs.events import Event
from terret.runs.sessions.inbox import not_running
from terret.runs.sessions.session import Session
from terret.runs.sessions.status import describe
from terret.runs.sessions.transcript import read_transcript

Replies = AsyncGenerator[Message, None]

_MAX_UNREAD_EVENTS = 50_000


class Keeper(Protocol):
    async def session(self, name: str) -> Session | None: ...

    async def resume(self, resource: Resource, variables: Mapping[str, str]) -> Session | None: ...

    async def stop(self, resource: Resource) -> None: ...


class Events:
    """Carries events from a session's thread to one client, who may be slow."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Event] = asyncio.Queue()
        self._overflowed = False

    def __call__(self, event: Event) -> None:
        self._overflowed |= self._queue.qsize() > _MAX_UNREAD_EVENTS
        if not self._overflowed:
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(self._queue.put_nowait, event)

    async def next(self) -> Message:
        if self._overflowed:
            raise RefusedError("too-slow", "The session's events were not read in time.", "Connect again.")
        event = await self._queue.get()
        return {"event": event.kind, **event.data}


class SessionsApi:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "chat.open": self._open,
            "chat.resume": self._resume,
            "chat.state": self._state,
            "chat.stop": self._stop,
            "chat.turn": self._turn,
            "chat.cancel": self._cancel,
            "chat.watch": self._watch,
            "chat.transcript": self._transcript,
        }

    async def _open(self, params: Message) -> Replies:
        if "name" in params:
            before = await named_session(params)
        else:
            before = await asyncio.to_thread(choose_session, params.get("agent"), Path(text_param(params, "folder")))
        await asyncio.to_thread(remember_choices, before, params.get("model"), params.get("runtime"))
        try:
            async for reply in self._resume(params | {"name": before.name}):
                yield reply
        except TerretError:
            await asyncio.to_thread(remember_choices, before, None, None)  # a mistyped choice must not stay
            raise

    async def _resume(self, params: Message) -> Replies:
        resource = await named_session(params)
        if (session := await self._keeper.resume(resource, params.get("variables") or {})) is None:
            raise not_running(resource.name)
        if session.state == "Starting" or session.renewing:
            yield await asyncio.to_thread(describe, resource, session) | {"state": "Starting"}
        # A renewal that waits for somebody's turn is not waited for.
        while session.state == "Starting" or (session.renewing and not session.ended and not session.inbox.current):
            await asyncio.sleep(0.02)
        if session.failure and session.renewing:  # what failed was a start from before this client's keys came
            async for reply in self._resume(params):
                yield reply
        elif session.ended:
            raise session.failure or not_running(resource.name)
        else:
            yield await asyncio.to_thread(describe, resource, session)

    async def _state(self, params: Message) -> Replies:
        resource = await named_session(params)
        yield await asyncio.to_thread(describe, resource, await self._keeper.session(resource.name))

    async def _stop(self, params: Message) -> Replies:
        await self._keeper.stop(await named_session(params))
        yield await anext(self._state(params))

    async def _turn(self, params: Message) -> Replies:
        session, events = await self._running(params), Events()
        turn = session.inbox.send(text_param(params, "text"), events)
        reply: Message = {"event": "queued", "turn": turn.id, "state": session.state}
        try:
            while reply["event"] != "end":
                yield reply
                reply = await events.next()
            yield reply
        finally:
            if reply["event"] != "end":
                session.inbox.cancel(turn.id)

    async def _cancel(self, params: Message) -> Replies:
        (await self._running(params)).inbox.cancel(params.get("turn"))
        yield {}

    async def _watch(self, params: Message) -> Replies:
        session, events = await self._running(params), Events()
        unwatch = session.inbox.watch(events)
        try:
            reply: Message = {"event": "state", "state": session.state, "failure": None}
            while not (reply["event"] == "state" and reply["state"] in ("Stopped", "Failed")):
                yield reply
                reply = await events.next()
            yield reply
        finally:
            unwatch()

    async def _transcript(self, params: Message) -> Replies:
        yield {"turns": await asyncio.to_thread(read_transcript, (await named_session(params)).name)}

    async def _running(self, params: Message) -> Session:
        session = await self._keeper.session(text_param(params, "name"))
        if session is None or session.inbox.closed:
            raise not_running((await named_session(params)).name)
        return session


async def named_session(params: Message) -> Resource:
    return await asyncio.to_thread(require_resource, "HarnessSession", text_param(params, "name"))


def text_param(params: Message, key: str) -> str:
    if not isinstance(value := params.get(key), str):
        raise TerretError("usage", f"The request has no text in `{key}`.", "Send it as a string.")
    return value
