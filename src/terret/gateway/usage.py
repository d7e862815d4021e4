"""Reading the usage and the outcome of an answer while its bytes pass by."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from terret.gateway.apis import Api
from terret.gateway.shapes import Json, count, mapping, member, objects
from terret.gateway.sse import MAX_EVENT_BYTES, EventReader

_GEMINI_DETAILS = {
    "promptTokensDetails": "input_{}_tokens",
    "toolUsePromptTokensDetails": "input_{}_tokens",
    "cacheTokensDetails": "cache_{}_read_tokens",
    "candidatesTokensDetails": "output_{}_tokens",
}


@dataclass(frozen=True)
class Usage:
    input: int = 0
    """All input, with what was read from and written to the cache."""
    output: int = 0
    """All output, with reasoning."""
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    """The part of `cache_write` that is kept longer, at a higher price: an hour at Anthropic, twelve at OpenAI."""
    tier: str = ""
    """The speed or service tier, which may have prices of its own."""
    media: tuple[tuple[str, int], ...] = ()
    """The parts of these figures that are audio, images or video, under genai-prices' names for them."""


class Meter:
    """Feed it an answer's bytes, in pieces of any size."""

    def __init__(self, api: Api, event_stream: bool) -> None:
        self.finished = False
        """The answer's last event has passed, so `usage` is final."""
        self.error: Json | None = None
        self.size = 0
        self.events = 0
        self._api = api
        self._reader = EventReader() if event_stream else None
        self._body = bytearray()
        self._usage: Json = {}
        self._tier = ""
        self._stopped = False
        self._ended: dict[int, bool] = {}
        """For each of the answers that the request asked for."""

    @property
    def usage(self) -> Usage | None:
        """The latest figures, or None if the provider has sent none."""
        read = {"anthropic": _anthropic_usage, "google": _gemini_usage}.get(self._api, _openai_usage)
        usage = read(self._usage, self._tier)
        return usage if usage.input or usage.output else None

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self._reader:
            self._read(self._reader.feed(chunk))
        elif len(self._body) <= MAX_EVENT_BYTES:
            self._body += chunk

    def close(self) -> None:
        """The body has ended in good order."""
        if self._reader:
            self._read(self._reader.close())
            self.finished |= self._stopped
        else:
            self.finished = self._document(self._body)

    def break_off(self) -> None:
        """No more will come. Gemini's error has no blank line after it, and a client may hang up on reading it."""
        if self._reader:
            self._read(self._reader.close())

    def _read(self, events: Iterable[tuple[bytes, bytearray]]) -> None:
        for name, data in events:
            self.events += 1
            if not self._document(data) and self._api == "openai-chat" and data.strip() == b"[DONE]":
                self.finished = True
            if name == b"error" and self.error is None:
                self.error = {"message": data.decode(errors="replace")}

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
            blocked = bool(member(event.get("promptFeedback"), "blockReason"))
            ended = self._all_ended(event.get("candidates"), "finishReason")
            self.finished = ended if self._ended else self.finished or blocked
        elif self._api == "openai-chat":
            self.finished = self._all_ended(event.get("choices"), "finish_reason") and (self.finished or bool(usage))

    def _all_ended(self, answers: object, field: str) -> bool:
        for answer in objects(answers):
            index, reason = count(answer.get("index")), answer.get(field)
            self._stopped |= bool(reason)
            self._ended[index] = self._ended.get(index) or bool(reason and reason != "FINISH_REASON_UNSPECIFIED")
        return bool(self._ended) and all(self._ended.values())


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
    long = min(written, count(member(details, "cache_write_tokens_details", "ttl_12h_tokens")))
    media = {
        "input_audio_tokens": count(details.get("audio_tokens")),
        "output_audio_tokens": count(mapping(usage.get("completion_tokens_details")).get("audio_tokens")),
    }
    # Some compatible servers count reasoning in the total alone.
    return Usage(sent, max(output, count(usage.get("total_tokens")) - sent), read, written, long, tier, _media(media))


def _gemini_usage(usage: Json, tier: str) -> Usage:
    sent = count(usage.get("promptTokenCount")) + count(usage.get("toolUsePromptTokenCount"))
    output = count(usage.get("candidatesTokenCount")) + count(usage.get("thoughtsTokenCount"))
    media: Counter[str] = Counter()
    for field, name in _GEMINI_DETAILS.items():
        for part in objects(usage.get(field)):
            if (kind := part.get("modality")) in ("AUDIO", "IMAGE", "VIDEO"):
                media[name.format(kind.lower())] += count(part.get("tokenCount"))
    return Usage(sent, output, min(sent, count(usage.get("cachedContentTokenCount"))), tier=tier, media=_media(media))


def _media(counts: Mapping[str, int]) -> tuple[tuple[str, int], ...]:
    return tuple((name, tokens) for name, tokens in counts.items() if tokens)
