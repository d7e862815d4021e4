"""Turning a run's events into AG-UI's, in which all that starts must end, and nothing follows the run's end."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ag_ui import core as agui

from terret.base.errors import TerretError
from terret.runs.events import Event
from terret.runs.receipt import Receipt

T = TypeVar("T")

_MAX_TOOL_CHARACTERS = 100_000


@dataclass
class _Call:
    facts: dict[str, Any] = field(default_factory=dict)
    id: str = ""
    """Ours, because agents repeat theirs. Empty until the call is announced."""
    arguments_sent: bool = False


class Translation:
    def __init__(self, given: agui.RunAgentInput, id_prefix: str, send: Callable[[agui.BaseEvent], None]) -> None:
        self._given = given
        self._send = send
        self._ids = (f"{id_prefix}-{number}" for number in itertools.count(1))
        self._step: str | None = None
        self._text: str | None = None
        """The message whose text is open."""
        self._parent: str | None = None
        """The message to which a new tool call belongs."""
        self._calls: dict[str, _Call] = {}

    def start(self) -> None:
        thread, run = self._given.thread_id, self._given.run_id
        version, parent = agui.PROTOCOL_VERSION, self._given.parent_run_id
        self._send(agui.RunStartedEvent(thread_id=thread, run_id=run, protocol_version=version, parent_run_id=parent))

    def custom(self, name: str, value: object) -> None:
        self._send(agui.CustomEvent(name=f"terret.{name}", value=_well_formed(value)))

    def add(self, event: Event) -> None:
        data = _well_formed(event.data)
        if event.kind == "text" and data["text"]:
            self._add_text(data["text"])
        elif event.kind == "tool-detail":
            self._calls.setdefault(data["id"], _Call()).facts.update(data)
        elif event.kind == "tool":
            self._update_call(data)
        elif event.kind == "step":
            self._end_step()
            self._step = data["name"]
            self._send(agui.StepStartedEvent(step_name=data["name"], metadata={"text": data["text"]}))
        elif event.kind in ("refusal", "notice"):
            self.custom("warning", {"text": data["text"]})

    def finish(self, receipt: Receipt) -> None:
        receipt = _well_formed(receipt)
        self._end_step()
        self.custom("receipt", receipt)
        cancelled, failure, usage = receipt["phase"] == "Cancelled", receipt["failure"], _usage(receipt)
        if failure and not cancelled:
            message = f"{failure['message']} {failure['next']}"
            self._send(agui.RunErrorEvent(message=message, code=failure["category"], usage=usage))
            return
        thread, run = self._given.thread_id, self._given.run_id
        outcome = agui.RunFinishedCancelledOutcome() if cancelled else agui.RunFinishedSuccessOutcome()
        self._send(agui.RunFinishedEvent(thread_id=thread, run_id=run, outcome=outcome, result=receipt, usage=usage))

    def fail(self, error: TerretError) -> None:
        """Ends a request that has no receipt."""
        self._end_step()
        self._send(agui.RunErrorEvent(message=_well_formed(f"{error.message} {error.next}"), code=error.code))

    def _add_text(self, text: str) -> None:
        if self._text is None:
            self._text = self._parent = next(self._ids)
            self._send(agui.TextMessageStartEvent(message_id=self._text, role="assistant"))
        self._send(agui.TextMessageContentEvent(message_id=self._text, delta=text))

    def _end_text(self) -> None:
        if self._text:
            self._send(agui.TextMessageEndEvent(message_id=self._text))
        self._text = None

    def _update_call(self, tool: dict[str, Any]) -> None:
        call = self._calls.setdefault(tool["id"], _Call())
        call.facts.update(tool)
        if not call.id:
            self._end_text()
            self._parent = parent = self._parent or next(self._ids)
            call.id, name = next(self._ids), call.facts.get("name") or tool["kind"]
            self._send(agui.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=name, parent_message_id=parent))
        if tool["status"] in ("completed", "failed"):
            self._end_call(self._calls.pop(tool["id"]), tool["status"])
        elif tool["status"] != "pending" and call.facts.get("input"):  # those of a pending call may still change
            self._send_arguments(call)

    def _send_arguments(self, call: _Call) -> None:
        if call.arguments_sent:
            return
        call.arguments_sent = True
        arguments = json.dumps(call.facts.get("input"), ensure_ascii=False)
        if "input" not in call.facts or len(arguments) > _MAX_TOOL_CHARACTERS:
            arguments = json.dumps({"title": call.facts["title"]}, ensure_ascii=False)
        self._send(agui.ToolCallArgsEvent(tool_call_id=call.id, delta=arguments))
        self._send(agui.ToolCallEndEvent(tool_call_id=call.id))

    def _end_call(self, call: _Call, status: str) -> None:
        self._send_arguments(call)
        self._end_text()
        self._parent = None
        output = call.facts.get("output") or f"({status})"
        if len(output) > _MAX_TOOL_CHARACTERS:
            output = f"{output[:_MAX_TOOL_CHARACTERS]}\n(cut at {_MAX_TOOL_CHARACTERS:,} characters)"
        self._send(
            agui.ToolCallResultEvent(
                message_id=next(self._ids),
                tool_call_id=call.id,
                role="tool",
                content=output,
                metadata={"status": status},
            )
        )

    def _end_step(self) -> None:
        """A call that is left without a result would be taken for one that the client must answer."""
        self._end_text()
        for call in self._calls.values():
            if call.id:
                self._end_call(call, "unfinished")
        self._calls, self._parent = {}, None
        if self._step:
            self._send(agui.StepFinishedEvent(step_name=self._step))
        self._step = None


def _usage(receipt: Receipt) -> list[agui.TokenUsage] | None:
    usage = receipt["usage"]
    sent, output, models = usage["inputTokens"], usage["outputTokens"], receipt["observed"]["models"]
    if usage["state"] != "metered" or sent is None or output is None:
        return None
    return [
        agui.TokenUsage(
            model=models[0] if len(models) == 1 else None,
            input_tokens=sent,
            output_tokens=output,
            total_tokens=sent + output,
            cached_input_tokens=usage["cachedTokens"],
        )
    ]


def _well_formed(value: T) -> T:
    """A file name or an agent's text may hold half a surrogate pair, which the SDK cannot encode."""
    return cast(T, json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")))
