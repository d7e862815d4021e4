"""How much a request could use at most, and rewriting it to use less."""

import re
from dataclasses import dataclass

from terret.gateway.calls import Call
from terret.gateway.shapes import Json, count, mapping, member, spelling
from terret.gateway.usage import Usage

_BYTES_PER_TOKEN = 3  # prose and code take about 4
_MIN_MEDIA_TOKENS = 3000
_MEDIA_BYTES_PER_TOKEN = 100
_MIN_OUTPUT = 256
_MIN_THINKING = 1024

_CAP_FIELDS = {
    "anthropic": ("max_tokens",),
    "openai": ("max_output_tokens",),
    "openai-chat": ("max_tokens", "max_completion_tokens"),
    "google": ("maxOutputTokens",),
}


@dataclass(frozen=True)
class Demand:
    input: Usage
    """An estimate on the high side, at the dearest rate that the request could be billed."""
    cap: int | None
    """The output that the request allows for each answer."""
    least: int
    """Below this cap an answer is of no use, or the provider would refuse the request."""
    answers: int


def demand_of(call: Call) -> Demand:
    settings = _settings(call)
    caps = [count(value) for name in _CAP_FIELDS[call.route.api] if (value := member(settings, name)) is not None]
    # To Anthropic a cap of 0 only warms the cache. Other servers may read it as no cap.
    only_warms = call.route.api == "anthropic" and settings.get("max_tokens") == 0
    cap = max(caps) if only_warms or (caps and all(caps)) else None
    least = _MIN_OUTPUT + (_MIN_THINKING if _thinking_budget(call) else 0)
    answers = str(member(settings, "candidateCount" if call.route.api == "google" else "n"))
    tokens = estimate_input(call)
    if call.route.api == "anthropic":
        kept_long = re.search(rb'"ttl"\s*:\s*"1h"', call.data) is not None
    else:
        kept_long = member(call.body, "prompt_cache_options", "ttl") == "12h"
    tier = str(member(call.body, "speed") or member(call.body, "service_tier") or "").lower()
    return Demand(
        # A flex request may be served, and billed, at the standard tier.
        Usage(tokens, 0, 0, tokens, tokens if kept_long else 0, "" if tier == "flex" else tier),
        cap,
        least if cap is None else min(least, cap),
        max(1, int(match[0])) if (match := re.match(r"\d{1,6}", answers)) else 1,
    )


def estimate_input(call: Call) -> int:
    """From the size of the request. Inline images and files cost far less than their size in text would."""
    media = _media_sizes(call.messages) if b'"data' in call.data else []
    text = max(0, len(call.data) - sum(media)) // _BYTES_PER_TOKEN
    return text + sum(max(_MIN_MEDIA_TOKENS, size // _MEDIA_BYTES_PER_TOKEN) for size in media)


def with_cap(call: Call, cap: int) -> Call:
    """The same request with `cap` as its output limit, and a thinking budget that fits inside it."""
    settings = dict(_settings(call))
    names = [key for name in _CAP_FIELDS[call.route.api] if (key := spelling(settings, name)) in settings]
    # OpenAI's reasoning models refuse the older name, and some compatible servers ignore the newer one.
    newer = call.route.api == "openai-chat" and re.match(r"gpt-\d|o\d", str(call.model))
    for name in names or [_CAP_FIELDS[call.route.api][-1 if newer else 0]]:
        settings[name] = cap
    if _thinking_budget(call) >= cap:
        parent, name = (spelling(settings, _thinking_path(call)[0]), _thinking_path(call)[1])
        # A power of two changes seldom, and each change empties the provider's prompt cache.
        budget = max(_MIN_THINKING, 1 << (max(1, cap * 3 // 4).bit_length() - 1))
        settings[parent] = settings[parent] | {spelling(settings[parent], name): budget}
    if call.route.api == "google":
        settings = call.body | {spelling(call.body, "generationConfig"): settings}
    return call.with_body(settings)


def _settings(call: Call) -> Json:
    return mapping(member(call.body, "generationConfig")) if call.route.api == "google" else call.body


def _thinking_path(call: Call) -> tuple[str, str]:
    return ("thinkingConfig", "thinkingBudget") if call.route.api == "google" else ("thinking", "budget_tokens")


def _thinking_budget(call: Call) -> int:
    return count(member(_settings(call), *_thinking_path(call)))


def _media_sizes(messages: list[Json]) -> list[int]:
    sizes = []
    pending: list[object] = list(messages)
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            for key, value in node.items():
                if isinstance(value, str):
                    sizes += [len(value)] if _is_media(node, key, value) else []
                elif key not in ("input", "args", "response"):
                    pending.append(value)
    return sizes


def _is_media(node: Json, key: str, value: str) -> bool:
    if key == "data":
        kind = node.get("media_type") or node.get("mimeType") or node.get("mime_type")
    else:
        kind = value[5:30] if key in ("url", "image_url", "file_data") and value.startswith("data:") else None
    return isinstance(kind, str) and kind.startswith(("image/", "audio/", "video/", "application/pdf"))
