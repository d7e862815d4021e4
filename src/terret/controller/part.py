"""What a duty of the controller looks like."""

import logging
from collections.abc import AsyncGenerator, Callable, Mapping

from terret.base.errors import TerretError
from terret.controller.client import Message

Handler = Callable[[Message], AsyncGenerator[Message, None]]
"""Takes a request's parameters and yields its replies. It is cancelled if the client goes away."""

_log = logging.getLogger(__name__)


class Part:
    """All methods run on the controller's event loop, so what is slow belongs in a thread or a process."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        """Has every part reconcile soon. Any thread may call it."""

    async def reconcile(self) -> None:
        """Brings the world in line with the resources: at start, when woken, and every few seconds."""

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def status(self) -> Message:
        """Keys for `terret controller --status`."""
        return {}

    async def close(self) -> None:
        """Ends all that the part started. No request and no reconciling follows."""


def log_problem(subject: str, error: Exception) -> None:
    if isinstance(error, TerretError):
        _log.error("%s: %s %s", subject, error.message, error.next)
    else:
        _log.error("%s: %r", subject, error, exc_info=error)
