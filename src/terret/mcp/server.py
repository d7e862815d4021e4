"""The tools as a server of the official SDK."""

import functools
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from terret.base.wording import cut_at
from terret.mcp.tools import MAX_RESULT_CHARACTERS, ToolFailedError, Tools

SERVER_NAME = "terret"


def keep_logs_quiet() -> None:
    """The SDK would set up logging for the whole process, onto the terminal that shows a run."""
    if not logging.getLogger().handlers:
        logging.getLogger().addHandler(logging.NullHandler())


def build_server(tools: Tools, *, starts_jobs: bool) -> MCPServer:
    keep_logs_quiet()
    server = MCPServer(SERVER_NAME)
    offered = {"context": tools.context, "job": tools.job if starts_jobs else tools.read_job, "task": tools.task}
    for name, tool in offered.items():
        description = " ".join((tool.__doc__ or "").split())
        server.add_tool(_for_model(tool), name, description=description, structured_output=False)
    return server


def _for_model(tool: Any) -> Callable[..., Awaitable[str]]:
    @functools.wraps(tool)
    async def call(**arguments: object) -> str:
        try:
            text: str = await tool(**arguments)
        except ToolFailedError as error:
            raise ToolError(str(error)[:MAX_RESULT_CHARACTERS]) from None
        return cut_at(text, MAX_RESULT_CHARACTERS)

    return call
