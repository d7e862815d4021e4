"""Talking to the controller from an event loop, which may be the one that hosts it."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator

from terret.controller.address import socket_address
from terret.controller.client import ENDED_EARLY, Message, NoControllerError, reply_of, request_line

_MAX_REPLY_BYTES = 64 * 1024 * 1024


async def stream(method: str, params: Message) -> AsyncGenerator[Message, None]:
    """Sends one request and yields its replies. Closing the generator cancels the handler."""
    try:
        with socket_address() as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=_MAX_REPLY_BYTES)
    except OSError:
        raise NoControllerError("No controller is running.") from None
    with contextlib.closing(writer):
        writer.write(request_line(method, params))
        while "end" not in (frame := await _frame(reader)):
            yield reply_of(frame)


async def first_reply(method: str, params: Message) -> Message:
    async with contextlib.aclosing(stream(method, params)) as replies:
        return await anext(replies)


async def _frame(reader: asyncio.StreamReader) -> Message:
    try:
        frame: Message = json.loads(await reader.readline())
    except (ConnectionError, ValueError):
        raise NoControllerError(ENDED_EARLY) from None
    return frame
