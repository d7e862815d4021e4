"""The controller itself: it holds the home's lock, answers requests and has each part reconcile."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import IO

from terret.base.errors import RefusedError
from terret.controller.address import lock_file, log_file, try_lock
from terret.controller.agent_runs import AgentRuns
from terret.controller.client import Message
from terret.controller.part import Handler, Part, log_problem
from terret.controller.requests import answering
from terret.controller.schedules import Schedules
from terret.controller.sessions import Sessions
from terret.runs.receipt import timestamp

_PARTS = (AgentRuns, Schedules, Sessions)
_POLL_SECONDS = 2.0


class Controller:
    """Made on the event loop that is to host it."""

    def __init__(self, parts: Sequence[type[Part]] = _PARTS) -> None:
        self.stop_wanted = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._started_at = timestamp()
        self._parts = {kind(self.wake): asyncio.Event() for kind in parts}
        self.handlers: dict[str, Handler] = {"wake": self._wake, "status": self._status, "stop": self._stop}
        for part in self._parts:
            self.handlers |= part.handlers()

    def wake(self) -> None:
        for woken in self._parts.values():
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(woken.set)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Raises RefusedError if this Terret home has a controller already."""
        with _take_lock() as self._lock:
            loops = []
            try:
                async with answering(self.handlers):
                    loops = [asyncio.create_task(self._keep_reconciling(*item)) for item in self._parts.items()]
                    yield
            finally:
                self.stop_wanted.set()
                self.wake()
                await asyncio.gather(*loops)

    async def _keep_reconciling(self, part: Part, woken: asyncio.Event) -> None:
        last_problem = None
        while not self.stop_wanted.is_set():
            woken.clear()
            if not os.fstat(self._lock.fileno()).st_nlink:  # the Terret home was deleted, and nobody could stop this
                self.stop_wanted.set()
                break
            try:
                await part.reconcile()
                last_problem = None
            except Exception as error:
                if repr(error) != last_problem:
                    log_problem(type(part).__name__, error)
                last_problem = repr(error)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), _POLL_SECONDS)
        try:
            await part.close()
        except Exception as error:
            log_problem(type(part).__name__, error)

    async def _wake(self, _: Message) -> AsyncGenerator[Message, None]:
        self.wake()
        yield {}

    async def _status(self, _: Message) -> AsyncGenerator[Message, None]:
        own = {"running": True, "pid": os.getpid(), "startedAt": self._started_at, "log": str(log_file())}
        yield own | {key: value for part in self._parts for key, value in part.status().items()}

    async def _stop(self, _: Message) -> AsyncGenerator[Message, None]:
        yield {}
        self.stop_wanted.set()


def _take_lock() -> IO[bytes]:
    if lock := try_lock(lock_file()):
        return lock
    raise RefusedError(
        "controller-running",
        "This Terret home has a controller already.",
        "See it with `terret controller --status`, or end it with `terret controller --stop`.",
    )
