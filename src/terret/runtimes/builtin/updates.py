"""Telling the ACP client what happens in a session."""

import uuid
from typing import Any

from acp import Client, schema

from terret.runtimes.builtin.tools.results import Result
from terret.runtimes.builtin.tools.toolbox import headline


class Updates:
    def __init__(self, client: Client, session_id: str) -> None:
        self._client = client
        self._session_id = session_id
        self._message_id = ""

    def start_message(self) -> None:
        """Starts a new `messageId`, by which a client tells a retry from the reply that was cut."""
        self._message_id = str(uuid.uuid4())

    async def prompt(self, text: str) -> None:
        await self._chunk(schema.UserMessageChunk, text)

    async def text(self, text: str) -> None:
        await self._chunk(schema.AgentMessageChunk, text)

    async def thought(self, text: str) -> None:
        await self._chunk(schema.AgentThoughtChunk, text)

    async def tool_started(self, name: str, arguments: dict[str, Any]) -> str:
        """Returns the id for `tool_ended`. The model's own ids are not used, because some servers repeat them."""
        call_id = str(uuid.uuid4())
        kind, title = headline(name, arguments)
        update = schema.ToolCallStart(
            tool_call_id=call_id, name=name, title=title, kind=kind, status="in_progress", raw_input=arguments
        )
        await self._client.session_update(self._session_id, update)
        return call_id

    async def tool_ended(self, call_id: str, result: Result) -> None:
        update = schema.ToolCallProgress(
            tool_call_id=call_id,
            status="failed" if result.failed else "completed",
            content=[schema.ContentToolCallContent(content=schema.TextContentBlock(text=result.text))],
        )
        await self._client.session_update(self._session_id, update)

    async def _chunk(
        self, kind: type[schema.UserMessageChunk | schema.AgentMessageChunk | schema.AgentThoughtChunk], text: str
    ) -> None:
        if text:
            chunk = kind(content=schema.TextContentBlock(text=text), message_id=self._message_id)
            await self._client.session_update(self._session_id, chunk)
