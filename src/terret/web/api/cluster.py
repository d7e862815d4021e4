"""A cluster's runs and sessions, to read. A studio that was started without a cluster has none of these routes."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.errors import TerretError
from terret.web.api.replies import ApiError, not_found, page_limit, reply, studio_of

if TYPE_CHECKING:
    from terret.runs.cluster.remote import Remote

PAGES = {"/cluster": "pages/cluster/overview.js", "/cluster/runs/{id}": "pages/cluster/run.js"}

_RUN_ID = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_MAX_PATCH_BYTES = 256 * 1024 * 1024
_NO_ANSWER = ("cluster-unreachable", "not-installed", "no-cluster")


def _describe(request: Request) -> Response:
    with _cluster(request) as cluster:
        return reply({"server": cluster.server, "namespace": cluster.namespace})


def _runs(request: Request) -> Response:
    wanted = {key: value for key in ("phase", "cursor") if (value := request.query_params.get(key))}
    return _passed_on(request, "/runs", **wanted, limit=page_limit(request))


def _receipt(request: Request) -> Response:
    return _passed_on(request, _run_path(request))


def _diff(request: Request) -> Response:
    return _passed_on(request, f"{_run_path(request)}/diff")


def _patch(request: Request) -> Response:
    with _cluster(request) as cluster, tempfile.NamedTemporaryFile() as file:
        cluster.download(f"{_run_path(request)}/patch", Path(file.name), _MAX_PATCH_BYTES)
        return Response(file.read(), media_type="application/octet-stream")


def _sessions(request: Request) -> Response:
    return _passed_on(request, "/sessions")


def _run_path(request: Request) -> str:
    if not _RUN_ID.fullmatch(run_id := request.path_params["id"]):
        raise not_found("That is not the id of a run.", "See the cluster's list of runs.")
    return f"/runs/{run_id}"


def _passed_on(request: Request, path: str, **query: Any) -> Response:
    with _cluster(request) as cluster:
        return reply(cluster.ask("GET", path, params=query))


@contextlib.contextmanager
def _cluster(request: Request) -> Iterator["Remote"]:
    cluster = studio_of(request).cluster
    assert cluster
    try:
        yield cluster
    except TerretError as error:
        if error.code in _NO_ANSWER:
            raise ApiError(503, error.code, error.message, error.next) from None
        raise


ROUTES = [
    Route("/cluster", _describe),
    Route("/cluster/runs", _runs),
    Route("/cluster/runs/{id}", _receipt),
    Route("/cluster/runs/{id}/diff", _diff),
    Route("/cluster/runs/{id}/patch", _patch),
    Route("/cluster/sessions", _sessions),
]
