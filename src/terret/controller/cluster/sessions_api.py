"""The gateway's routes for sessions: the only way to a session's pod."""

import asyncio
import contextlib
import json
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from terret.base.errors import TerretError, error_json
from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.control.store import Resource, get_resource, list_resources
from terret.controller.client import Message
from terret.controller.cluster import sessions_opening as opening
from terret.controller.cluster.bodies import json_response, read_body
from terret.controller.sessions_api import Replies, text_param
from terret.runs.cluster.remote import HEARTBEAT_SECONDS
from terret.runs.sessions.cluster_files import SessionFiles
from terret.runs.sessions.status import stored_state
from terret.runs.sessions.work import forget_conversation

_MAX_BODY_BYTES = 8 * 1024 * 1024
_Endpoint = Callable[[Request], Awaitable[Response]]


def _list(_: Request) -> Response:
    return json_response([_summary(session) for session in list_resources("HarnessSession")])


def _summary(session: Resource) -> Message:
    binding = {"agent": session.spec.get("agentRef"), "runtime": opening.chosen_runtime(session)}
    activity = {
        "turns": session.status.get("requestCount", 0),
        "lastActivityTime": session.status.get("lastActivityTime"),
    }
    state = {"state": stored_state(session), "failure": session.status.get("failure")}
    return {"name": session.name, **state, **binding, **activity}


async def _open(request: Request) -> Response:
    body = await _body(request, "agent", "sender", "source", "own", "upload", "model", "script", "runtime")
    session, model = await asyncio.to_thread(opening.ready_session, opening.Wish(**body))
    return await _lines(_replies(request, "chat.open", session, {"model": model, "runtime": body["runtime"]}))


def _answering(method: str, *keys: str) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        replies = _replies(request, method, await _named(request), await _body(request, *keys))
        return json_response([reply async for reply in replies][-1])

    return endpoint


def _streaming(method: str, *keys: str) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        return await _lines(_replies(request, method, await _named(request), await _body(request, *keys)))

    return endpoint


async def _forget(request: Request) -> Response:
    await asyncio.to_thread(forget_conversation, (await _named(request)).name)
    return json_response({})


async def _patch(request: Request) -> Response:
    session, scratch = await _named(request), Path(tempfile.mkdtemp(dir=home_folder("uploads")))
    try:
        await anext(_replies(request, "chat.patch", session, {"file": str(scratch / "patch")}))
    except BaseException:
        remove_tree(scratch)
        raise
    removal = BackgroundTask(remove_tree, scratch)
    return FileResponse(scratch / "patch", media_type="application/octet-stream", background=removal)


async def _applied(request: Request) -> Response:
    session, body = await _named(request), await _body(request, "digest", "upload", "sender")
    await asyncio.to_thread(opening.move_on, session, *(text_param(body, key) for key in body))
    return json_response({})


async def _named(request: Request) -> Resource:
    if session := await asyncio.to_thread(get_resource, "HarnessSession", name := request.path_params["name"]):
        return session
    raise TerretError("unknown-resource", f"The cluster has no session {name!r}.", "See `kubectl get harnesssessions`.")


async def _replies(request: Request, method: str, session: Resource, params: Message) -> Replies:
    """The local controller's, with the repository named as users know it."""
    files = SessionFiles(session)
    handler = request.app.state.controller.handlers[method]
    try:
        async with contextlib.aclosing(handler(params | {"name": session.name})) as replies:
            async for reply in replies:
                yield reply | {"repository": files.source, "sender": files.sender} if "repository" in reply else reply
    except TerretError as error:
        error.next = opening.ADVICE.get(error.code, error.next)
        raise


async def _body(request: Request, *keys: str) -> dict[str, Any]:
    """These keys, each with its text or None."""
    too_large = TerretError("too-large", "The request is too large.", "Send less.")
    data = await read_body(request, _MAX_BODY_BYTES, too_large)
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(data or b"{}")
        if isinstance(body, dict) and {*body} <= {*keys} and all(isinstance(v, str | None) for v in body.values()):
            return {key: body.get(key) for key in keys}
    wanted = f"text in {', '.join(keys)}, and no other key" if keys else "no key"
    raise TerretError("usage", "That is not a request for this route.", f"Send a JSON object with {wanted}.")


async def _lines(replies: Replies) -> Response:
    """A refusal before the first reply has its own status. A client that leaves ends the handler."""
    return StreamingResponse(_beating(await anext(replies), replies), media_type="application/x-ndjson")


async def _beating(first: Message, replies: Replies) -> AsyncIterator[str]:
    coming = asyncio.ensure_future(anext(replies, None))
    try:
        yield f"{json.dumps(first)}\n"
        while True:
            if not (await asyncio.wait([coming], timeout=HEARTBEAT_SECONDS))[0]:
                yield "\n"
            elif (reply := coming.result()) is None:
                return
            else:
                coming = asyncio.ensure_future(anext(replies, None))
                yield f"{json.dumps(reply)}\n"
    except TerretError as error:
        yield f"{json.dumps({'error': error_json(error)})}\n"
    finally:
        coming.cancel()


ROUTES = [
    Route("/sessions", _list),
    Route("/sessions", _open, methods=["POST"]),
    Route("/sessions/{name}", _answering("chat.state")),
    Route("/sessions/{name}/resume", _streaming("chat.resume"), methods=["POST"]),
    Route("/sessions/{name}/stop", _answering("chat.stop"), methods=["POST"]),
    Route("/sessions/{name}/turns", _answering("chat.transcript")),
    Route("/sessions/{name}/turns", _streaming("chat.turn", "text"), methods=["POST"]),
    Route("/sessions/{name}/cancel", _answering("chat.cancel", "turn"), methods=["POST"]),
    Route("/sessions/{name}/events", _streaming("chat.watch")),
    Route("/sessions/{name}/new", _forget, methods=["POST"]),
    Route("/sessions/{name}/patch", _patch),
    Route("/sessions/{name}/applied", _applied, methods=["POST"]),
]
