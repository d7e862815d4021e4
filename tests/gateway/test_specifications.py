"""The gateway against the providers' SDKs: their types write the input, and their readers say what it means."""

import json
import typing

import pytest

from terret.gateway.calls import Rejection, find_route, read_call
from terret.gateway.evidence import Budget
from terret.gateway.policy import check_call
from terret.gateway.usage import Meter
from tests.gateway.support import TOKEN, through
from tests.support.running import wait_for

STREAM = {"content-type": "text/event-stream"}


def wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_events_are_framed_as_the_sdk_frames_them(end):
    from anthropic._streaming import SSEDecoder

    lines = [b'data:{"type": "message_start",', b": between", b'data: "message": {"usage": {"input_tokens": 7}}}', b""]
    lines += [b"id: 1", b"retry: 5", b"data", b'data: {"type": "message_stop"}', b"", b""]
    stream = end.join(lines)
    events = [event.json()["type"] for event in SSEDecoder().iter_bytes(iter([stream]))]
    assert events == ["message_start", "message_stop"]
    marked = b"\xef\xbb\xbf" + stream  # the standard allows one mark
    for size in (1, 2, len(marked)):
        meter = Meter("anthropic", event_stream=True)
        for start in range(0, len(marked), size):
            meter.feed(marked[start : start + size])
        assert (meter.finished, meter.usage.input, meter.events) == (True, 7, 2)


@pytest.mark.parametrize("held", [False, True], ids=["the stream ends", "the SDK hangs up first"])
def test_geminis_error_comes_into_a_stream_as_bare_json(provider, held):
    from google import genai

    error = {"error": {"code": 429, "message": "Too {many", "status": "RESOURCE_EXHAUSTED"}}
    first = b'data: {"candidates": [{"content": {"parts": [{"text": "Hi"}]}}]}\r\n\r\n'
    bare = json.dumps(error, indent=2).encode() + b"\n"
    provider.fail(200, [first, bare, b"", b""], STREAM, held=held)
    with through(provider, "google", budget=Budget(max_tokens=10_000)) as served:
        client = genai.Client(api_key=TOKEN, vertexai=False, http_options={"base_url": served.url})
        tools = {"tools": [{"function_declarations": [{"name": "shell"}]}]}
        with pytest.raises(genai.errors.ClientError, match=r"Too \{many"):
            list(client.models.generate_content_stream(model=served.model.name, contents="Go", config=tools))
        client.close()
        wait_for(lambda: served.evidence.requests)
        failure = served.evidence.last_error
        assert served.ask().status_code == 200  # a cut would have taken the whole budget
    assert failure.message.endswith("with an error: Too {many.")
    assert "rate limits" in failure.next


def test_an_error_in_a_stream_gets_the_advice_of_its_kind(provider):
    from anthropic.types import BillingError, ErrorResponse, NotFoundError
    from openai.types.responses import ResponseError

    def advice(served, data):
        provider.fail(200, b"event: error\ndata: " + data + b"\n\n", STREAM)
        served.ask(stream=True)
        failure = served.evidence.last_error
        served.ask()
        return f"{failure.message} {failure.next}"

    with through(provider, "anthropic") as served:
        for error, expected in (
            (BillingError(type="billing_error", message="No"), "Add credit"),
            (NotFoundError(type="not_found_error", message="No"), "model's name"),
        ):
            assert expected in advice(served, ErrorResponse(type="error", error=error).model_dump_json().encode())
        assert "with an error: upstream reset." in advice(served, b"upstream reset")
    with through(provider, "openai") as served:
        codes = typing.get_args(ResponseError.model_fields["code"].annotation)
        events = {code: {"type": "response.failed", "response": {"error": {"code": code}}} for code in codes}
        passing = {code for code, event in events.items() if "overloaded" in advice(served, json.dumps(event).encode())}
    assert passing == {"server_error", "vector_store_timeout"}


@pytest.mark.parametrize(
    ("api", "field", "reason"), [("google", "candidates", "finishReason"), ("openai-chat", "choices", "finish_reason")]
)
def test_a_stream_is_whole_only_when_each_of_its_answers_has_ended(api, field, reason):
    meter, finished = Meter(api, event_stream=True), []
    for answers in (
        [{"index": 0}, {"index": 1}],
        [{"index": 0, reason: "STOP"}],
        [{"index": 1, reason: "FINISH_REASON_UNSPECIFIED" if api == "google" else None}],
        [{"index": 1, reason: "STOP"}],
    ):
        meter.feed(b"data: %s\n\n" % json.dumps({field: answers, "usage": {"prompt_tokens": 9}}).encode())
        finished.append(meter.finished)
    assert finished == [False, False, False, True]


def audio_completion():
    from openai.types import CompletionUsage

    details = {"prompt_tokens_details": {"audio_tokens": 900}, "completion_tokens_details": {"audio_tokens": 400}}
    return {"usage": wire(CompletionUsage(prompt_tokens=1000, completion_tokens=500, total_tokens=1500, **details))}


