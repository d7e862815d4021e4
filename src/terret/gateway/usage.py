"""Reading the usage and the outcome of an answer while its bytes pass by."""

import json
from dataclasses import dataclass

from terret.gateway.apis import Api
from terret.gateway.shapes import Json, count, mapping, member, objects

_MAX_DOCUMENT_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Usage:
    input: int = 0
    """All input, with what was read from and written to the cache."""
    output: int = 0
    """All output, with reasoning."""
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, at a higher price."""
    tier: str = ""
    """The speed or service tier, which may have prices of its own."""


class Meter:
    """Feed it an answer's bytes, in pieces of any size. It holds one event of a stream at a time."""

    def __init__(self, api: Api, event_stream: bool) -> None:
        self.finished = False
        """The answer's last event has passed, so `usage` is final."""
        self.error: Json | None = None
        self.size = 0
        self.events = 0
        self._api = api
        self._event_stream = event_stream
        self._pending = bytearray()
        self._data = bytearray()
        self._usage: Json = {}
        self._tier = ""
        self._stopped = False

    @property
    def usage(self) -> Usage | None:
        """The latest figures, or None if the provider has sent none."""
        read = {"anthropic": _anthropic_usage, "google": _gemini_usage}.get(self._api, _openai_usage)
        usage = read(self._usage, self._tier)
        return usage if usage.input or usage.output else None

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self._event_stream and b"\n" in chunk:
            *lines, chunk = (bytes(self._pending) + chunk).split(b"\n")
            self._pending.clear()
            for line in lines:
                self._line(line.removesuffix(b"\r"))
        if len(self._pending) <= _MAX_DOCUMENT_BYTES:
            self._pending += chunk

    def close(self) -> None:
        """The body has ended in good order."""
        if self._event_stream:
            self.feed(b"\n\n")
            self.finished |= self._stopped
        else:
            self.finished = self._document(self._pending)

    def _line(self, line: bytes) -> None:
        if line.startswith(b"data:") and len(self._data) <= _MAX_DOCUMENT_BYTES:
            self._data += line[5:] + b"\n"
        elif not line and self._data:
            self.events += 1
            if not self._document(self._data) and self._data.strip() == b"[DONE]" and self._api == "openai-chat":
                self.finished = True
            self._data.clear()

    def _document(self, data: bytearray) -> bool:
        try:
            events = objects(json.loads(data))
        except (ValueError, RecursionError):
            return False
        for event in events:
            self._event(event)
        return bool(events)

    def _event(self, event: Json) -> None:
        kind = event.get("type")
        answer = mapping(event.get("response") or event.get("message")) or event
        # Every API repeats running totals, so a later figure replaces an earlier one. Null means unchanged.
        usage = mapping(answer.get("usage") or answer.get("usageMetadata"))
        self._usage.update((name, value) for name, value in usage.items() if value is not None)
        if tier := usage.get("speed") or usage.get("serviceTier") or answer.get("service_tier"):
            self._tier = str(tier).lower()
        if (error := answer.get("error")) or kind in ("error", "response.failed"):
            self.error = mapping(error) or {"message": error or event.get("message"), "code": event.get("code")}
        if kind in ("message_stop", "response.completed", "response.incomplete", "response.failed"):
            self.finished = True
        elif self._api == "google":
            reasons = [candidate.get("finishReason") for candidate in objects(event.get("candidates"))]
            self.finished |= any(reasons) or bool(member(event.get("promptFeedback"), "blockReason"))
        elif self._api == "openai-chat":
            self._stopped |= any(choice.get("finish_reason") for choice in objects(event.get("choices")))
            self.finished |= self._stopped and bool(usage)


def _anthropic_usage(usage: Json, tier: str) -> Usage:
    # The top-level figures leave out the provider's own compaction passes.
    parts = [usage, *(one for one in objects(usage.get("iterations")) if one.get("type") == "compaction")]

    def total(*path: str) -> int:
        return sum(count(member(part, *path)) for part in parts)

    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    for_an_hour = min(written, total("cache_creation", "ephemeral_1h_input_tokens"))
    return Usage(total("input_tokens") + read + written, total("output_tokens"), read, written, for_an_hour, tier)


def _openai_usage(usage: Json, tier: str) -> Usage:
    sent = count(usage.get("input_tokens") or usage.get("prompt_tokens"))
    output = count(usage.get("output_tokens") or usage.get("completion_tokens"))
    details = mapping(usage.get("input_tokens_details") or usage.get("prompt_tokens_details"))
    read = min(sent, count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")))
    written = min(sent - read, count(details.get("cache_write_tokens")))
    # Some compatible servers count reasoning in the total alone.
    return Usage(sent, max(output, count(usage.get("total_tokens")) - sent), read, written, tier=tier)


def _gemini_usage(usage: Json, tier: str) -> Usage:
    sent = count(usage.get("promptTokenCount")) + count(usage.get("toolUsePromptTokenCount"))
    output = count(usage.get("candidatesTokenCount")) + count(usage.get("thoughtsTokenCount"))
    return Usage(sent, output, min(sent, count(usage.get("cachedContentTokenCount"))), tier=tier)
