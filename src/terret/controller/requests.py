"""The controller's socket: one request for each connection, and its replies, as lines of JSON."""

import asyncio
import contextlib
import json
import logging
import os
import socket
from collections.abc import AsyncIterator, Mapping

from terret.base.errors import RefusedError, TerretError, error_json
from terret.controller.address import PROTOCOL, log_file, socket_address
from terret.controller.client import Message
from terret.controller.part import Handler

_MAX_REQUEST_BYTES = 16 * 1024 * 1024
_log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def answering(handlers: Mapping[str, Handler]) -> AsyncIterator[None]:
    """The caller holds the controller's lock, so a socket that is there already is a dead one's."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(_serve(handlers, reader, writer)))
        task.add_done_callback(connections.discard)

    with socket_address() as address, socket.socket(socket.AF_UNIX) as listener:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(address)
        listener.bind(address)
        os.chmod(address, 0o600)
        server = await asyncio.start_unix_server(accept, sock=listener, limit=_MAX_REQUEST_BYTES)
        try:
            yield
        finally:
            server.close()
            for task in connections:
                task.cancel()
            await asyncio.gather(*connections, return_exceptions=True)


async def _serve(handlers: Mapping[str, Handler], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        try:
            line = await reader.readline()
        except ValueError:
            return await _send_error(writer, TerretError("too-large", "The request is too large.", "Send less."))
        if not line:
            return None
        tasks = [asyncio.create_task(_answer(handlers, line, writer)), asyncio.create_task(reader.read(1))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def _answer(handlers: Mapping[str, Handler], line: bytes, writer: asyncio.StreamWriter) -> None:
    try:
        handler, params = _parse(handlers, line)
        async with contextlib.aclosing(handler(params)) as replies:
            async for reply in replies:
                await _send(writer, {"reply": reply})
        await _send(writer, {"end": True})
    except TerretError as error:
        await _send_error(writer, error)
    except Exception as error:
        if not writer.is_closing():
            _log.exception("A request failed.")
            advice = f"Please report this bug, with {log_file()}."
            await _send_error(writer, RefusedError("controller-failed", f"The controller failed: {error!r}", advice))


def _parse(handlers: Mapping[str, Handler], line: bytes) -> tuple[Handler, Message]:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        request = json.loads(line)
        if request["protocol"] == PROTOCOL or request["method"] == "stop":
            return handlers[request["method"]], dict(request["params"])
    raise RefusedError(
        "controller-version",
        "The controller does not know this request; it may be of another version of Terret.",
        "End it with `terret controller --stop`, and start it again.",
    )


async def _send_error(writer: asyncio.StreamWriter, error: TerretError) -> None:
    await _send(writer, {"error": {**error_json(error), "exitCode": error.exit_code}})


async def _send(writer: asyncio.StreamWriter, frame: Message) -> None:
    writer.write(json.dumps(frame).encode() + b"\n")
    await writer.drain()
