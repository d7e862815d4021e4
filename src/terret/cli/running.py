"""What the commands that run agents share: amounts, and stopping cleanly."""

import contextlib
import math
import signal
import threading
from collections.abc import Iterator
from typing import Any

import click

from terret.base.signals import stop_signals


class _Amount(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


AMOUNT = _Amount(min=0, min_open=True)


backend_option = click.option(
    "--backend",
    type=click.Choice(["local", "kubernetes"]),
    default="local",
    help="Where agents run: here, or in your kubeconfig's cluster.",
)


@contextlib.contextmanager
def cancel_on_signals(only_interrupt: bool = False) -> Iterator[threading.Event]:
    """What goes on in a cluster outlives a closed terminal or a kill, so `only_interrupt` leaves those alone."""
    cancel = threading.Event()
    handlers = {
        number: signal.signal(number, lambda *_: cancel.set())
        for number in ([signal.SIGINT] if only_interrupt else stop_signals())
    }
    try:
        yield cancel
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
