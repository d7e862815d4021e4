"""The controller as a process of its own: its signals and its log."""

import asyncio
import logging
import logging.handlers
import os
import sys

from terret.base.signals import stop_signals
from terret.base.terminal import strip_escapes
from terret.controller.address import log_file
from terret.controller.server import Controller

_LOG_BYTES = 1024 * 1024
_log = logging.getLogger("terret.controller")


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return strip_escapes(super().format(record))


def start_log() -> None:
    """Sends the controller's log to its file and to standard error."""
    file = logging.handlers.RotatingFileHandler(
        log_file(), maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8", errors="replace"
    )
    for handler in (file, logging.StreamHandler(sys.stderr)):
        handler.setFormatter(_PlainFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        _log.addHandler(handler)
    _log.setLevel(logging.INFO)


def run_controller() -> None:
    """Returns once the controller was told to stop, and all that it started has ended."""
    start_log()
    asyncio.run(_serve())
    _log.info("The controller has stopped.")


async def _serve() -> None:
    controller = Controller()
    for number in stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, controller.stop_wanted.set)
    async with controller.serving():
        _log.info("The controller is running, as process %d.", os.getpid())
        await controller.stop_wanted.wait()
