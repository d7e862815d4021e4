"""Chat sessions. The controller holds each turn, so no turn depends on a page or on this server staying connected."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncGenerator

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.errors import RefusedError, TerretError
from terret.control.agents import chat_obstacle
from terret.control.chats import choose_session, offer_model
from terret.control.store import Resource, get_resource
from terret.controller.async_client import first_reply, stream
from terret.controller.client import NoControllerError
from terret.runs.sessions.variables import with_variables
from terret.web.api.agents import named_agent
from terret.web.api.replies import Body, Event, event_stream, json_body, last_event_id, not_found, reply, studio_of

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_RECONNECT_SECONDS = 0.5


class _Turn(Body):
    id: str
    text: str


async def _start(request: Request) -> Response:
    agent = await asyncio.to_thread(named_agent, request)
    if obstacle := await asyncio.to_thread(chat_obstacle, agent):
        raise RefusedError("cannot-chat", obstacle, "Start a run, or give the Agent another runtime.")
    return await _resumed(request, await asyncio.to_thread(choose_session, agent.name, studio_of(request).folder))


async def _resume(request: Request) -> Response:
    return await _resumed(request, await _session(request))


async def _resumed(request: Request, session: Resource) -> Response:
    """Answers without waiting for the start."""
    await asyncio.to_thread(offer_model, session.name, studio_of(request).model)
    return reply(await first_reply("chat.resume", {"name": session.name, "variables": with_variables({}, os.environ)}))


async def _read(request: Request) -> Response:
    return reply(await first_reply("chat.state", {"name": (await _session(request)).name}))


async def _stop(request: Request) -> Response:
    return reply(await first_reply("chat.stop", {"name": (await _session(request)).name}))


async def _send(request: Request) -> Response:
    turn, session = await json_body(request, _Turn), await _session(request)
    return reply(await first_reply("chat.send", {"name": session.name, "id": turn.id, "text": turn.text}), 202)


async def _cancel(request: Request) -> Response:
    session = await _session(request)
    return reply(await first_reply("chat.cancel", {"name": session.name, "turn": request.path_params["turn"]}))


async def _events(request: Request) -> Response:
    session, after = await _session(request), last_event_id(request) or ""
    if after and not _TIME.fullmatch(after):
        raise TerretError("usage", "Last-Event-ID is not the id of a session's event.", "Leave it out to get all.")
    return event_stream(request, _followed(session.name, after))


async def _followed(name: str, after: str) -> AsyncGenerator[Event, None]:
    """Outlasts a change of controller, after which the feed tells what was missed."""
    while True:
        try:
            async with contextlib.aclosing(stream("chat.follow", {"name": name, "after": after})) as events:
                async for event in events:
                    kind, at = event.pop("event"), event.pop("at", None)
                    after = at or after
                    yield Event(data=event["turn"] if kind == "turn" else event, id=at, name=kind)
            return
        except RefusedError as error:
            if not isinstance(error, NoControllerError) and error.code != "too-slow":
                raise
        await asyncio.sleep(_RECONNECT_SECONDS)


async def _session(request: Request) -> Resource:
    if session := await asyncio.to_thread(get_resource, "HarnessSession", name := request.path_params["name"]):
        return session
    raise not_found(f"There is no session {name!r}.", "Start a chat from its Agent's page.")


ROUTES = [
    Route("/agents/{name}/chat", _start, methods=["POST"]),
    Route("/sessions/{name}", _read),
    Route("/sessions/{name}/resume", _resume, methods=["POST"]),
    Route("/sessions/{name}/stop", _stop, methods=["POST"]),
    Route("/sessions/{name}/turns", _send, methods=["POST"]),
    Route("/sessions/{name}/turns/{turn}/cancel", _cancel, methods=["POST"]),
    Route("/sessions/{name}/events", _events),
]
