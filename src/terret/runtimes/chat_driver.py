"""The client side of the session contract, `v1alpha2`: chat completions from an adapter that keeps its own history."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import h11

from terret.gateway.shapes import parsed
from terret.runtimes.acp_driver import AgentError, Emit

SESSION_ID = "terret"

_MAX_REPLY_BYTES = 2 * 1024 * 1024
_NO_COMPLETION = "Its reply is not a chat completion."

Connect = Callable[[], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]


class HangupError(AgentError):
    """The reply broke off, perhaps with the adapter itself."""


class ChatDriver:
    def __init__(self, connect: Connect, model: str, emit: Emit) -> None:
        self._connect = connect
        self._model = model
        self._emit = emit
        self._turn: asyncio.Task[None] | None = None
        self.result = ""

    async def wait_until_ready(self) -> None:
        while True:
            with contextlib.suppress(HangupError):
                async with self._request("GET", "/healthz", b"") as (response, _):
                    if response.status_code == 200:
                        return
            await asyncio.sleep(0.2)

    async def prompt(self, text: str) -> str:
        """Runs one turn, and returns its stop reason as ACP would name it."""
        self.result = ""
        turn = self._turn = asyncio.create_task(self._complete(text))
        try:
            await asyncio.wait([turn])
        finally:
            turn.cancel()
        if turn.cancelled():
            return "cancelled"
        turn.result()
        return "end_turn"

    async def cancel(self) -> None:
        """In this contract, to disconnect is to cancel."""
        if self._turn:
            self._turn.cancel()

    async def _complete(self, text: str) -> None:
        messages = [{"role": "user", "content": text}]
        body = {"model": self._model, "session_id": SESSION_ID, "stream": True, "messages": messages}
        async with self._request("POST", "/v1/chat/completions", json.dumps(body).encode()) as (response, chunks):
            streamed = dict(response.headers).get(b"content-type", b"").lower().startswith(b"text/event-stream")
            if response.status_code == 200 and streamed:
                return await self._read_stream(chunks)
            data = b""
            async for chunk in chunks:
                data = _bounded(data + chunk)
        if response.status_code != 200:
            raise AgentError(_error_in(parsed(data)) or f"It answered with status {response.status_code}.")
        if not isinstance(content := _content(data, "message"), str):
            raise AgentError(_NO_COMPLETION)
        return self._add(content)

    async def _read_stream(self, chunks: AsyncIterator[bytes]) -> None:
        rest = b""
        async for chunk in chunks:
            *lines, rest = _bounded(rest + chunk).split(b"\n")
            for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
                if data == b"[DONE]":
                    return
                if data and isinstance(content := _content(data, "delta"), str):
                    self._add(content)
        if rest.removeprefix(b"data:").strip() != b"[DONE]":
            raise HangupError("Its stream ended without [DONE].")

    def _add(self, text: str) -> None:
        if len(self.result) + len(text) > _MAX_REPLY_BYTES:
            raise _too_large()
        self.result += text
        if text:
            self._emit("text", {"text": text})

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, target: str, body: bytes
    ) -> AsyncIterator[tuple[h11.Response, AsyncIterator[bytes]]]:
        reader, writer = await self._connect()
        http = h11.Connection(h11.CLIENT)
        headers = {"host": "127.0.0.1", "connection": "close", "content-length": str(len(body))}
        headers |= {"content-type": "application/json"}

        async def receive() -> object:
            try:
                while (event := http.next_event()) is h11.NEED_DATA:
                    http.receive_data(await reader.read(65536))
            except (h11.RemoteProtocolError, OSError):
                raise HangupError(
                    "It closed the connection before the end of its reply, or did not speak HTTP."
                ) from None
            return event

        async def chunks() -> AsyncIterator[bytes]:
            while isinstance(event := await receive(), h11.Data):
                yield bytes(event.data)

        with contextlib.closing(writer):
            request = h11.Request(method=method, target=target, headers=[*headers.items()])
            writer.write(http.send(request) + http.send(h11.Data(body)) + http.send(h11.EndOfMessage()))
            while not isinstance(response := await receive(), h11.Response):
                await asyncio.sleep(0)
            yield response, chunks()


def _too_large() -> AgentError:
    return AgentError("Its reply is larger than 2 MiB.")


def _bounded(data: bytes) -> bytes:
    if len(data) > _MAX_REPLY_BYTES:
        raise _too_large()
    return data


def _error_in(reply: Any) -> str | None:
    match reply:
        case {"error": {"message": str(message)}} | {"error": str(message)}:
            return message[:2000]
    return None


def _content(data: bytes, part: str) -> object:
    reply = parsed(data)
    if error := _error_in(reply):
        raise AgentError(error)
    match reply:
        case {"choices": [dict(choice), *_]} if isinstance(choice.get(part), dict):
            return choice[part].get("content")
        case dict():
            return None
    raise AgentError(_NO_COMPLETION)
