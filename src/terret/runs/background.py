"""Runs that go on in threads of a server, after the request that started them was answered."""

import contextlib
import hashlib
import os
import threading
import time
from concurrent.futures import Future
from dataclasses import replace

from terret.base.errors import TerretError
from terret.base.locks import locked
from terret.runs.manage import find_run
from terret.runs.pipeline import perform_run
from terret.runs.receipt import Receipt
from terret.runs.redaction import redact
from terret.runs.request import RunRequest
from terret.runs.store import Run, runs_folder

_WIND_UP_SECONDS = 60


class BackgroundRuns:
    """If the process dies instead of calling `stop`, the next reader finds its runs abandoned and finishes them."""

    def __init__(self) -> None:
        self._cancels: dict[threading.Thread, threading.Event] = {}

    def start(self, request: RunRequest, key: str | None = None) -> tuple[Receipt, bool]:
        """Returns the receipt as soon as it is stored, and whether the run is new. Bad input raises TerretError.

        One `key` starts one run. The run's id is made from it, so that holds across processes and restarts.
        """
        if key is None:
            return self._launch(request), True
        run_id = hashlib.sha256(os.fsencode(request.folder) + b"\0" + key.encode()).hexdigest()[:10]
        with locked(runs_folder() / "starting.lock"):
            with contextlib.suppress(TerretError):
                return find_run(run_id).receipt, False
            return self._launch(replace(request, run_id=run_id)), True

    def stop(self) -> None:
        """Cancels each run, and waits until it has kept its work."""
        going, deadline = self._cancels.copy(), time.monotonic() + _WIND_UP_SECONDS
        for cancel in going.values():
            cancel.set()
        for thread in going:
            with contextlib.suppress(RuntimeError):  # it has not started yet, and will find itself cancelled
                thread.join(max(0, deadline - time.monotonic()))

    def _launch(self, request: RunRequest) -> Receipt:
        stored: Future[Receipt] = Future()
        cancel = threading.Event()

        def announce(run: Run) -> None:
            stored.set_result(redact(run.receipt, run.secrets))

        def perform() -> None:
            try:
                perform_run(replace(request, on_stored=announce), lambda _: None, cancel)
            except BaseException as error:
                if stored.done():
                    raise
                stored.set_exception(error)
            finally:
                del self._cancels[thread]

        thread = threading.Thread(target=perform, name="run", daemon=True)
        self._cancels[thread] = cancel
        thread.start()
        return stored.result()