def gemini_answer():
    from google.genai.types import GenerateContentResponse

    def counts(**tokens):
        return [{"modality": modality, "token_count": count} for modality, count in tokens.items()]

    usage = {
        "prompt_token_count": 9000,
        "prompt_tokens_details": counts(TEXT=2000, AUDIO=6000, IMAGE=1000),
        "cached_content_token_count": 3000,
        "cache_tokens_details": counts(TEXT=1000, AUDIO=2000),
        "tool_use_prompt_token_count": 70,
        "tool_use_prompt_tokens_details": counts(TEXT=20, AUDIO=50),
        "candidates_token_count": 1200,
        "candidates_tokens_details": counts(IMAGE=1120),
        "thoughts_token_count": 300,
    }
    return wire(GenerateContentResponse(usage_metadata=usage))


@pytest.mark.parametrize(
    ("api", "name", "answer"),
    [
        ("openai-chat", "gpt-audio", audio_completion),
        ("google", "gemini-3-flash-preview", gemini_answer),
        ("google", "gemini-3-pro-image", gemini_answer),
    ],
)
def test_audio_and_images_cost_what_the_price_list_reads_from_the_same_answer(provider, api, name, answer):
    import genai_prices

    body = answer() | {"model": name, "modelVersion": name}
    provider.fail(200, body)
    with through(provider, api, name) as served:
        served.ask()
    owner, _, flavor = api.partition("-")
    read = genai_prices.extract_usage(body, provider_id=owner, api_flavor=flavor or "default")
    evidence = served.evidence
    assert (evidence.input_tokens, evidence.output_tokens) == (read.usage.input_tokens, read.usage.output_tokens)
    assert evidence.cost_usd == pytest.approx(float(read.calc_price().total_price))


def test_details_that_contradict_the_totals_are_left_out_of_the_price(provider):
    details = {"prompt_tokens_details": {"audio_tokens": 5000}}
    provider.fail(200, {"usage": {"prompt_tokens": 1000, "completion_tokens": 0, **details}})
    with through(provider, "openai-chat", "gpt-audio") as served:
        served.ask()
    assert served.evidence.cost_usd == pytest.approx(1000 * 2.5 / 1e6)


def test_a_cache_write_for_twelve_hours_is_priced_and_reserved_at_twice_the_input(provider):
    from openai.types.responses import ResponseUsage

    kept = {"ttl_12h_tokens": 6000, "ttl_30m_tokens": 2000}
    usage = ResponseUsage(
        input_tokens=10_000,
        input_tokens_details={"cached_tokens": 0, "cache_write_tokens": 8000, "cache_write_tokens_details": kept},
        output_tokens=0,
        output_tokens_details={"reasoning_tokens": 0},
        total_tokens=10_000,
    )
    provider.fail(200, {"usage": wire(usage)})
    with through(provider, "openai", "gpt-6.2-sol", budget=Budget(max_cost=0.33)) as served:
        served.ask()
        assert served.evidence.cost_usd == pytest.approx((2000 * 2 + 2000 * 2.5 + 6000 * 4) / 1e6)
        assert served.ask(text="abc" * 100_000, prompt_cache_options={"ttl": "12h"}).status_code == 400
    assert served.evidence.fatal.category == "budget"


def test_a_request_that_only_warms_the_cache_is_not_made_to_answer(provider):
    provider.fail(200, {"usage": {"input_tokens": 50, "output_tokens": 0}})
    with through(provider, "anthropic", budget=Budget(max_tokens=5000)) as served:
        assert served.ask(max_tokens=0).status_code == 200
    assert (provider.requests[0].body["max_tokens"], served.evidence.fatal) == (0, None)


def test_an_agent_cannot_bill_another_account(provider):
    from anthropic import Anthropic, BadRequestError

    with through(provider, "anthropic", "claude-sonnet-5-5") as served:
        messages = Anthropic(base_url=served.url, api_key=TOKEN).beta.messages
        request = served.request()[1] | {"user_profile_id": "uprof_1", "workspace_id": "wrkspc_1"}
        messages.create(**request, billing_policy={"type": "billing_policy", "bill_to": "self"})
        with pytest.raises(BadRequestError, match="another account"):
            messages.create(**request, billing_policy={"type": "billing_policy", "bill_to": "user_profile"})
    (sent,) = provider.requests
    assert not {"uprof_1", "wrkspc_1"} & set(sent.headers.values())


def test_of_all_the_tools_that_the_sdks_know_only_those_that_the_agent_runs_pass():
    from anthropic.types.beta import BetaToolUnionParam
    from google.genai.types import Tool
    from openai.types.responses import ToolParam

    def kinds(union):
        for member in typing.get_args(union):
            hint = typing.get_type_hints(member)["type"]
            for literal in (hint, *typing.get_args(hint)):
                yield from (kind for kind in typing.get_args(literal) if isinstance(kind, str))

    def passes(path, tool):
        try:
            check_call(read_call(find_route(path), json.dumps({"tools": [tool]}).encode()))
        except Rejection:
            return False
        return True

    anthropic = {kind for kind in kinds(BetaToolUnionParam) if passes("/v1/messages", {"type": kind})}
    families = {"custom", "bash", "text_editor", "computer", "computer_toolset", "browser_toolset", "memory", "wait"}
    assert {kind.rstrip("0123456789_") for kind in anthropic} == families
    openai = {kind for kind in kinds(ToolParam) if passes("/v1/responses", {"type": kind})}
    assert " ".join(sorted(openai)) == "apply_patch computer computer_use_preview custom function local_shell namespace"
    google = {name for name in Tool.model_fields if passes("/v1beta/models/m:generateContent", {name: {}})}
    assert google == {"function_declarations", "computer_use"}
