"""The ACP side: sessions, prompts and cancellation."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models import Model

from terret.base.errors import TerretError
from terret.runtimes.builtin.history import History, load_history, start_history
from terret.runtimes.builtin.replies import TurnError
from terret.runtimes.builtin.shortening import is_prompt
from terret.runtimes.builtin.tools.remote import Server
from terret.runtimes.builtin.tools.results import Result, ToolError
from terret.runtimes.builtin.tools.shell import Shell
from terret.runtimes.builtin.tools.toolbox import Toolbox
from terret.runtimes.builtin.turn import StopReason, Turn
from terret.runtimes.builtin.updates import Updates

_INVALID_PARAMS = -32602
_INTERNAL_ERROR = -32603
_MAX_MESSAGE_BYTES = 64 * 1024 * 1024


@dataclass
class _Session:
    history: History
    toolbox: Toolbox
    updates: Updates
    running: asyncio.Task[StopReason] | None = None


class BuiltinAgent:
    """The part of `acp.Agent` that a run needs. The library answers the other methods with "not found"."""

    def __init__(self, model: Model, tools: Sequence[str], shell: Shell) -> None:
        self._model = model
        self._tools = tools
        self._shell = shell
        self._sessions: dict[str, _Session] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(load_session=True, mcp_capabilities=schema.McpCapabilities(http=True))
        return schema.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities)

    async def new_session(self, cwd: str, mcp_servers: list[Any], **meta: Any) -> schema.NewSessionResponse:
        toolbox = await self._toolbox(cwd, mcp_servers)
        with _plain_errors():
            history = start_history(_instructions(meta) or "")
        self._sessions[history.session_id] = _Session(history, toolbox, Updates(self._client, history.session_id))
        return schema.NewSessionResponse(session_id=history.session_id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any], **meta: Any
    ) -> schema.LoadSessionResponse:
        toolbox = await self._toolbox(cwd, mcp_servers)
        if session_id in self._sessions:
            self._idle_session(session_id)
        with _plain_errors():
            history = load_history(session_id)
        if (instructions := _instructions(meta)) is not None:
            history.instructions = instructions
        session = self._sessions[session_id] = _Session(history, toolbox, Updates(self._client, session_id))
        await _replay(history, session.updates)
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        session = self._idle_session(session_id)
        text = _prompt_text(prompt)
        turn = Turn(self._model, session.toolbox, session.history, session.updates)
        running = session.running = asyncio.create_task(turn.run(text))
        try:
            await asyncio.wait([running])
        finally:
            running.cancel()
        with _plain_errors():
            return schema.PromptResponse(stop_reason="cancelled" if running.cancelled() else running.result())

    async def cancel(self, session_id: str, **_: Any) -> None:
        if (session := self._sessions.get(session_id)) and session.running:
            session.running.cancel()

    def _idle_session(self, session_id: str) -> _Session:
        if not (session := self._sessions.get(session_id)):
            raise RequestError(_INVALID_PARAMS, f"There is no open session {session_id}.")
        if session.running and not session.running.done():
            raise RequestError(_INVALID_PARAMS, "The session is still working on a prompt.")
        return session

    async def _toolbox(self, cwd: str, mcp_servers: list[Any]) -> Toolbox:
        remote = []
        for server in mcp_servers:
            try:
                if not isinstance(server, schema.HttpMcpServer):
                    raise ToolError("only HTTP is spoken.")
                headers = {header.name: header.value for header in server.headers}
                remote += await Server(server.name, server.url, headers).tools()
            except ToolError as error:
                raise RequestError(_INVALID_PARAMS, f"MCP server {server.name} cannot be used: {error}") from None
        if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
            raise RequestError(_INVALID_PARAMS, f"{cwd} is not the absolute path of a folder.")
        return Toolbox(Path(cwd), self._tools, self._shell, remote)


async def serve(model: Model, tools: Sequence[str], command_environment: Mapping[str, str]) -> None:
    """Serves stdio until stdin closes or a signal to stop arrives, then ends every command that still runs."""
    reader, writer = await acp.stdio_streams(limit=_MAX_MESSAGE_BYTES)
    sys.stdout = sys.stderr
    shell = Shell(command_environment)
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, BuiltinAgent(model, tools, shell)), writer, reader))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    try:
        with contextlib.suppress(asyncio.CancelledError, ConnectionError):
            await serving
    finally:
        shell.close()


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except TurnError as error:
        raise RequestError(_INTERNAL_ERROR, str(error)) from None
    except TerretError as error:
        raise RequestError(_INTERNAL_ERROR, f"{error.message} {error.next}") from None


def _instructions(meta: Mapping[str, Any]) -> str | None:
    """`_meta.systemPrompt.append`. Any other form is refused, so that instructions are never dropped in silence."""
    match meta.get("systemPrompt"), meta.get("system_prompt"):
        case None, None:
            return None
        case {"append": str(text)}, None:
            return text
    raise RequestError(_INVALID_PARAMS, "Instructions must be text in _meta.systemPrompt.append.")


def _prompt_text(blocks: list[Any]) -> str:
    texts = []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            texts.append(block.text)
        elif isinstance(block, schema.ResourceContentBlock):
            texts.append(block.uri)
        else:
            raise RequestError(_INVALID_PARAMS, f"The built-in runtime takes text prompts, not {block.type}.")
    if not (text := "\n\n".join(texts)).strip():
        raise RequestError(_INVALID_PARAMS, "The prompt is empty.")
    return text


async def _replay(history: History, updates: Updates) -> None:
    """ACP has an agent send the whole conversation again before it answers `session/load`."""
    calls: list[ToolCallPart] = []
    for message in history.messages:
        updates.start_message()
        if isinstance(message, ModelResponse):
            await updates.text(message.text or "")
            calls = message.tool_calls
        for part in message.parts:
            if isinstance(part, UserPromptPart) and is_prompt(message):
                await updates.prompt(str(part.content))
            elif isinstance(part, ToolReturnPart) and calls:
                call_id = await updates.tool_started(part.tool_name, calls.pop(0).args_as_dict())
                await updates.tool_ended(call_id, Result(str(part.content), part.metadata == {"failed": True}))
