"""One run: its receipt and its patch, and applying or discarding that. A chat session's name is an id too."""

import asyncio
import io
from collections.abc import Iterator, Sequence
from typing import IO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from terret.runs import by_name, manage
from terret.runs.receipt import SensitiveChange
from terret.runs.shown_patch import shown_patch
from terret.runs.store import Run
from terret.web.api.replies import ApiError, Body, json_body, reply

_CHUNK_BYTES = 256 * 1024


class _Apply(Body):
    digest: str
    confirmed: list[str] = []  # noqa: RUF012 (pydantic copies a default)
    """The sensitive paths that the user saw and agreed to."""


def _receipt(request: Request) -> Response:
    return reply(by_name.find(request.path_params["id"]).receipt)


def _diff(request: Request) -> Response:
    return reply(shown_patch(request.path_params["id"]))


def _patch(request: Request) -> Response:
    with by_name.patch_file(request.path_params["id"]) as (_, patch):
        # Opened here, as a live session's file is removed when the block ends.
        file = open(patch, "rb") if patch else io.BytesIO()  # noqa: SIM115
    return StreamingResponse(_chunks(file), media_type="application/octet-stream")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


async def _apply(request: Request) -> Response:
    body = await json_body(request, _Apply)
    return reply((await asyncio.to_thread(_applied, request.path_params["id"], body)).receipt)


def _applied(name: str, body: _Apply) -> Run:
    def confirm(changes: Sequence[SensitiveChange]) -> bool:
        agreed = set(body.confirmed)
        if missing := [change["path"] for change in changes if change["path"] not in agreed]:
            message = f"Nothing was applied, as these changes need confirmation: {', '.join(missing[:10])}."
            raise ApiError(409, "unconfirmed", message, "Read the patch again, and confirm each sensitive path.")
        return True

    with by_name.at_rest(name) as run:
        return manage.apply_run(run.id, confirm, body.digest)


async def _discard(request: Request) -> Response:
    await json_body(request, Body)
    return reply((await asyncio.to_thread(by_name.discard, request.path_params["id"])).receipt)


ROUTES: list[Route] = [
    Route("/runs/{id}", _receipt),
    Route("/runs/{id}/diff", _diff),
    Route("/runs/{id}/patch", _patch),
    Route("/runs/{id}/apply", _apply, methods=["POST"]),
    Route("/runs/{id}/discard", _discard, methods=["POST"]),
]
