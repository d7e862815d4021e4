"""The client side of the Agent Client Protocol: one session with any agent that speaks it."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from terret.runtimes.acp_transport import PipeTransport

_MAX_RESULT_CHARACTERS = 200_000
_MAX_TITLE_CHARACTERS = 300

Emit = Callable[[str, dict[str, Any]], None]


class SessionOptions(TypedDict):
    cwd: str
    mcpServers: list[dict[str, object]]
    _meta: Mapping[str, object]


class AgentError(Exception):
    """The agent answered with an error, broke the protocol or went away."""


class AcpDriver:
    """Reads updates as plain JSON, so that an agent on a newer schema than ours is still understood."""

    def __init__(self, transport: PipeTransport, emit: Emit) -> None:
        self._connection = Connection(self._handle, transport)
        self._emit = emit
        self._prompted = False
        self._new_message = False
        self._message_id: object = None
        self._tools: dict[str, dict[str, Any]] = {}
        self._can_load = False
        self.session_id: str | None = None
        self.result = ""
        """The agent's latest message."""

    async def initialize(self) -> None:
        answer = await self._request("initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={})
        if answer.get("protocolVersion") != PROTOCOL_VERSION:
            raise AgentError(f"It speaks ACP version {answer.get('protocolVersion')}, not {PROTOCOL_VERSION}.")
        self._can_load = bool(_mapping(answer.get("agentCapabilities")).get("loadSession"))

    async def new_session(self, options: SessionOptions) -> None:
        answer = await self._request("session/new", **options)
        if not isinstance(answer.get("sessionId"), str):
            raise AgentError("It opened no session.")
        self.session_id = answer["sessionId"]

    async def load_session(self, session_id: str, options: SessionOptions) -> None:
        if not self._can_load:
            raise AgentError("It cannot load a session.")
        await self._request("session/load", sessionId=session_id, **options)
        self.session_id = session_id

    async def set_mode(self, mode: str) -> None:
        await self._request("session/set_mode", sessionId=self.session_id, modeId=mode)

    async def prompt(self, text: str) -> str:
        """Runs one turn and returns its stop reason."""
        self._prompted = True
        self.result = ""
        answer = await self._request(
            "session/prompt", sessionId=self.session_id, prompt=[{"type": "text", "text": text}]
        )
        return str(answer.get("stopReason"))

    async def cancel(self) -> None:
        try:
            await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})
        except ConnectionError:
            return

    async def close(self) -> None:
        await self._connection.close()

    async def _request(self, method: str, **params: object) -> dict[str, Any]:
        try:
            return _mapping(await self._connection.send_request(method, params))
        except RequestError as error:
            details = _mapping(error.data).get("details")
            raise AgentError(f"{error}: {details}"[:2000] if details else str(error)[:2000]) from None
        except ConnectionError:
            raise AgentError("") from None

    async def _handle(self, method: str, params: Any, is_notification: bool) -> object:
        params = _mapping(params)
        if method == "session/request_permission":
            return _allow(params.get("options"))
        if not is_notification:
            raise RequestError.method_not_found(method)
        # Updates that come before the prompt replay a loaded session.
        if method == "session/update" and self._prompted and params.get("sessionId") == self.session_id:
            self._update(_mapping(params.get("update")))
        return None

    def _update(self, update: dict[str, Any]) -> None:
        kind = update.get("sessionUpdate")
        text = _mapping(update.get("content")).get("text")
        if kind == "agent_message_chunk" and isinstance(text, str) and text:
            if self.result and (self._new_message or update.get("messageId") != self._message_id):
                self.result = ""
                if not self._new_message:
                    self._emit("text", {"text": "\n"})
            self.result = (self.result + text)[-_MAX_RESULT_CHARACTERS:]
            self._new_message, self._message_id = False, update.get("messageId")
            self._emit("text", {"text": text})
        elif kind in ("tool_call", "tool_call_update"):
            self._new_message |= kind == "tool_call"
            self._tool(update)

    def _tool(self, update: dict[str, Any]) -> None:
        identity = str(update.get("toolCallId"))[:_MAX_TITLE_CHARACTERS]
        if update["sessionUpdate"] == "tool_call_update" and identity not in self._tools:
            return
        before = self._tools.get(identity, {"id": identity, "title": "", "kind": "other", "status": "pending"})
        changes = {key: update[key] for key in ("title", "kind", "status") if isinstance(update.get(key), str)}
        after = before | {key: value[:_MAX_TITLE_CHARACTERS] for key, value in changes.items()}
        self._tools[identity] = after
        if after != before:
            self._emit("tool", after)
        if after["status"] in ("completed", "failed"):
            del self._tools[identity]


def _allow(options: object) -> object:
    """The sandbox is the boundary, not the agent's own questions, so each gets a yes."""
    choices = [_mapping(option) for option in options] if isinstance(options, list) else []
    for kind in ("allow_once", "allow_always"):
        for choice in choices:
            if choice.get("kind") == kind:
                return {"outcome": {"outcome": "selected", "optionId": choice.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
