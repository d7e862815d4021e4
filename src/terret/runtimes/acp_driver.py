"""The client side of the Agent Client Protocol: one session with any agent that speaks it."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypedDict

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from terret.base.terminal import strip_escapes
from terret.gateway.shapes import mapping
from terret.runtimes.acp_permissions import choose, objection
from terret.runtimes.acp_transport import PipeTransport

_MAX_RESULT_CHARACTERS = 200_000
_MAX_TITLE_CHARACTERS = 300
_ENDED = ("completed", "failed")
_MAX_OPEN_TOOLS = 1000
_MAX_REFUSAL_WARNINGS = 20

Emit = Callable[[str, dict[str, Any]], None]


class SessionOptions(TypedDict):
    cwd: str
    mcpServers: list[dict[str, object]]
    _meta: Mapping[str, object]


class AgentError(Exception):
    """The agent answered with an error, broke the protocol or went away."""


class AcpDriver:
    """Reads updates as plain JSON, so that an agent on a newer schema than ours is still understood."""

    def __init__(
        self,
        transport: PipeTransport,
        emit: Emit,
        *,
        tools: Collection[str] | None = None,
        notices: str | None = None,
        warn: Callable[[str], None] = lambda _message: None,
        detail: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        """`tools` and `notices` are as in `Wiring` and `Setup`. `warn` is told of the first refusals.

        `detail` is given what an update says of a tool's name, input and output, before its `tool` event.
        """
        self._connection = Connection(self._handle, transport)
        self._emit = emit
        self._permitted = tools
        self._notices = notices
        self._failed = False
        self._warn = warn
        self._detail = detail
        self._refusals = 0
        self._prompted = False
        self._cancelled = False
        self._new_message = False
        self._message_id: object = None
        self._tools: dict[str, dict[str, Any]] = {}
        self._asked: dict[str, dict[str, Any]] = {}
        """The calls that are known only from a request for permission. An agent need not announce them first."""
        self._can_load = False
        self.session_id: str | None = None
        self.result = ""
        """The agent's latest message."""

    async def initialize(self) -> None:
        answer = await self._request("initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={})
        if answer.get("protocolVersion") != PROTOCOL_VERSION:
            raise AgentError(f"It speaks ACP version {answer.get('protocolVersion')}, not {PROTOCOL_VERSION}.")
        self._can_load = bool(mapping(answer.get("agentCapabilities")).get("loadSession"))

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
        self._prompted, self._cancelled, self._failed = True, False, False
        self.result = ""
        answer = await self._request(
            "session/prompt", sessionId=self.session_id, prompt=[{"type": "text", "text": text}]
        )
        if self._failed and answer.get("stopReason") == "end_turn":
            raise AgentError(self.result.strip() or "Its turn failed.")
        return str(answer.get("stopReason"))

    async def cancel(self) -> None:
        self._cancelled = True
        try:
            await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})
        except ConnectionError:
            return

    async def close(self) -> None:
        await self._connection.close()

    async def _request(self, method: str, **params: object) -> dict[str, Any]:
        try:
            return mapping(await self._connection.send_request(method, params))
        except RequestError as error:
            data = mapping(error.data)
            details = error.data if isinstance(error.data, str) else data.get("details") or data.get("message")
            raise AgentError(f"{error}: {details}"[:2000] if details else str(error)[:2000]) from None
        except ConnectionError:
            raise AgentError("") from None

    async def _handle(self, method: str, params: Any, is_notification: bool) -> object:
        params = mapping(params)
        if method == "session/request_permission":
            return {"outcome": self._decide(mapping(params.get("toolCall")), params.get("options"))}
        if not is_notification:
            raise RequestError.method_not_found(method)
        # Updates that come before the prompt replay a loaded session.
        if method == "session/update" and self._prompted and params.get("sessionId") == self.session_id:
            self._update(mapping(params.get("update")))
        return None

    def _decide(self, call: dict[str, Any], options: object) -> dict[str, object]:
        """Nobody is there to ask. The sandbox is the boundary, so all that the run's tools cover gets a yes."""
        if self._cancelled:
            return {"outcome": "cancelled"}
        tool = self._updated_tool(call)
        if tool["id"] not in self._tools:
            _remember(self._asked, tool["id"], {key: tool[key] for key in ("title", "kind")})
        reason = objection(tool["kind"], self._permitted)
        if reason is None and (outcome := choose(options, "allow"))["outcome"] == "selected":
            return outcome
        title = " ".join(strip_escapes(tool["title"]).split()) or tool["kind"]
        text = f"The agent was refused `{title}`: {reason or 'it asked in a way that only a person can answer'}."
        self._emit("refusal", {"id": tool["id"], "title": tool["title"], "kind": tool["kind"], "text": text})
        self._refusals += 1
        if self._refusals <= _MAX_REFUSAL_WARNINGS:
            self._warn(text)
        elif self._refusals == _MAX_REFUSAL_WARNINGS + 1:
            self._warn("The agent was refused more often; the run's recording has each time.")
        return choose(options, "reject")

    def _update(self, update: dict[str, Any]) -> None:
        kind = update.get("sessionUpdate")
        text = mapping(update.get("content")).get("text")
        if kind == "agent_message_chunk" and isinstance(text, str) and text:
            if self._notices and re.fullmatch(self._notices, text, re.DOTALL):
                self._new_message = True
                self._emit("notice", {"text": text[:_MAX_TITLE_CHARACTERS]})
            else:
                self._message(update, text)
        elif status := mapping(mapping(update.get("_meta")).get("codex")).get("threadStatus"):
            # Codex ends a failed turn like any other, with the error as its answer.
            self._failed = mapping(status).get("type") == "systemError"
        elif kind in ("tool_call", "tool_call_update"):
            # Without message ids, a subagent's text can only be told from the answer by the end of its tool call.
            ended = update.get("status") in _ENDED and self._message_id is None
            self._new_message |= kind == "tool_call" or ended
            self._tool(update)

    def _message(self, update: dict[str, Any], text: str) -> None:
        # Gemini CLI marks the first text of an answer that replaces a broken one.
        another = update.get("messageId") != self._message_id or mapping(update.get("_meta")).get("reset") is True
        if self.result and (self._new_message or another):
            self.result = ""
            if not self._new_message:
                self._emit("text", {"text": "\n"})
        self.result = (self.result + text)[-_MAX_RESULT_CHARACTERS:]
        self._new_message, self._message_id = False, update.get("messageId")
        self._emit("text", {"text": text})

    def _tool(self, update: dict[str, Any]) -> None:
        identity = self._updated_tool(update)["id"]
        before, asked = self._tools.get(identity), self._asked.pop(identity, None)
        if before is None and update["sessionUpdate"] == "tool_call_update":
            if asked is None:
                return
            update = asked | {key: value for key, value in update.items() if value is not None}
        tool = self._updated_tool(update)
        _remember(self._tools, identity, tool)
        if self._detail:
            self._detail({"id": identity, **_details(update)})
        if tool != before:
            self._emit("tool", tool)
        if tool["status"] in _ENDED:
            del self._tools[identity]

    def _updated_tool(self, update: dict[str, Any]) -> dict[str, Any]:
        identity = str(update.get("toolCallId"))[:_MAX_TITLE_CHARACTERS]
        known = self._tools.get(identity, {"id": identity, "title": "", "kind": "other", "status": "pending"})
        changes = {key: update[key] for key in ("title", "kind", "status") if isinstance(update.get(key), str)}
        return known | {key: value[:_MAX_TITLE_CHARACTERS] for key, value in changes.items()}


def _remember(calls: dict[str, dict[str, Any]], identity: str, call: dict[str, Any]) -> None:
    calls[identity] = call
    if len(calls) > _MAX_OPEN_TOOLS:
        del calls[next(iter(calls))]


def _details(update: dict[str, Any]) -> dict[str, Any]:
    content, name, given, raw = (update.get(key) for key in ("content", "name", "rawInput", "rawOutput"))
    blocks = [mapping(mapping(item).get("content")) for item in content] if isinstance(content, list) else []
    text = "\n".join(block["text"] for block in blocks if isinstance(block.get("text"), str))
    found = {
        "name": name[:_MAX_TITLE_CHARACTERS] if isinstance(name, str) else None,
        "input": given if isinstance(given, dict) else None,
        "output": text or (raw if raw is None or isinstance(raw, str) else json.dumps(raw)),
    }
    return {key: value for key, value in found.items() if value is not None}
