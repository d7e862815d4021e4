"""Writing an answer, or an error, in the form of each API."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from terret.gateway.agent_tools import ToolCall
from terret.gateway.apis import Api
from terret.gateway.calls import Call
from terret.gateway.shapes import Json, member
from terret.gateway.usage import Usage

_CREATED = 1_700_000_000
_PIECE = 64
_ERROR_KINDS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    413: ("request_too_large", "INVALID_ARGUMENT"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "INTERNAL"),
    503: ("api_error", "UNAVAILABLE"),
    529: ("overloaded_error", "UNAVAILABLE"),
}


@dataclass(frozen=True)
class Answer:
    id: str
    content: str | ToolCall
    usage: Usage

    @property
    def text(self) -> str:
        """What is said, or the tool's arguments."""
        value = self.content if isinstance(self.content, str) else self.content.arguments
        return value if isinstance(value, str) else json.dumps(value)

    @property
    def pieces(self) -> list[str]:
        text = self.text
        return [text[start : start + _PIECE] for start in range(0, len(text) or 1, _PIECE)]


def error_body(api: Api, status: int, message: str) -> bytes:
    kind, google_kind = _ERROR_KINDS.get(status, _ERROR_KINDS[400 if status < 500 else 500])
    body: Json
    if api == "anthropic":
        body = {"type": "error", "error": {"type": kind, "message": message}}
    elif api == "google":
        body = {"error": {"code": status, "message": message, "status": google_kind}}
    else:
        body = {"error": {"message": message, "type": kind, "param": None, "code": None}}
    return json.dumps(body).encode()


def render(call: Call, answer: Answer) -> tuple[bytes, list[bytes]]:
    """The content type and the pieces of the body."""
    whole, stream = {
        "anthropic": (_message, _message_events),
        "openai": (_response, _response_events),
        "openai-chat": (_completion, _completion_events),
        "google": (_gemini, _gemini_events),
    }[call.route.api]
    if not call.streamed:
        return b"application/json", [json.dumps(whole(call, answer)).encode()]
    events = list(stream(call, answer))
    if call.route.api == "google" and "alt=sse" not in call.route.query:
        return b"application/json", [json.dumps(events).encode()]
    if call.route.api == "openai":
        events = [event | {"sequence_number": number} for number, event in enumerate(events)]
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    chunks = [f"{name}data: {json.dumps(event)}\n\n".encode() for name, event in zip(names, events, strict=True)]
    return b"text/event-stream", chunks + ([b"data: [DONE]\n\n"] if call.route.api == "openai-chat" else [])


def _message(call: Call, answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    block: Json = {"type": "text", "text": content}
    if isinstance(content, ToolCall):
        block = {"type": "tool_use", "id": f"toolu_{answer.id}", "name": content.name, "input": content.arguments}
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [block],
        "stop_reason": "end_turn" if isinstance(content, str) else "tool_use",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    }


def _message_events(call: Call, answer: Answer) -> Iterator[Json]:
    message = _message(call, answer)
    said = isinstance(answer.content, str)
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    blank: Json = {"text": ""} if said else {"input": {}}
    yield {"type": "content_block_start", "index": 0, "content_block": message["content"][0] | blank}
    for piece in answer.pieces:
        delta = {"type": "text_delta", "text": piece} if said else {"type": "input_json_delta", "partial_json": piece}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": answer.usage.output}}
    yield {"type": "message_stop"}


def _response_item(answer: Answer) -> Json:
    content = answer.content
    if isinstance(content, str):
        part = {"type": "output_text", "text": content, "annotations": [], "logprobs": []}
        return {"type": "message", "id": f"msg_{answer.id}", "role": "assistant", "content": [part]}
    item = {"call_id": f"call_{answer.id}", "name": content.name}
    item |= {"namespace": content.namespace} if content.namespace else {}
    if isinstance(content.arguments, str):
        return item | {"type": "custom_tool_call", "id": f"ctc_{answer.id}", "input": answer.text}
    return item | {"type": "function_call", "id": f"fc_{answer.id}", "arguments": answer.text}


def _response(call: Call, answer: Answer) -> Json:
    usage = answer.usage
    return {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": _CREATED,
        "status": "completed",
        "model": call.model,
        "output": [_response_item(answer) | {"status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.output,
        },
    }


def _response_events(call: Call, answer: Answer) -> Iterator[Json]:
    response = _response(call, answer)
    item = response["output"][0]
    said = item["type"] == "message"
    field, family = {
        "message": ("text", "output_text"),
        "function_call": ("arguments", "function_call_arguments"),
        "custom_tool_call": ("input", "custom_tool_call_input"),
    }[item["type"]]
    place = {"item_id": item["id"], "output_index": 0} | ({"content_index": 0, "logprobs": []} if said else {})
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}}
    blank: Json = {"content": []} if said else {field: ""}
    empty = item | blank | {"status": "in_progress"}
    yield {"type": "response.output_item.added", "output_index": 0, "item": empty}
    if said:
        yield {"type": "response.content_part.added", **place, "part": item["content"][0] | {"text": ""}}
    for piece in answer.pieces:
        yield {"type": f"response.{family}.delta", **place, "delta": piece}
    yield {"type": f"response.{family}.done", **place, field: answer.text} | ({} if said else {"name": item["name"]})
    if said:
        yield {"type": "response.content_part.done", **place, "part": item["content"][0]}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response}


def _completion(call: Call, answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    message: Json = {"role": "assistant", "content": content}
    if isinstance(content, ToolCall):
        function = {"name": content.name, "arguments": answer.text}
        tool_call = {"id": f"call_{answer.id}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [tool_call]}
    reason = "stop" if isinstance(content, str) else "tool_calls"
    return {
        "id": f"chatcmpl-{answer.id}",
        "object": "chat.completion",
        "created": _CREATED,
        "model": call.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": usage.input,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
        },
    }


def _completion_events(call: Call, answer: Answer) -> Iterator[Json]:
    whole = _completion(call, answer)
    choice = whole["choices"][0]
    frame: Json = whole | {"object": "chat.completion.chunk", "choices": [], "usage": None}
    deltas: list[Json]
    if isinstance(answer.content, str):
        deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in answer.pieces)]
    else:
        opening = {"index": 0, "function": {"name": answer.content.name, "arguments": ""}}
        deltas = [{"role": "assistant", "tool_calls": [choice["message"]["tool_calls"][0] | opening]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in answer.pieces]
    for delta in deltas:
        yield frame | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield frame | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if member(call.body, "stream_options", "include_usage"):
        yield frame | {"usage": whole["usage"]}


def _gemini(call: Call, answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    part: Json = {"text": content}
    if isinstance(content, ToolCall):
        part = {"functionCall": {"id": f"call_{answer.id}", "name": content.name, "args": content.arguments}}
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": usage.input,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.input + usage.output,
        },
        "modelVersion": call.model,
        "responseId": answer.id,
    }


def _gemini_events(call: Call, answer: Answer) -> Iterator[Json]:
    whole = _gemini(call, answer)
    candidate = whole["candidates"][0]
    contents = [candidate["content"]]
    if isinstance(answer.content, str):
        contents = [{"role": "model", "parts": [{"text": piece}]} for piece in answer.pieces]
    so_far = {"promptTokenCount": answer.usage.input, "totalTokenCount": answer.usage.input}
    for content in contents[:-1]:
        yield whole | {"candidates": [{"index": 0, "content": content}], "usageMetadata": so_far}
    yield whole | {"candidates": [candidate | {"content": contents[-1]}]}
