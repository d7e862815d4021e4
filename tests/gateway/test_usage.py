"""Metering, on answers written out in each provider's own form."""

import json

import pytest

from terret.gateway.apis import APIS
from terret.gateway.usage import Meter, Usage
from tests.gateway.support import through


def sse(*events):
    lines = (event if isinstance(event, str) else json.dumps(event, ensure_ascii=False) for event in events)
    return "".join(f": ping\r\n\r\ndata: {line}\r\n\r\n" for line in lines).encode()


ANTHROPIC_START = {
    "input_tokens": 100,
    "cache_read_input_tokens": 10_000,
    "cache_creation_input_tokens": 3000,
    "cache_creation": {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 1000},
    "output_tokens": 1,
}
ANTHROPIC = sse(
    {"type": "message_start", "message": {"usage": ANTHROPIC_START}},
    {"type": "content_block_delta", "delta": {"text": 'é data: {"usage": {"input_tokens": 9}, "error": 1}'}},
    {"type": "message_delta", "usage": {"output_tokens": 200}},
    {"type": "message_delta", "usage": {"output_tokens": 500, "input_tokens": None}},
    {"type": "message_stop"},
)
RESPONSES_USAGE = {
    "input_tokens": 10_000,
    "input_tokens_details": {"cached_tokens": 8000},
    "output_tokens": 500,
    "output_tokens_details": {"reasoning_tokens": 400},
    "total_tokens": 10_500,
}
RESPONSES = sse(
    {"type": "response.created", "response": {"usage": None, "error": None}},
    {"type": "response.incomplete", "response": {"usage": RESPONSES_USAGE, "service_tier": "default"}},
)
CHAT_USAGE = {"prompt_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": 8000}, "completion_tokens": 500}
CHAT = sse({"choices": [{"finish_reason": "stop"}], "usage": None}, {"choices": [], "usage": CHAT_USAGE}, "[DONE]")
GEMINI_USAGE = {"promptTokenCount": 10_000, "cachedContentTokenCount": 8000, "thoughtsTokenCount": 400}
GEMINI = sse(
    {"candidates": [{}], "usageMetadata": GEMINI_USAGE | {"candidatesTokenCount": 30}},
    {"candidates": [{"finishReason": "STOP"}], "usageMetadata": GEMINI_USAGE | {"candidatesTokenCount": 100}},
)
# The costs are in millionths of a dollar, from the list prices per million tokens.
STREAMS = [
    ("anthropic", ANTHROPIC, Usage(13_100, 500, 10_000, 3000, 1000), 300 + 3000 + 2000 * 3.75 + 6000 + 500 * 15),
    ("openai", RESPONSES, Usage(10_000, 500, 8000, tier="default"), 2000 * 1.25 + 8000 * 0.125 + 500 * 10),
    ("openai-chat", CHAT, Usage(10_000, 500, 8000), 2000 * 1.25 + 8000 * 0.125 + 500 * 10),
    ("google", GEMINI, Usage(10_000, 500, 8000), 2000 * 0.1 + 8000 * 0.01 + 500 * 0.4),
]


@pytest.mark.parametrize(("api", "stream", "usage", "cost"), STREAMS, ids=APIS)
def test_a_stream_is_metered_and_priced(provider, api, stream, usage, cost):
    provider.fail(200, stream, {"content-type": "text/event-stream; charset=utf-8"}, times=2)
    with through(provider, api, "gemini-2.5-flash-lite" if api == "google" else None) as served:
        assert [served.ask(stream=True).content for _ in range(2)] == [stream, stream]
    evidence = served.evidence
    assert (evidence.input_tokens, evidence.output_tokens) == (2 * usage.input, 2 * usage.output)
    assert (evidence.cached_tokens, evidence.metered, evidence.last_error) == (2 * usage.cache_read, True, None)
    assert evidence.cost_usd == pytest.approx(2 * cost / 1e6)


@pytest.mark.parametrize(("api", "stream", "usage", "_"), STREAMS, ids=APIS)
def test_a_stream_may_break_at_any_byte(api, stream, usage, _):
    meter = Meter(api, event_stream=True)
    for byte in stream:
        meter.feed(bytes([byte]))
    assert (meter.usage, meter.finished, meter.error) == (usage, True, None)


def test_the_providers_own_compaction_is_counted():
    passes = [{"type": "compaction", "input_tokens": 900, "output_tokens": 50}, {"type": "message", "input_tokens": 7}]
    meter = Meter("anthropic", event_stream=False)
    meter.feed(json.dumps({"usage": {"input_tokens": 7, "output_tokens": 3, "iterations": passes}}).encode())
    meter.close()
    assert meter.usage == Usage(907, 53)


def test_a_dearer_tier_is_priced_as_such(provider):
    costs = []
    for tier in ("default", "priority"):
        provider.fail(200, {"usage": RESPONSES_USAGE, "service_tier": tier})
        with through(provider, "openai") as served:
            served.ask()
        costs.append(served.evidence.cost_usd)
    assert costs[1] > costs[0]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_an_answer_without_usage_makes_the_figures_unknown(provider, api, stream):
    with through(provider, api) as served:
        served.ask(stream=stream)
        provider.omit_usage()
        assert "Done." in served.ask(stream=stream).text
    evidence = served.evidence
    assert (evidence.requests, evidence.metered, evidence.last_error) == (2, False, None)
    assert (evidence.input_tokens, evidence.output_tokens, evidence.cached_tokens, evidence.cost_usd) == (None,) * 4


def test_an_unlisted_model_has_tokens_but_no_cost(provider):
    with through(provider, "openai-chat", "my-own-model") as served:
        served.ask()
    assert (served.evidence.input_tokens, served.evidence.cost_usd) == (provider.input_tokens, None)
