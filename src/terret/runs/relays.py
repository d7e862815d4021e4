"""Holding a run's MCP connections, and answering for each at its route of the gateway."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Any

from terret.backends.sandbox import Process
from terret.base.errors import RunError
from terret.base.slow_imports import deferred_validators
from terret.gateway.wire import Exchange, Handler
from terret.mcp.connections import Connection
from terret.runs.connections import routes
from terret.runs.run_tools import without_variables
from terret.runs.store import Run


class Relays:
    def __init__(self, run: Run, connections: Sequence[Connection], process: Process, hidden: Sequence[str]) -> None:
        """`hidden` names the variables of the runtime's environment that commands do not get."""
        with deferred_validators():
            from terret.mcp.relay import Relay

        self._process = process
        relays = (Relay(each, process.open_shell, without_variables(hidden), run.warn) for each in connections)
        self._relays = dict(zip(routes(connections, all_tools=False).values(), relays, strict=True))
        self._started: dict[str, tuple[asyncio.Future[Handler], asyncio.Task[None]]] = {}

    @contextlib.asynccontextmanager
    async def serving(self, otherwise: Handler | None) -> AsyncIterator[Handler]:
        """Connects all at once. A request waits for its server, and `otherwise` gets those for any other route."""

        async def handle(exchange: Exchange) -> None:
            if (route := exchange.target.rstrip("/")) not in self._relays:
                return await (otherwise(exchange) if otherwise else exchange.respond(404, [], b""))
            try:
                handler = await self._handler(route)
            except RunError:
                return await exchange.respond(502, [], b"")
            return await handler(exchange)

        for route, relay in self._relays.items():
            ready: asyncio.Future[Handler] = asyncio.get_running_loop().create_future()
            self._started[route] = ready, asyncio.create_task(relay.serve(ready))
        try:
            yield handle
        finally:
            tasks = [task for _, task in self._started.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def connected(self) -> None:
        """Raises RunError for a server that did not start, unless the runtime has ended, and the sandbox with it."""
        try:
            for route in self._relays:
                await self._handler(route)
        except RunError:
            if self._process.popen.poll() is None:
                raise

    async def _handler(self, route: str) -> Handler:
        ready, task = self._started[route]
        either: list[asyncio.Future[Any]] = [ready, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()
        return ready.result()
