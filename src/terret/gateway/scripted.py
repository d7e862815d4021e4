"""A model that answers from a script, by what each request holds and never by the order of requests."""

import asyncio
import contextlib
import hashlib
import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from terret.base.errors import RunError
from terret.gateway.agent_tools import ToolCall, example, tool_call
from terret.gateway.answers import Answer, error_body, render
from terret.gateway.calls import Call
from terret.gateway.script import Fail, Say, Script, Shell
from terret.gateway.shapes import mapping, member, objects, strings
from terret.gateway.source import Reply
from terret.gateway.usage import Usage

_CHARACTERS_PER_TOKEN = 4
_TITLE = "Scripted run"
_SCHEMA_PLACES = (
    ("output_config", "format", "schema"),
    ("output_format", "schema"),
    ("text", "format", "schema"),
    ("response_format", "json_schema", "schema"),
    ("generationConfig", "responseJsonSchema"),
    ("generationConfig", "responseSchema"),
)


@dataclass(frozen=True)
class Move:
    outcome: Answer | Fail
    delay: float = 0


class ScriptedModel:
    def __init__(self, script: Script, workspace: str | None = None) -> None:
        self._script = script
        self._workspace = workspace

    def move(self, call: Call) -> Move:
        """Raises RunError if the script has no answer that the runtime could take."""
        if not call.main:
            return Move(_answer(call, _side_reply(call)))
        step, last = _step(call), _last_message(call)
        for number, rule in enumerate(self._script.rules, 1):
            if rule.step not in (None, step) or rule.last not in last or rule.contains not in call.text:
                continue
            action = rule.action
            if isinstance(action, Fail):
                return Move(action, rule.delay)
            content = action.text if isinstance(action, Say) else tool_call(action, call.tools, self._workspace)
            if content is None:
                job = "run a command" if isinstance(action, Shell) else "write a file"
                raise RunError(
                    "model",
                    f"{self._script.path}, rule {number}: the runtime offers no known tool to {job}.",
                    "Give the agent that tool, or name one of its tools with `call`.",
                )
            return Move(_answer(call, content), rule.delay)
        raise RunError(
            "model",
            f"No rule in {self._script.path} matches the request at step {step}.",
            f"Add a rule with `when: {{step: {step}}}`, or end the script with a rule that has no `when`.",
        )

    @contextlib.asynccontextmanager
    async def send(self, call: Call, headers: Sequence[tuple[bytes, bytes]]) -> AsyncIterator[Reply]:
        move = self.move(call)
        await asyncio.sleep(move.delay)
        status, content_type, chunks = write_out(call, move.outcome)
        # Agents honour this header, so that a scripted failure does not cost a real provider's waiting time.
        retry = [(b"retry-after-ms", b"10")] if status >= 400 else []
        yield Reply(status, [(b"content-type", content_type), *retry], _stream(chunks))

    async def close(self) -> None:
        pass


def write_out(call: Call, outcome: Answer | Fail) -> tuple[int, bytes, list[bytes]]:
    """The status, the content type and the pieces of the body."""
    if isinstance(outcome, Fail):
        return outcome.status, b"application/json", [error_body(call.route.api, outcome.status, "Scripted error")]
    if call.route.counts_tokens:
        return 200, b"application/json", [json.dumps({"input_tokens": outcome.usage.input}).encode()]
    return 200, *render(call, outcome)


async def _stream(chunks: list[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


def _answer(call: Call, content: str | ToolCall) -> Answer:
    answer = Answer(hashlib.sha256(call.data).hexdigest()[:24], content, Usage())
    sent, said = (len(text) // _CHARACTERS_PER_TOKEN + 1 for text in (call.text, answer.text))
    return replace(answer, usage=Usage(sent, said))


def _side_reply(call: Call) -> str:
    """Agents ask again and again for a title until it comes in the form that they want."""
    for place in _SCHEMA_PLACES:
        if schema := mapping(member(call.body, *place)):
            return json.dumps(example(schema))
    return json.dumps({"title": _TITLE}) if '"title"' in call.text and "JSON" in call.text else _TITLE


def _step(call: Call) -> int:
    results = 0
    for message in call.messages:
        results += message.get("role") in ("tool", "function") or str(message.get("type")).endswith("_output")
        results += sum(part.get("type") == "tool_result" for part in objects(message.get("content")))
        results += sum(member(part, "functionResponse") is not None for part in objects(message.get("parts")))
    return results


def _last_message(call: Call) -> str:
    """The text of the last user message or tool result, whatever the runtime appended after it."""
    for message in reversed(call.messages):
        if "parts" in message and message.get("role") != "model":
            parts = objects(message["parts"])
            return _text([part.get("text") or member(part, "functionResponse", "response") for part in parts])
        if message.get("role") in ("user", "tool", "function") or str(message.get("type")).endswith("_output"):
            return _text(_without_labels(message.get("content") or message.get("output")))
    return ""


def _without_labels(content: object) -> object:
    """Leaves out types and ids, in which a short `last` such as "42" would be found by chance."""
    if not isinstance(content, list):
        return content
    return [[part.get("text"), part.get("stdout"), _without_labels(part.get("content"))] for part in objects(content)]


def _text(value: object) -> str:
    return "\n".join(strings(value))
