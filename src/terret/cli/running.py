"""What the commands that run agents share: amounts, and stopping cleanly."""

import contextlib
import math
import signal
import threading
from collections.abc import Iterator
from typing import Any

import click


class _Amount(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


AMOUNT = _Amount(min=0, min_open=True)


@contextlib.contextmanager
def cancel_on_signals() -> Iterator[threading.Event]:
    cancel = threading.Event()
    handlers = {
        number: signal.signal(number, lambda *_: cancel.set())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield cancel
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
