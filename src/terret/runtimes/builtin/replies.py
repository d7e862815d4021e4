"""Getting one whole reply from the model, through the faults that pass."""

import asyncio
import random
import re
import sys
from collections.abc import Sequence

import httpx2
from pydantic_ai import exceptions as faults
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters

from terret.runtimes.builtin.updates import Updates

_BACKOFF_SECONDS = (0.5, 1.0, 2.0)
_LONGEST_WAIT_SECONDS = 120

# pydantic-ai knows the large providers' forms. These are llama.cpp, Ollama, LM Studio, vLLM and proxies.
_WINDOW_FULL = re.compile(
    r"exceed\w*[ _](the |model's |available |max\w* )*context|context[ _](size|length|window)[ _](has been )?exceeded"
    r"|maximum context length|greater than the context length|(prompt|input) (is )?too long",
    re.IGNORECASE,
)


class TurnError(Exception):
    """Ends the turn. The message is for the user."""


class WindowFullError(Exception):
    """The request does not fit the model's context window."""


async def get_reply(
    model: Model, messages: Sequence[ModelMessage], parameters: ModelRequestParameters, updates: Updates | None
) -> ModelResponse:
    """Streams a reply to `updates`. Only a reply that arrived whole is returned, so a retry repeats no tool call."""
    attempts = 0
    while True:
        attempts += 1
        try:
            return await _stream(model, messages, parameters, updates)
        except faults.ContentFilterError:
            return ModelResponse([], finish_reason="content_filter")
        except (faults.AgentRunError, httpx2.TransportError) as error:
            problem = _describe(error)
            if _is_window_full(error):
                raise WindowFullError(problem) from error
            if not _may_pass(error):
                raise TurnError(f"The model request failed: {problem}") from error
            if attempts > len(_BACKOFF_SECONDS):
                raise TurnError(f"The model request failed {attempts} times: {problem}") from error
            asked = getattr(error, "retry_after", None) or 0
            if asked > _LONGEST_WAIT_SECONDS:
                raise TurnError(f"The provider asks for a wait of {asked:.0f} seconds: {problem}") from error
            wait = max(asked, _BACKOFF_SECONDS[attempts - 1] * random.uniform(0.75, 1))
            print(f"Retrying in {wait:.1f} s: {problem}", file=sys.stderr)
            await asyncio.sleep(wait)


async def _stream(
    model: Model, messages: Sequence[ModelMessage], parameters: ModelRequestParameters, updates: Updates | None
) -> ModelResponse:
    if updates:
        updates.start_message()
    prepared = model.prepare_messages(list(messages), parameters)
    async with model_request_stream(model, prepared, model_request_parameters=parameters) as stream:
        async for event in stream:
            if updates:
                await _forward(event, updates)
        reply = stream.get()
    reason = (reply.provider_details or {}).get("finish_reason")
    if reason == "model_context_window_exceeded":
        raise WindowFullError("the reply reached the end of the context window")
    if reply.finish_reason == "error":
        raise faults.ModelServerError(model.model_name, f"the provider ended the reply with {reason or 'an error'}")
    if reply.finish_reason is None and reason is None:
        raise faults.ModelConnectionError(model.model_name, "the stream was cut before the reply ended")
    return reply


async def _forward(event: ModelResponseStreamEvent, updates: Updates) -> None:
    match event:
        case PartStartEvent(part=TextPart(content=text)) | PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
            await updates.text(text)
        case PartStartEvent(part=ThinkingPart(content=text)):
            await updates.thought(text)
        case PartDeltaEvent(delta=ThinkingPartDelta(content_delta=thought)):
            await updates.thought(thought or "")


def _is_window_full(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    if isinstance(error, faults.ModelContextWindowExceededError) or status == 413:
        return True
    return status not in (401, 403, 429) and bool(_WINDOW_FULL.search(f"{error} {getattr(error, 'body', '')}"))


def _may_pass(error: Exception) -> bool:
    if isinstance(error, faults.ModelQuotaExceededError):
        return False
    if isinstance(error, faults.ModelHTTPError) and error.status_code >= 400:
        # As in the providers' own SDKs.
        if (told := (error.headers or {}).get("x-should-retry")) in ("true", "false"):
            return told == "true"
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    return not isinstance(error, faults.ModelRequestRejectedError)


def _describe(error: Exception) -> str:
    """The status and the provider's own words, without the JSON around them."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    words = " ".join(str(body or error or type(error).__name__).split())[:500]
    return f"HTTP {error.status_code}: {words}" if isinstance(error, faults.ModelHTTPError) else words
