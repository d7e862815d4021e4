"""The guarded browser as a server of the official SDK. The guard has validated and fenced; this only translates."""

import base64
from collections.abc import Callable
from typing import Any

from mcp.server import Server
from mcp.types import (
    CallToolRequestParams,
    CallToolResult,
    ContentBlock,
    ImageContent,
    ListToolsResult,
    TextContent,
    Tool,
)

from terret.browser.guard import Guard, Reply
from terret.mcp.server import keep_logs_quiet


def browser_server(guard: Guard, on_reply: Callable[[str, Reply], None] = lambda _tool, _reply: None) -> Server[Any]:
    async def list_tools(_context: object, _params: object) -> ListToolsResult:
        tools = [Tool(name=tool.name, description=tool.description, input_schema=tool.schema) for tool in guard.tools]
        return ListToolsResult(tools=tools)

    async def call_tool(_context: object, params: CallToolRequestParams) -> CallToolResult:
        try:
            reply = await guard.call(params.name, params.arguments)
        except Exception as error:  # the SDK would pass on its text unfenced, and a page may have written some
            reply = Reply(f"The browser failed with {type(error).__name__}. This is a bug in Terret.", "failed", "bug")
        on_reply(params.name, reply)
        content: list[ContentBlock] = [TextContent(type="text", text=reply.text)]
        if reply.image:
            content.append(
                ImageContent(type="image", data=base64.b64encode(reply.image).decode(), mime_type="image/png")
            )
        return CallToolResult(content=content, is_error=reply.is_error)

    keep_logs_quiet()
    return Server("terret-browser", instructions=guard.instruction, on_list_tools=list_tools, on_call_tool=call_tool)
