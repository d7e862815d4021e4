"""Serving an agent that the user started, on standard input and output."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from terret.base.git import find_repository
from terret.mcp.server import build_server
from terret.mcp.tools import Tools
from terret.tasks.graph import TaskGraph
from terret.tasks.project import from_root, open_tasks


def serve_stdio() -> None:
    """It starts outside a repository too, and each call then says what is wrong."""
    build_server(Tools(_terret, _open_tasks, f"mcp-{os.urandom(3).hex()}", _from_root), starts_jobs=False).run()


async def _terret(arguments: Sequence[str]) -> tuple[int, str]:
    # -P keeps the working folder, which is the agent's, off the import path.
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "terret", *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
    except (OSError, ValueError) as error:
        return 2, f"Terret could not be started with these arguments: {error}."
    try:
        output, _ = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    return await process.wait(), output.decode(errors="replace")


@contextlib.contextmanager
def _open_tasks(warn: Callable[[str], None]) -> Iterator[TaskGraph]:
    with open_tasks(find_repository(Path.cwd()), warn) as graph:
        yield graph


def _from_root(paths: Sequence[str]) -> list[str]:
    return from_root(find_repository(Path.cwd()).root, paths)
