"""Making a conversation smaller when it no longer fits the context window."""

import copy
from collections.abc import Awaitable, Callable, Sequence

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from terret.runtimes.builtin.tools.results import clip

_STUB_CHARS = 400
_SUMMARY_CHARS = 8_000
_SUMMARY_MARK = {"summary": True}
_SUMMARY_HEADING = "[Earlier steps were removed to fit the context window. Notes on them:]\n"

Summarise = Callable[[str], Awaitable[str]]
"""Turns a transcript into notes, or into an empty string if it cannot."""


async def shorten(messages: list[ModelMessage], summarise: Summarise) -> list[ModelMessage] | None:
    """A smaller conversation that keeps the first and the latest prompt, or None if nothing more can go.

    The window's size is not known, so each call gives up the least valuable part, and the caller tries again.
    """
    if shorter := await _with_latest_step(messages, summarise):
        return shorter
    if len(messages) > 1 and all(map(is_prompt, messages)):
        # No work was done on these prompts, and one that never fitted must not block the next.
        return messages[1:]
    if _size(_removable(messages, len(messages))) > 2 * _STUB_CHARS:
        return await _summarised(messages, len(messages), summarise)
    return None


async def _with_latest_step(messages: list[ModelMessage], summarise: Summarise) -> list[ModelMessage] | None:
    """The ways to shorten that keep the latest reply and its results, which the model has yet to act on."""
    replies = [at for at, message in enumerate(messages) if isinstance(message, ModelResponse)]
    if not replies:
        return None
    before = _size(messages)
    old, latest = [_clipped(message, _STUB_CHARS) for message in messages[: replies[-1]]], messages[replies[-1] :]
    halved = [_clipped(message, max(_STUB_CHARS, _size([message]) // 2)) for message in latest]
    # Each try costs a request, so a small gain is not worth one.
    for shorter in (old + latest, old + halved):
        if _size(shorter) <= before * 0.75:
            return shorter
    messages = old + latest
    half = next((at for at in replies if _size(messages[:at]) >= _size(messages) / 2), replies[-1])
    for cut in (half, replies[-1]):
        if _size(_removable(messages, cut)) > max(2 * _STUB_CHARS, before * 0.1):
            return await _summarised(messages, cut, summarise)
    return old + halved if _size(old + halved) < before else None


def is_prompt(message: ModelMessage) -> bool:
    return message.metadata != _SUMMARY_MARK and any(isinstance(part, UserPromptPart) for part in message.parts)


def _kept_prompts(messages: list[ModelMessage]) -> set[int]:
    prompts = [at for at, message in enumerate(messages) if is_prompt(message)]
    return {*prompts[:1], *prompts[-1:]}


def _removable(messages: list[ModelMessage], cut: int) -> list[ModelMessage]:
    kept = _kept_prompts(messages)
    return [message for at, message in enumerate(messages[:cut]) if at not in kept]


async def _summarised(messages: list[ModelMessage], cut: int, summarise: Summarise) -> list[ModelMessage]:
    room = min(_SUMMARY_CHARS, _size(_removable(messages, cut)) // 3)
    notes = await summarise(_transcript(messages[:cut])) or _transcript(_removable(messages, cut))
    summary = ModelRequest([UserPromptPart(_SUMMARY_HEADING + clip(notes, room))], metadata=_SUMMARY_MARK)
    first, *latest = [messages[at] for at in sorted(_kept_prompts(messages)) if at < cut]
    return [first, summary, *latest, *messages[cut:]]


def _clipped(message: ModelMessage, limit: int) -> ModelMessage:
    """Clips tool results, and long arguments such as the content of a written file."""
    message = copy.deepcopy(message)
    for part in message.parts:
        if isinstance(part, BaseToolReturnPart):
            part.content = clip(str(part.content), limit)
        elif isinstance(part, BaseToolCallPart):
            arguments = part.args_as_dict().items()
            part.args = {name: clip(value, limit) if isinstance(value, str) else value for name, value in arguments}
    return message


def _transcript(messages: Sequence[ModelMessage]) -> str:
    lines = []
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, UserPromptPart):
            lines.append(f"User: {part.content}")
        elif isinstance(part, TextPart):
            lines.append(f"Agent: {part.content}")
        elif isinstance(part, ToolCallPart):
            lines.append(f"Call: {part.tool_name} {part.args_as_json_str()}")
        elif isinstance(part, ToolReturnPart):
            lines.append(f"Result: {part.content}")
    return "\n".join(lines)


def _size(messages: Sequence[ModelMessage]) -> int:
    return len(_transcript(messages))
