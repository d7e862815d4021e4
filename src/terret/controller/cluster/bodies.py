"""The bodies of the gateway's requests and responses."""

import json

from starlette.requests import Request
from starlette.responses import Response

from terret.base.errors import TerretError


async def read_body(request: Request, limit: int, too_large: TerretError) -> bytes:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > limit:
            raise too_large
    return bytes(data)


def json_response(value: object) -> Response:
    """Starlette's own refuses NaN and half a surrogate pair, and an agent can write both."""
    return Response(json.dumps(value), media_type="application/json")
