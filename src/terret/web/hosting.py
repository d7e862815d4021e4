"""Keeping a controller running for as long as a studio does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from terret.base.errors import RefusedError
from terret.controller.address import lock_file, try_lock
from terret.controller.process import start_log
from terret.controller.server import Controller

_POLL_SECONDS = 1.0


class ControllerHost:
    """Hosts the home's controller on this event loop, or stands by while another process does.

    Stopping a hosted controller sets `stop`, as a studio can do little without one.
    """

    def __init__(self, stop: asyncio.Event) -> None:
        self.hosted = False
        self._stop = stop

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            await self._try_to_host(stack)
            standing_by = asyncio.create_task(self._stand_by(stack))
            try:
                yield
            finally:
                self._stop.set()
                await standing_by

    async def _try_to_host(self, stack: contextlib.AsyncExitStack) -> None:
        controller = Controller()
        try:
            await stack.enter_async_context(controller.serving())
        except RefusedError as error:
            if error.code != "controller-running":
                raise
            return
        start_log()
        self.hosted = True
        stopped = asyncio.create_task(controller.stop_wanted.wait())
        stopped.add_done_callback(lambda _: self._stop.set())
        stack.callback(stopped.cancel)

    async def _stand_by(self, stack: contextlib.AsyncExitStack) -> None:
        was_free = False
        while not self.hosted:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), _POLL_SECONDS)
                return
            if lock := try_lock(lock_file()):
                lock.close()
            # Free twice over, so that `terret controller --stop` has seen its controller go.
            if lock and was_free:
                await self._try_to_host(stack)
            was_free = lock is not None
