"""Agents: list, make and change them, and read or clear their memory."""

import asyncio
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.git import find_project
from terret.base.settings import load_settings
from terret.control.agents import change_agent, chat_obstacle, create_agent, runtime_verdicts
from terret.control.chats import agent_chat_name, offer_model
from terret.control.memory import clear_notes, memory_document
from terret.control.store import Resource, get_resource, list_resources, require_resource
from terret.controller.client import nudge
from terret.runs.sessions.status import stored_state
from terret.runtimes.catalogue import BUILTIN
from terret.web.api.replies import Body, json_body, not_found, reply, studio_of


class _Change(Body):
    spec: dict[str, Any]


class _NewAgent(Body):
    name: str
    spec: dict[str, Any] = {}  # noqa: RUF012  pydantic copies it


def _list(_: Request) -> Response:
    sessions = {session.name: session for session in list_resources("HarnessSession")}
    agents = sorted(list_resources("Agent"), key=lambda agent: agent.name)
    return reply([_document(agent, sessions.get(agent_chat_name(agent.name))) for agent in agents])


def _read(request: Request) -> Response:
    return reply(_stored(request.path_params["name"]))


async def _create(request: Request) -> Response:
    body = await json_body(request, _NewAgent)
    warnings = await asyncio.to_thread(create_agent, body.name, body.spec, studio_of(request).folder)
    return reply(await asyncio.to_thread(_saved, body.name, warnings, studio_of(request).model), 201)


async def _change(request: Request) -> Response:
    body, agent = await json_body(request, _Change), await asyncio.to_thread(named_agent, request)
    warnings = await asyncio.to_thread(change_agent, agent.name, body.spec, studio_of(request).folder)
    return reply(await asyncio.to_thread(_saved, agent.name, warnings, studio_of(request).model))


def _runtimes(request: Request) -> Response:
    studio = studio_of(request)
    model = studio.model or load_settings(find_project(studio.folder)).get("model")
    return reply(runtime_verdicts(request.path_params["name"], str(model) if model else None, studio.folder))


def _memory(request: Request) -> Response:
    agent = named_agent(request)
    if request.method == "DELETE":
        clear_notes(agent)
    return reply(memory_document(agent))


def named_agent(request: Request) -> Resource:
    if agent := get_resource("Agent", name := request.path_params["name"]):
        return agent
    raise not_found(f"There is no Agent {name!r}.", "See the list of agents.")


def _saved(name: str, warnings: list[str], model: str | None) -> dict[str, Any]:
    if model:  # saving may have made the Agent's session
        offer_model(agent_chat_name(name), model)
    nudge()
    return _stored(name) | {"warnings": warnings}


def _stored(name: str) -> dict[str, Any]:
    return _document(require_resource("Agent", name), get_resource("HarnessSession", agent_chat_name(name)))


def _document(agent: Resource, session: Resource | None) -> dict[str, Any]:
    own = session if session and session.spec.get("agentRef") == agent.name else None
    obstacle = chat_obstacle(agent)
    return {
        "name": agent.name,
        "spec": agent.spec,
        "createdAt": agent.created_at,
        "runtime": agent.spec.get("runtimeRef", BUILTIN),
        "chat": {
            "capable": obstacle is None,
            "reason": obstacle,
            "session": own and own.name,
            "state": own and stored_state(own),
        },
    }


ROUTES = [
    Route("/agents", _list),
    Route("/agents", _create, methods=["POST"]),
    Route("/agents/{name}", _read),
    Route("/agents/{name}", _change, methods=["PATCH"]),
    Route("/agents/{name}/runtimes", _runtimes),
    Route("/agents/{name}/memory", _memory, methods=["GET", "DELETE"]),
]
