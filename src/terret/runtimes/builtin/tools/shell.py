"""Running the model's commands in bounded time and memory."""

import asyncio
import contextlib
import os
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path

import psutil

from terret.base.terminal import strip_escapes
from terret.runtimes.builtin.tools.results import MAX_OUTPUT_CHARS, Result

# The end of a log usually says more than its start.
_HEAD_BYTES = MAX_OUTPUT_CHARS // 3
_TAIL_BYTES = MAX_OUTPUT_CHARS - _HEAD_BYTES
_FLOOD_BYTES = 100_000_000
_LINGER_SECONDS = 0.2
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


class _Output(asyncio.Protocol):
    """Keeps the start and the end of a pipe. It reads on after the command ends, so a background job never blocks."""

    def __init__(self) -> None:
        self.closed = asyncio.get_running_loop().create_future()
        self.flooded = asyncio.get_running_loop().create_future()
        self._head = self._tail = b""
        self._total = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_TAIL_BYTES:]
        self._total += len(data)
        if self._total > _FLOOD_BYTES:
            self._transport.close()
            self.flooded.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def text(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        mark = f"\n[... {cut:,} bytes cut. To see them, filter the output or send it to a file ...]\n" if cut else ""
        text = (self._head + mark.encode() + self._tail).decode(errors="replace")
        if text.count("\ufffd") > max(20, len(text) // 10):
            return f"[{self._total:,} bytes of binary output]"
        # Of a progress bar that redraws its line, only the last state counts.
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.replace("\0", "\n").split("\n"))
        return strip_escapes("\n".join(lines)).rstrip("\n")


class Shell:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {**environment, **_UNATTENDED}
        self._program = shutil.which("bash", path=environment.get("PATH")) or "/bin/sh"
        self._started: list[asyncio.subprocess.Process] = []

    async def run(self, command: str, folder: Path, timeout: float) -> Result:
        """Returns when the command ends. What it left in the background runs on until `close`."""
        process, output = await self._start(command, folder)
        ended = asyncio.create_task(process.wait())
        try:
            await asyncio.wait([ended, output.flooded], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if stopped := not ended.done() or output.flooded.done():
                _kill([process])
        code = await ended
        await asyncio.wait([output.closed], timeout=_LINGER_SECONDS)
        status = f"Exit code {code if code >= 0 else 128 - code}"
        if output.flooded.done():
            status += f": stopped after {_FLOOD_BYTES // 1_000_000} MB of output"
        elif stopped:
            status += f": timed out after {timeout:g} seconds. Raise `timeout` if it needs longer"
        elif code < 0:
            status += f": killed by signal {-code}"
        elif not output.closed.done():
            status += ". A background process still runs; its further output is dropped"
        return Result(f"{output.text()}\n[{status}.]".lstrip("\n"), failed=stopped or code != 0)

    def close(self) -> None:
        _kill(self._started)

    async def _start(self, command: str, folder: Path) -> tuple[asyncio.subprocess.Process, _Output]:
        # With a pipe of its own making, asyncio would wait for every process that inherited it.
        reading, writing = os.pipe()
        try:
            _, output = await asyncio.get_running_loop().connect_read_pipe(_Output, os.fdopen(reading, "rb", 0))
            process = await asyncio.create_subprocess_exec(
                *(self._program, "-c", command),
                cwd=folder,
                env=self._environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=writing,
                stderr=writing,
                start_new_session=True,
            )
        finally:
            os.close(writing)
        self._started.append(process)
        return process, output


def _kill(shells: list[asyncio.subprocess.Process]) -> None:
    """Kills all that these commands started. It goes by session, since programs such as `timeout` leave the group."""
    # The id of a shell that has ended is free once its session is empty. If a process has it now, it is not ours.
    sessions = {shell.pid for shell in shells if shell.returncode is None or not psutil.pid_exists(shell.pid)}
    doomed: set[psutil.Process] = set()
    for pid in psutil.pids() if sessions else ():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(pid) in sessions:
                doomed.add(member := psutil.Process(pid))
                doomed.update(member.children(recursive=True) if pid in sessions else ())
    for group in sessions:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
