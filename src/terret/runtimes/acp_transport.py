"""ACP's lines over a process's pipes. The other end is untrusted, so a line is bounded and noise is skipped."""

import asyncio
import json
from typing import Any

from terret.backends.sandbox import Handle
from terret.gateway.shapes import parsed

MAX_LINE_BYTES = 64 * 1024 * 1024


class PipeTransport:
    def __init__(self, reader: asyncio.StreamReader, incoming: asyncio.BaseTransport, outgoing: asyncio.WriteTransport):
        self._reader = reader
        self._incoming = incoming
        self._outgoing = outgoing
        self.noise = ""
        """The latest output that was not ACP, which may be the agent's own error."""

    @classmethod
    async def open(cls, process: Handle) -> "PipeTransport":
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(MAX_LINE_BYTES)
        incoming, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), process.stdout)
        outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        return cls(reader, incoming, outgoing)

    async def send(self, message: dict[str, Any]) -> None:
        # What cannot be sent is dropped: a dead agent shows as the end of its output, a deaf one as a timeout.
        if not self._outgoing.is_closing() and self._outgoing.get_write_buffer_size() < MAX_LINE_BYTES:
            self._outgoing.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        while True:
            await asyncio.sleep(0)  # a flood of lines must not starve the run's deadline
            try:
                line = await self._reader.readline()
            except ValueError:
                self.noise = f"It sent a message of more than {MAX_LINE_BYTES:,} bytes."
                return None
            if not line:
                return None
            message = parsed(line)
            if isinstance(message, dict) and isinstance(message.get("error"), dict | None):
                return message
            self.noise = (self.noise + line.decode(errors="replace"))[-2000:]

    def end_input(self) -> None:
        """Closes the agent's stdin, which asks it to exit."""
        self._outgoing.close()

    async def close(self) -> None:
        self._outgoing.close()
        self._incoming.close()
