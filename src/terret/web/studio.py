"""The studio: its pages, its JSON API and the AG-UI endpoint as one app, beside a controller."""

import contextlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route, Router

from terret.base.errors import TerretError, system_error
from terret.base.git import find_repository
from terret.runs.cluster.remote import Remote
from terret.web.agui.endpoint import agui_route
from terret.web.agui.service import Service
from terret.web.api import (
    agents,
    chat,
    cluster,
    comparisons,
    contexts,
    grants,
    harnesses,
    run_detail,
    runs,
    skills,
    tasks,
)
from terret.web.api.replies import ApiError, error_reply, reply
from terret.web.assets import Assets
from terret.web.guard import Guard
from terret.web.hosting import ControllerHost
from terret.web.serving import Site, serve
from terret.web.state import Studio

_AREAS = (runs, run_detail, agents, chat, harnesses, skills, tasks, comparisons, contexts, grants)


async def run_studio(
    site: Site, service: Service, evidence: Path | None, ready: Callable[[bool], None], remote: Remote | None = None
) -> None:
    """Serves until a signal, or until its controller is stopped. `ready` is told whether the controller is its own."""
    studio = Studio(
        cluster=remote,
        folder=service.folder,
        root=_repository_root(service.folder),
        model=service.model,
        harness=service.harness,
        source_root=service.source_root,
        evidence=evidence,
    )
    host = ControllerHost(studio.closing)
    app = Guard(_app(studio, service, host), token=site.token, is_public=_is_public)
    async with host.running():
        await serve(app, site, ready=lambda: ready(host.hosted), stop=studio.closing)


def _repository_root(folder: Path) -> Path | None:
    with contextlib.suppress(TerretError):
        return find_repository(folder).root
    return None


def _is_public(path: str) -> bool:
    """Pages and static files hold no data, and a browser cannot send the token for them."""
    return not path.startswith(("/api/", "/agui"))


def _app(studio: Studio, service: Service, host: ControllerHost) -> Starlette:
    assets = Assets(cluster.PAGES if studio.cluster else None)

    def describe(_: Request) -> Response:
        paths = {"folder": studio.folder, "project": studio.root, "evidence": studio.evidence}
        runs_with = {"model": studio.model, "harness": studio.harness, "sourceRoot": studio.source_root}
        controller = "hosted" if host.hosted else "external"
        return reply({"version": version("terret"), **paths, **runs_with, "controller": controller})

    async def no_route(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if error.status_code == 404 and _is_public(request.url.path):
            return assets.missing_page()
        code = "method-not-allowed" if error.status_code == 405 else "not-found"
        message = f"The studio has no route {request.method} {request.url.path}."
        return error_reply(request, ApiError(error.status_code, code, message, "See docs/studio-api.md."))

    api = [Route("/studio", describe), *(route for area in _AREAS for route in area.ROUTES)]
    api += cluster.ROUTES if studio.cluster else []
    app = Starlette(
        routes=[Mount("/api/v1", Router(api, redirect_slashes=False)), agui_route(service), *assets.routes()],
        exception_handlers={TerretError: _refused, OSError: _refused, HTTPException: no_route, Exception: _failed},
        lifespan=runs.lifespan,
    )
    app.state.studio = studio
    return app


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, TerretError | OSError)
    return error_reply(request, system_error(error) if isinstance(error, OSError) else error)


async def _failed(request: Request, _: Exception) -> Response:
    advice = "Try again. The terminal that runs `terret studio` shows the traceback."
    return error_reply(request, ApiError(500, "internal-error", "The studio failed, which is a bug in Terret.", advice))
