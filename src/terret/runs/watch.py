"""Noticing that a run must stop: it was cancelled, its time is up, or its sandbox passed a limit."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from terret.backends.sandbox import Process
from terret.base.errors import RunError
from terret.runs.store import Run

POLL_SECONDS = 0.05


class CancelledRunError(RunError):
    def __init__(self) -> None:
        super().__init__("timeout", "The run was cancelled.", "Go on with `terret run --continue`, or start again.")


class Watch:
    def __init__(self, run: Run, cancel: threading.Event, timeout: float) -> None:
        self._cancel_request = run.cancel_request
        self._cancel = cancel
        self._timeout = timeout
        self.over_limit = False
        self._one_clock = False
        self.start_clock("The run")

    def start_clock(self, subject: str) -> None:
        """Gives the agent, or the check, the whole timeout."""
        if not self._one_clock:
            self._subject = subject
            self._deadline = time.monotonic() + self._timeout

    @contextmanager
    def one_clock(self) -> Iterator[None]:
        """The steps of a workflow share one timeout."""
        self.start_clock("The workflow")
        self._one_clock = True
        try:
            yield
        finally:
            self._one_clock = False

    def cancelled(self) -> bool:
        return self._cancel.is_set() or self._cancel_request.exists()

    def reason_to_stop(self, process: Process) -> RunError | None:
        if self.cancelled():
            return CancelledRunError()
        if time.monotonic() > self._deadline:
            message = f"{self._subject} did not finish within {self._timeout:g} seconds."
            return RunError("timeout", message, "Raise --timeout, or go on with `terret run --continue`.")
        if limit := process.overrun():
            self.over_limit = True
            return RunError("budget", f"{self._subject} used more than {limit}.", "Raise it with `terret config set`.")
        return None
