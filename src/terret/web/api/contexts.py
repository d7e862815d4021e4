"""What the harness and the contexts cost."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.git import find_repository
from terret.context.costs import describe_contexts, describe_usage, measure_context
from terret.runs.overhead import overhead
from terret.web.api.replies import reply, studio_of


def list_contexts(request: Request) -> Response:
    studio = studio_of(request)
    repository = find_repository(studio.folder)
    warnings: list[str] = []
    return reply(
        {
            "overhead": overhead(repository, studio.folder, warnings.append, studio.harness, studio.source_root),
            "contexts": describe_contexts(repository),
            "usage": describe_usage(repository, warnings.append),
            "warnings": warnings,
        }
    )


def show_context(request: Request) -> Response:
    repository = find_repository(studio_of(request).folder)
    return reply(measure_context(repository, request.path_params["name"], request.query_params.get("query")).as_json())


ROUTES = [Route("/contexts", list_contexts), Route("/contexts/{name}", show_context)]
