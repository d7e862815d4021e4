from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from terret.gateway.apis import APIS
from terret.gateway.evidence import Budget
from tests.gateway.support import serving, through
from tests.support.running import wait_for

CAPS = {
    "anthropic": lambda body: body["max_tokens"],
    "openai": lambda body: body["max_output_tokens"],
    "openai-chat": lambda body: body["max_completion_tokens"],
    "google": lambda body: body["generationConfig"]["maxOutputTokens"],
}


def used(sent, output):
    return {"usage": {"input_tokens": sent, "output_tokens": output}}


def test_a_large_default_cap_is_lowered_to_a_modest_budget(provider):
    with through(provider, "anthropic", budget=Budget(max_cost=0.5)) as served:
        thinking = {"type": "enabled", "budget_tokens": 63_999}
        assert served.ask(text="word " * 20_000, max_tokens=64_000, thinking=thinking).status_code == 200
    body = provider.requests[0].body
    assert 0.4 < (provider.input_tokens * 3.75 + body["max_tokens"] * 15) / 1e6 <= 0.5
    assert body["thinking"] == {"type": "enabled", "budget_tokens": 16_384}
    assert body["max_tokens"] > 16_384
    assert served.evidence.fatal is None


@pytest.mark.parametrize("api", APIS)
def test_every_api_gets_a_cap_only_when_the_budget_is_tight(provider, api):
    for limit in (900, 10_000_000):
        with through(provider, api, budget=Budget(max_tokens=limit)) as served:
            served.ask()
    assert 700 < CAPS[api](provider.requests[0].body) < 900
    assert provider.requests[1].body == served.request()[1]


def test_a_cap_is_lowered_under_the_name_that_the_agent_used(provider):
    with through(provider, "google", budget=Budget(max_tokens=6000)) as served:
        thinking = {"thinking_budget": 8192}
        served.ask(generation_config={"max_output_tokens": 65_536, "candidate_count": 2, "thinking_config": thinking})
    config = provider.requests[0].body["generation_config"]
    assert 2500 < config.pop("max_output_tokens") < 3000
    assert config == {"candidate_count": 2, "thinking_config": {"thinking_budget": 2048}}
    with through(provider, "openai-chat", "llama3", budget=Budget(max_tokens=50_000)) as served:
        served.ask(max_tokens=-1)
        served.ask()
    assert [request.body["max_tokens"] for request in provider.requests[1:]] == [16_384, 16_384]


def test_an_inline_image_is_not_reserved_as_text(provider):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 1_000_000}}
    provider.fail(200, used(1600, 10))
    with through(provider, "anthropic", budget=Budget(max_tokens=50_000)) as served:
        assert served.ask(text=[image]).status_code == 200
        assert served.ask(text="A" * 1_000_000).status_code == 400


@pytest.mark.parametrize(("budget", "flag"), [(Budget(max_tokens=5000), "--max-tokens"), (Budget(0.07), "--max-cost")])
def test_concurrent_requests_cannot_overshoot(provider, budget, flag):
    provider.fail(200, used(50, 1000), times=None)
    changes = []
    with through(provider, "anthropic", budget=budget, on_change=changes.append) as served:
        with ThreadPoolExecutor(12) as pool:
            statuses = list(pool.map(lambda _: served.ask().status_code, range(12)))
        assert changes[-1].fatal.category == "budget"
    assert flag in served.evidence.fatal.next
    assert statuses.count(200) == len(provider.requests) == 5
    *whole, last = (request.body["max_tokens"] for request in provider.requests)
    assert whole == [1000] * 4
    assert 250 + 4000 + last <= 5000 if budget.max_tokens else (250 * 3 + (4000 + last) * 15) / 1e6 <= 0.07


def test_a_request_waits_for_those_in_flight(provider):
    rest = provider.hold()
    with through(provider, "anthropic", budget=Budget(max_cost=0.1)) as served, ThreadPoolExecutor() as pool:
        title = pool.submit(served.ask, main=False, max_tokens=32_000)
        wait_for(lambda: provider.requests)
        main = pool.submit(served.ask, max_tokens=32_000)
        with pytest.raises(TimeoutError):
            main.result(0.2)
        assert len(provider.requests) == 1
        rest.set()
        assert (title.result().status_code, main.result().status_code) == (200, 200)
    assert served.evidence.fatal is None


@pytest.mark.parametrize("by", ["provider", "agent"])
def test_a_cut_stream_counts_as_spent(provider, by):
    with through(provider, "anthropic", budget=Budget(max_tokens=1600)) as served:
        if by == "provider":
            provider.cut()
            with pytest.raises(httpx2.RemoteProtocolError):
                served.ask(stream=True)
        else:
            provider.hold()
            with served.open() as response:
                next(response.iter_bytes())
        wait_for(lambda: served.evidence.requests)
        served.ask()
    assert provider.requests[1].body["max_tokens"] < 500
    assert not served.evidence.metered
    assert (served.evidence.last_error, served.evidence.fatal) == (None, None)


def test_a_side_call_that_is_cut_as_the_run_ends_does_not_fail_it(provider):
    provider.hold()
    with ThreadPoolExecutor() as pool, through(provider, "anthropic", budget=Budget(max_cost=0.1)) as served:
        pool.submit(served.ask, main=False, stream=True, max_tokens=32_000)
        wait_for(lambda: provider.requests)
    assert (served.evidence.requests, served.evidence.fatal) == (1, None)


def test_an_answer_that_the_lowered_cap_cut_short_ends_the_run(provider):
    with through(provider, "anthropic", budget=Budget(max_tokens=900)) as served:
        served.ask()
    provider.fail(200, used(1, provider.requests[0].body["max_tokens"]))
    with through(provider, "anthropic", budget=Budget(max_tokens=900)) as served:
        served.ask()
    assert served.evidence.fatal.category == "budget"


def test_an_answer_without_usage_counts_as_spent(provider):
    provider.omit_usage(times=None)
    with through(provider, "anthropic", budget=Budget(max_tokens=2300)) as served:
        assert [served.ask().status_code for _ in range(3)] == [200, 200, 400]
    assert served.evidence.fatal.category == "budget"


def test_a_providers_error_leaves_the_budget_for_a_retry(provider):
    provider.fail(529)
    provider.stream_error()
    with through(provider, "anthropic", budget=Budget(max_cost=0.1)) as served:
        assert [served.ask(stream=True, max_tokens=32_000).status_code for _ in range(3)] == [529, 200, 200]
    assert (served.evidence.last_error, served.evidence.fatal) == (None, None)


def test_more_input_than_was_estimated_ends_the_run(provider):
    provider.fail(200, used(9000, 1))
    with through(provider, "anthropic", budget=Budget(max_tokens=5000)) as served:
        served.ask()
    assert served.evidence.fatal.message == "The budget of 5,000 tokens is spent: 9,001 used."


def test_a_token_limit_binds_a_script_too(user):
    with serving(user.steps(), budget=Budget(max_tokens=10)) as served:
        assert "budget of 10 tokens" in served.ask().text
    assert (served.evidence.requests, served.evidence.fatal.category) == (0, "budget")
