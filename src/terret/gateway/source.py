"""What the gateway needs from whatever answers its calls: a provider or a script."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from terret.gateway.calls import Call


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Sequence[tuple[bytes, bytes]]
    """With lower-case names, and fit to be passed on."""
    chunks: AsyncIterator[bytes]

    @property
    def event_stream(self) -> bool:
        return any(name == b"content-type" and b"event-stream" in value.lower() for name, value in self.headers)


class Unreachable(Exception):
    """The request was not sent."""


class Cut(Exception):
    """The request was sent, and the connection ended before the answer did."""


class Source(Protocol):
    def send(self, call: Call, headers: Sequence[tuple[bytes, bytes]]) -> AbstractAsyncContextManager[Reply]:
        """Raises Unreachable or Cut, or a RunError that ends the run."""

    async def close(self) -> None: ...
