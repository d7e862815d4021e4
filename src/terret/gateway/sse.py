"""Splitting a stream of server-sent events, from pieces of any size."""

import codecs
from collections.abc import Iterator

MAX_EVENT_BYTES = 32 * 1024 * 1024
_FIELDS = (b"", b"id", b"retry")


class EventReader:
    """Holds one event at a time. Lines of no known field count as data: that is how Gemini sends an error."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_return = False
        self._name = b""
        self._data = bytearray()
        self._other = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytearray]]:
        """The name and the data of each event that `chunk` completes."""
        if chunk:
            rest = chunk.removeprefix(b"\n") if self._after_return else chunk
            self._after_return = chunk.endswith(b"\r")
            if b"\r" in rest:
                rest = rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            *lines, rest = rest.split(b"\n")
            if lines and self._line:
                lines[0], self._line = bytes(self._line) + lines[0], bytearray()
            _add(self._line, rest)
            for line in lines:
                if line:
                    self._field(line.removeprefix(codecs.BOM_UTF8))
                else:
                    yield from self._events()

    def close(self) -> Iterator[tuple[bytes, bytearray]]:
        """The event that the stream ended in, without its blank line."""
        self._field(bytes(self._line))
        return self._events()

    def _field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        if name == b"data":
            _add(self._data, value + b"\n")
        elif name == b"event":
            self._name = value.strip()
        elif name not in _FIELDS:
            _add(self._other, line)

    def _events(self) -> Iterator[tuple[bytes, bytearray]]:
        name, data, other = self._name, self._data, self._other
        self._name, self._data, self._other = b"", bytearray(), bytearray()
        if data or name == b"error":
            yield name, data
        if other:
            yield b"", other


def _add(held: bytearray, more: bytes) -> None:
    if len(held) <= MAX_EVENT_BYTES:
        held += more
