"""Skills and MCP servers: their states, the review, trust, enable and disable.

A review fetches nothing: a lock may have come with the repository, and a look must not contact the host that it names.
"""

import asyncio
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.errors import TerretError, error_json
from terret.hub.sync.refresh import refresh_skills
from terret.skills import installing, status, switching
from terret.skills.candidates import Candidate, as_reviewed, shelf_with, to_review, to_trust
from terret.skills.changes import changes
from terret.skills.documents import record_document, review_document, status_document
from terret.skills.folder import MAX_SKILL_BYTES
from terret.skills.review import review, text_of
from terret.skills.shelf import Shelf, shelves_at
from terret.web.api.replies import ApiError, Body, json_body, not_found, query_int, reply, studio_of

_PAGE_CHARACTERS = 40_000


class _Trust(Body):
    digest: str
    edits: bool = False
    force: bool = False
    level: Literal["reviewed", "publisher", "own"] | None = None
    note: str | None = None


def _list(request: Request) -> Response:
    return reply([status_document(found) for found in status.statuses(shelves_at(studio_of(request).folder))])


def _read(request: Request) -> Response:
    """A version that cannot be read still has a state, and can be disabled."""
    shelves, shelf, name = _named(request)
    found = next((s for s in status.statuses(shelves) if (s.shelf, s.record.name) == (shelf, name)), None)
    if not found:
        raise not_found(f"There is no skill or MCP server `{name}`.", "See `terret skill list`.")
    edits = _flag(request, "edits")
    try:
        candidate = to_review(shelf, name, edits=edits, fetch=False)
    except TerretError as error:
        return reply(status_document(found) | {"review": None, "problem": error_json(error)})
    seen = review(candidate.record, candidate.content)
    document = review_document(candidate, seen, changes(candidate, seen))
    document |= {"trusted": shelf.trusts(candidate.record), "conflict": _conflict(candidate)}
    return reply(status_document(found) | {"review": document, "problem": None})


def _read_file(request: Request) -> Response:
    _, shelf, name = _named(request)
    path, digest = request.query_params.get("path"), request.query_params.get("digest")
    if not path or not digest:
        raise ApiError(400, "invalid-request", "A file is named by `path` and `digest`.", "Take both from the review.")
    content = as_reviewed(to_review(shelf, name, edits=_flag(request, "edits"), fetch=False), digest).content
    if not (file := next((file for file in (content.files if content else ()) if file.path == path), None)):
        raise not_found(f"`{name}` has no file {path!r}.", "Choose one that its review lists.")
    start = query_int(request, "offset", default=0, low=0, high=MAX_SKILL_BYTES)
    text, end = text_of(file), start + _PAGE_CHARACTERS
    return reply({"text": text and text[start:end], "nextOffset": end if text and end < len(text) else None})


async def _trust(request: Request) -> Response:
    body = await json_body(request, _Trust)

    def trust() -> Response:
        shelves, shelf, name = _named(request)
        candidate = as_reviewed(to_trust(shelf, name, edits=body.edits, fetch=False), body.digest)
        note = body.note and " ".join(body.note.split())
        record, notes = installing.trust(candidate, level=body.level, note=note, force=body.force)
        notes += [*_refresh(shelves), *status.obstacles(shelf, name, shelves)]
        return reply(record_document(record) | {"notes": notes})

    return await asyncio.to_thread(trust)


async def _enable(request: Request) -> Response:
    await json_body(request, Body)

    def enable() -> Response:
        shelves, shelf, name = _named(request)
        notes = [*switching.enable(shelf, name), *_refresh(shelves), *status.obstacles(shelf, name, shelves)]
        return reply({"name": name, "enabled": True, "notes": notes})

    return await asyncio.to_thread(enable)


async def _disable(request: Request) -> Response:
    await json_body(request, Body)

    def disable() -> Response:
        shelves, shelf, name = _named(request)
        switch = switching.disable(shelf, name, shelves)
        notes = [*switch.notes, *_refresh(shelves), *status.aftermath(shelf, shelf.records()[name], switch.dependants)]
        return reply({"name": name, "enabled": False, "dependants": switch.dependants, "notes": notes})

    return await asyncio.to_thread(disable)


def _named(request: Request) -> tuple[list[Shelf], Shelf, str]:
    """All the shelves, the one that the request means, and the name."""
    shelves, name = shelves_at(studio_of(request).folder), request.path_params["name"]
    return shelves, shelf_with(name, shelves[-1:] if _flag(request, "global") else shelves), name


def _flag(request: Request, key: str) -> bool:
    if (value := request.query_params.get(key, "false")) not in ("true", "false"):
        raise ApiError(400, "invalid-request", f"`{key}` is neither true nor false.", "Give one of those.")
    return value == "true"


def _refresh(shelves: list[Shelf]) -> list[str]:
    return refresh_skills(shelves[0].root) if shelves[0].scope == "project" else []


def _conflict(candidate: Candidate) -> dict[str, str] | None:
    try:
        installing.check_replaceable(candidate, force=False)
    except TerretError as error:
        return error_json(error)
    return None


ROUTES = [
    Route("/skills", _list),
    Route("/skills/{name}", _read),
    Route("/skills/{name}/file", _read_file),
    Route("/skills/{name}/trust", _trust, methods=["POST"]),
    Route("/skills/{name}/enable", _enable, methods=["POST"]),
    Route("/skills/{name}/disable", _disable, methods=["POST"]),
]
