"""The gateway's HTTP API. Agent pods can reach it, so every route but /healthz needs a token."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from terret.base.errors import RefusedError, TerretError, error_json
from terret.controller.cluster import handover_api, runs_api, sessions_api
from terret.controller.cluster.mirror import Mirror
from terret.controller.server import Controller
from terret.runs.cluster.remote import TOKEN_HEADER, TOKEN_SECRET

CONTROLLER_ROUTES = "/controller/"
"""These can store a Policy, and so a user's token does not open them."""


@dataclass(frozen=True)
class Tokens:
    user: str = field(repr=False)
    controller: str = field(repr=False)


def gateway_app(controller: Controller, tokens: Tokens) -> ASGIApp:
    """A route finds the controller at `request.app.state.controller`, and may raise TerretError."""
    routes = [Route("/healthz", _health), *handover_api.ROUTES, *runs_api.ROUTES, *sessions_api.ROUTES]
    app = Starlette(routes=routes, exception_handlers={TerretError: _refusal})
    app.state.controller, app.state.mirror = controller, Mirror()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _may_enter(scope["path"], Request(scope).headers, tokens):
            return await app(scope, receive, send)
        error = RefusedError("unauthorized", "This needs a token.", f"A user's is in the Secret {TOKEN_SECRET}.")
        return await JSONResponse({"error": error_json(error)}, 401)(scope, receive, send)

    return guarded


def _may_enter(path: str, headers: Mapping[str, str], tokens: Tokens) -> bool:
    wanted = tokens.controller if path.startswith(CONTROLLER_ROUTES) else tokens.user
    return path == "/healthz" or hmac.compare_digest(headers.get(TOKEN_HEADER, "").encode(), wanted.encode())


async def _health(_: Request) -> Response:
    return JSONResponse({"ok": True})


async def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, TerretError)
    status = 404 if error.code.startswith("unknown-") else 409 if isinstance(error, RefusedError) else 400
    return JSONResponse({"error": error_json(error)}, status)
