"""The verdicts of `terret compare`, to read."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.experiments import verdicts
from terret.web.api.replies import page_limit, page_offset, reply, studio_of


def _evidence(request: Request) -> Path:
    studio = studio_of(request)
    return studio.evidence or verdicts.default_evidence(studio.folder)


def list_comparisons(request: Request) -> Response:
    return reply(verdicts.list_comparisons(_evidence(request), page_offset(request), page_limit(request)))


def show_comparison(request: Request) -> Response:
    return reply(verdicts.read_comparison(_evidence(request), request.path_params["id"]))


def show_trial(request: Request) -> Response:
    path = request.path_params
    return reply(verdicts.read_trial_files(_evidence(request), path["id"], path["pair"], path["variant"]))


ROUTES = [
    Route("/comparisons", list_comparisons),
    Route("/comparisons/{id}", show_comparison),
    Route("/comparisons/{id}/trials/{pair}/{variant}", show_trial),
]
