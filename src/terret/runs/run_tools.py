"""The context, job and task tools of one run. Commands execute in the agent's own sandbox; tasks are a snapshot."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from terret.backends.own_python import module_command
from terret.backends.sandbox import Backend, Process
from terret.base.fences import fence
from terret.base.slow_imports import deferred_validators
from terret.gateway.wire import Exchange, Handler
from terret.mcp.tools import Tools
from terret.runs.store import Run
from terret.runs.tasking import claim_name, open_snapshot
from terret.tasks.project import from_root

_MAX_OUTPUT_BYTES = 5 * 1024 * 1024
"""More than `job log --tail` prints, so that the end of a log arrives."""
_MAX_REPORT_CHARACTERS = 20_000
_MAX_COMMANDS = 16
_PATIENCE_SECONDS = 600


def _http_handler(tools: Tools) -> contextlib.AbstractAsyncContextManager[Handler]:
    with deferred_validators():
        from terret.mcp.http import http_handler

    return http_handler(tools)


def without_variables(names: Sequence[str]) -> str:
    """What a shell of the sandbox runs first, so that its command does not inherit the run's token."""
    return "".join(f"unset {shlex.quote(name)}; " for name in names)


def _shortened(summary: str) -> str:
    if len(summary) <= _MAX_REPORT_CHARACTERS:
        return summary
    return f"{summary[:_MAX_REPORT_CHARACTERS]}\n[The rest is cut. The job tool's `wait` gives it.]"


class RunTools:
    def __init__(self, run: Run, process: Process, backend: Backend, hidden: Sequence[str]) -> None:
        """`hidden` names the variables of the runtime's environment that commands do not get."""
        self._process = process
        self._terret = module_command("terret", backend)
        self._prelude = without_variables(hidden)
        self._slots = asyncio.Semaphore(_MAX_COMMANDS)
        self._waits: dict[str, asyncio.Task[tuple[int, str]]] = {}
        paths = partial(from_root, Path(run.receipt["repository"]), folder=Path(run.details["folder"]))
        self._tools = Tools(self._limited_command, lambda _: open_snapshot(run), claim_name(run.id), paths, self._watch)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[Handler]:
        """The SDK is slow to import, so it loads beside the agent's start, and a request waits for it."""
        handler: asyncio.Future[Handler] = asyncio.get_running_loop().create_future()

        async def serve() -> None:
            async with await asyncio.to_thread(_http_handler, self._tools) as ready:
                handler.set_result(ready)
                await asyncio.Event().wait()

        async def handle(exchange: Exchange) -> None:
            either: list[asyncio.Future[Any]] = [handler, server]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            await handler.result()(exchange)

        server = asyncio.create_task(serve())
        try:
            yield handle
        finally:
            for task in (server, *self._waits.values()):
                task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await server

    async def next_report(self, patience: float | None = _PATIENCE_SECONDS) -> str | None:
        """Waits for a job whose result the agent has not had, if there is one, and returns the prompt about it."""
        unreported = self._tools.unreported
        if not unreported:
            return None
        waits = {job: self._waits[job] for job in unreported}
        await asyncio.wait(waits.values(), timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        results = {job: wait.result()[1].strip() for job, wait in waits.items() if wait.done()}
        if not results:
            return f"Still running: job {', '.join(waits)}. Cancel what will never end; end your turn to go on waiting."
        unreported[:] = [job for job in unreported if job not in results]
        text = "\n\n".join(f"Job {job}: {_shortened(result)}" for job, result in results.items())
        return f"{fence(text, 'the results of background jobs that have finished')}\nGo on with the task."

    def _watch(self, job: str) -> None:
        """One waiter for a job's whole life, so that all which end during a turn are reported in one prompt."""
        unreported = self._tools.unreported
        self._waits = {other: wait for other, wait in self._waits.items() if other in unreported or not wait.done()}
        self._waits[job] = asyncio.create_task(self._command(["job", "wait", "--", job]))

    async def _limited_command(self, arguments: Sequence[str]) -> tuple[int, str]:
        async with self._slots:
            return await self._command(arguments)

    async def _command(self, arguments: Sequence[str]) -> tuple[int, str]:
        script = f"{self._prelude}{shlex.join([*self._terret, *arguments])} </dev/null; printf '\\n%d' $?; exit\n"
        output = b""
        with contextlib.suppress(OSError):
            reader, writer = await asyncio.open_connection(sock=self._process.open_shell())
            with contextlib.closing(writer):
                writer.write(script.encode(errors="replace"))
                while len(output) < _MAX_OUTPUT_BYTES and (chunk := await reader.read(65536)):
                    output += chunk
        text, _, code = output.decode(errors="replace").rpartition("\n")
        if code.isascii() and code.isdecimal() and len(code) <= 3:
            return int(code), text
        return (0, text + code) if len(output) >= _MAX_OUTPUT_BYTES else (1, "The command was cut off.")
