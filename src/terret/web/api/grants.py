"""The guarded browser: approval cards, grants and the activity ledger."""

import asyncio
import time
from typing import Annotated

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from terret.base.times import time_text
from terret.browser.ledger import Activity, browser_folder, read_ledger
from terret.control.cards import EVERY_HOLDER, allow_card, attend, deny_card, pending_cards
from terret.control.grants import DEFAULT_SECONDS, MAX_SECONDS, list_grants, revoke_grants
from terret.web.api.replies import Body, json_body, query_int, reply

_ATTENDED_SECONDS = 90


class _Allowance(Body):
    only_holder: bool = False
    seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)] = DEFAULT_SECONDS


def _cards(request: Request) -> Response:
    state, now = request.app.state, time.time()
    # Pages ask every few seconds, and most of those requests need not write.
    if request.query_params.get("attend") == "true" and now - getattr(state, "attended", 0) > _ATTENDED_SECONDS / 3:
        attend(EVERY_HOLDER, _ATTENDED_SECONDS)
        state.attended = now
    return reply({"cards": [card.to_json() for card in pending_cards()]})


async def _allow(request: Request) -> Response:
    body, card = await json_body(request, _Allowance), request.path_params["id"]
    grant = await asyncio.to_thread(allow_card, card, only_holder=body.only_holder, seconds=body.seconds)
    return reply(grant.to_json())


def _deny(request: Request) -> Response:
    return reply(deny_card(request.path_params["id"]).to_json() | {"state": "denied"})


def _grants(_: Request) -> Response:
    return reply({"grants": [grant.to_json() for grant in list_grants()]})


def _revoke(request: Request) -> Response:
    return reply(revoke_grants([request.path_params["id"]])[0].to_json())


def _ledger(request: Request) -> Response:
    limit = query_int(request, "limit", default=50, low=1, high=1000)
    rows = read_ledger(browser_folder(), task=request.query_params.get("holder") or None, limit=limit + 1)
    return reply({"rows": [_row(row) for row in rows[:limit]], "more": len(rows) > limit})


def _row(row: Activity) -> dict[str, object]:
    what = {"tool": row.tool, "origin": row.origin or None, "detail": row.detail, "irreversible": row.irreversible}
    return {"id": row.id, "at": time_text(row.at), "holder": row.task, **what, "outcome": row.outcome}


ROUTES = [
    Route("/cards", _cards),
    Route("/cards/{id}/allow", _allow, methods=["POST"]),
    Route("/cards/{id}/deny", _deny, methods=["POST"]),
    Route("/grants", _grants),
    Route("/grants/{id}", _revoke, methods=["DELETE"]),
    Route("/ledger", _ledger),
]
