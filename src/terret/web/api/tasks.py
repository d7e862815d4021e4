"""The task graph, to read."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.git import find_repository
from terret.tasks.conditions import is_approved
from terret.tasks.overview import describe, overview
from terret.tasks.project import open_tasks
from terret.web.api.replies import page_limit, page_offset, reply, studio_of


def list_tasks(request: Request) -> Response:
    query = request.query_params
    offset, limit = page_offset(request), page_limit(request)
    warnings: list[str] = []
    with open_tasks(find_repository(studio_of(request).folder), warnings.append) as graph:
        page = overview(
            graph,
            state=query.get("state") or None,
            search=query.get("q", ""),
            around=query.get("around"),
            offset=offset,
            limit=limit,
        )
    return reply(page | {"warnings": warnings})


def show_task(request: Request) -> Response:
    repository = find_repository(studio_of(request).folder)
    with open_tasks(repository) as graph:
        task = describe(graph, request.path_params["id"])
    return reply(task | {"conditionApproved": task["doneWhen"] and is_approved(repository, task["doneWhen"])})


# An imported id may hold a slash.
ROUTES = [Route("/tasks", list_tasks), Route("/tasks/{id:path}", show_task)]
