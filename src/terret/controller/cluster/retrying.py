"""Carrying on through an outage."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

_FIRST_SECONDS, _LONGEST_SECONDS = 0.1, 5.0
_log = logging.getLogger(__name__)


async def for_ever(subject: str, work: Callable[[], Awaitable[None]]) -> NoReturn:
    """Does `work` again whenever it ends. While it keeps failing, the pauses grow and each reason is logged once."""
    pause, last = _FIRST_SECONDS, None
    while True:
        started = time.monotonic()
        try:
            await work()
            pause, last = _FIRST_SECONDS, None
        except Exception as error:
            reason = repr(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)
            if time.monotonic() - started > 2 * _LONGEST_SECONDS:
                pause, last = _FIRST_SECONDS, None
            if reason != last:
                _log.warning("%s: %s. Trying again.", subject, reason)
            last = reason
            await asyncio.sleep(pause)
            pause = min(pause * 1.4, _LONGEST_SECONDS)
