"""Runs: the list, a preview of admission, starting and cancelling one, and its events."""

import asyncio
import contextlib
import functools
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Annotated

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.errors import TerretError
from terret.base.git import find_project
from terret.control.cards import attend
from terret.control.registry import runtime_names
from terret.control.store import list_resources
from terret.runs.background import BackgroundRuns
from terret.runs.listing import page_of_runs
from terret.runs.manage import cancel_run, find_run
from terret.runs.preview import preview_run, preview_runtimes
from terret.runs.recording import follow_run
from terret.runs.request import RunRequest
from terret.runs.store import RunFilter
from terret.web.api.replies import (
    ApiError,
    Body,
    Event,
    event_stream,
    json_body,
    last_event_id,
    page_limit,
    reply,
    studio_of,
)
from terret.web.state import Studio

_NO_NUL = r"^[^\x00]*$"
_Text = Annotated[str, Field(pattern=_NO_NUL)]
_Name = Annotated[str, Field(pattern=_NO_NUL, min_length=1, max_length=1000)]
_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_ATTENDED_SECONDS = 24 * 3600

_started = BackgroundRuns()
_project_of = functools.lru_cache(maxsize=1)(find_project)  # asking git would take longer than the list itself


class _NewRun(Body):
    prompt: _Text = ""
    task: _Name | None = None
    continues: _Name | None = Field(default=None, alias="continue")
    agent: _Name | None = None
    runtime: _Name | None = None
    model: _Name | None = None
    verify: _Text | None = None
    timeout: _Amount | None = None
    max_cost: _Amount | None = None
    max_tokens: Annotated[int, Field(gt=0, le=10**15)] | None = None
    browser: bool = False
    request_id: _Name | None = None

    def as_request(self, studio: Studio) -> RunRequest:
        """A continuation keeps the earlier run's harness, or its lack of one."""
        choices = self.model_dump(by_alias=False, exclude={"request_id"})
        if studio.harness and not self.continues:
            choices |= {"harness": studio.harness, "source_root": studio.source_root}
        return RunRequest(folder=studio.folder, offered_model=studio.model, **choices)


@contextlib.asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    """The runs that the studio started end with it."""
    try:
        yield
    finally:
        await asyncio.to_thread(_started.stop)


def _list(request: Request) -> Response:
    query, studio = request.query_params, studio_of(request)
    wanted = RunFilter(
        project=_project_of(studio.root) if studio.root else None,
        phase=query.get("phase"),
        agent=query.get("agent"),
        runtime=query.get("runtime"),
        text=query.get("q", "").strip(),
    )
    return reply(page_of_runs(wanted, query.get("cursor"), page_limit(request)))


def _choices(request: Request) -> Response:
    return reply({"agents": sorted(agent.name for agent in list_resources("Agent")), "runtimes": runtime_names()})


async def _preview(request: Request) -> Response:
    asked = (await json_body(request, _NewRun)).as_request(studio_of(request))
    return reply(await asyncio.to_thread(lambda: {**preview_run(asked), "runtimes": preview_runtimes(asked)}))


async def _submit(request: Request) -> Response:
    body = await json_body(request, _NewRun)
    key = body.model_dump_json(exclude_defaults=True) if body.request_id else None
    receipt, new = await asyncio.to_thread(_started.start, body.as_request(studio_of(request)), key)
    if new:
        # Its cards wait for an answer, even while no page is open. Its Agent may have given it the browser.
        with contextlib.suppress(TerretError):  # the run has started, and meets the same error if it needs a grant
            await asyncio.to_thread(attend, receipt["id"], _ATTENDED_SECONDS)
    return reply(receipt, status=202 if new else 200)


def _cancel(request: Request) -> Response:
    return reply(cancel_run(request.path_params["id"]).receipt)


async def _events(request: Request) -> Response:
    if not re.fullmatch(r"[0-9]{1,15}", after := last_event_id(request) or "0"):
        advice = "Send the id of the last event that you got, or none to read from the start."
        raise ApiError(400, "invalid-request", "Last-Event-ID is not the number of an event.", advice)
    run = await asyncio.to_thread(find_run, request.path_params["id"])

    async def events() -> AsyncGenerator[Event, None]:
        async for number, event in follow_run(run, int(after)):
            yield Event(data=event.data, id=number, name=event.kind)

    return event_stream(request, events())


ROUTES = [
    Route("/runs", _list),
    Route("/runs", _submit, methods=["POST"]),
    Route("/runs/preview", _preview, methods=["POST"]),
    Route("/runs/{id}/cancel", _cancel, methods=["POST"]),
    Route("/runs/{id}/events", _events),
    Route("/run-choices", _choices),
]
