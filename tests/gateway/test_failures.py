import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from terret.gateway.apis import APIS
from tests.gateway.support import serving, through
from tests.support.provider import Provider
from tests.support.running import wait_for


@pytest.mark.parametrize(
    ("status", "advice"),
    [(400, "room for the task"), (403, "OPENAI_API_KEY"), (404, "model's name"), (429, "rate limits"), (503, "later")],
)
def test_an_error_is_passed_on_and_explained_until_a_success(provider, status, advice):
    provider.fail(status, "No\x1b[31m luck", {"retry-after": "7"})
    with through(provider, "openai") as served:
        response = served.ask()
        assert (response.status_code, response.headers["retry-after"]) == (status, "7")
        assert response.json()["error"]["message"] == "No\x1b[31m luck"
        error = served.evidence.last_error
        assert (error.category, error.message) == (
            "model",
            f"openai:gpt-5 answered with status {status}: No [31m luck.",
        )
        assert advice in error.next
        served.ask()
    assert (served.evidence.last_error, served.evidence.fatal, served.evidence.metered) == (None, None, True)


@pytest.mark.parametrize("main", [True, False])
def test_a_refused_key_ends_the_run_at_once(provider, main):
    changes = []
    environ = provider.env("anthropic") | {"ANTHROPIC_API_KEY": "sk-revoked-key"}
    with serving("anthropic:m", environ, on_change=changes.append) as served:
        assert served.ask(main=main).status_code == 401
        assert "ANTHROPIC_API_KEY" in changes[0].fatal.next
        assert served.ask().headers["x-should-retry"] == "false"
    assert len(provider.requests) == 1
    assert "sk-revoked-key" not in repr(changes)


def test_geminis_way_of_refusing_a_key_ends_the_run(provider):
    provider.fail(400, {"error": {"message": "API key not valid.", "details": [{"reason": "API_KEY_INVALID"}]}})
    with through(provider, "google") as served:
        served.ask()
    assert "GEMINI_API_KEY" in served.evidence.fatal.next


def test_five_failures_in_a_row_end_the_run(provider):
    with through(provider, "anthropic") as served:
        provider.fail(429, times=4)
        assert [served.ask().status_code for _ in range(5)] == [429] * 4 + [200]
        provider.fail(500, times=None, main_only=True)
        for _ in range(5):
            assert served.evidence.fatal is None
            assert (served.ask(main=False).status_code, served.ask().status_code) == (200, 500)
    assert served.evidence.fatal.category == "model"
    assert "5 requests in a row" in served.evidence.fatal.message


def test_requests_that_fail_together_count_once(user):
    with serving(user.script({"error": 429, "delay": 0.3})) as served, ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: served.ask().status_code, range(6))) == {429}
    assert served.evidence.fatal is None


def test_a_side_call_neither_sets_nor_clears_the_error(provider):
    provider.fail(500)
    provider.fail(429)
    with through(provider, "anthropic") as served:
        served.ask(main=False)
        assert served.evidence.last_error is None
        served.ask()
        served.ask(main=False)
    assert "429" in served.evidence.last_error.message
    assert "side call failed" in served.evidence.warnings[0]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_cut_answer_is_a_failure_that_the_agent_sees_too(provider, api, stream):
    provider.cut()
    with through(provider, api) as served, pytest.raises(httpx2.RemoteProtocolError):
        served.ask(stream=stream)
    assert "cut off" in served.evidence.last_error.message
    assert not served.evidence.metered
    assert served.evidence.input_tokens > 0


def test_a_stream_that_closes_in_good_order_but_early_is_cut(provider):
    provider.fail(200, b'data: {"choices": [{"delta": {}}]}\n\n', {"content-type": "text/event-stream"})
    with through(provider, "openai-chat") as served, pytest.raises(httpx2.RemoteProtocolError):
        served.ask(stream=True)
    assert "cut off" in served.evidence.last_error.message


@pytest.mark.parametrize("api", APIS)
def test_an_error_inside_a_stream_is_a_failure(provider, api):
    provider.stream_error("Overloaded")
    with through(provider, api) as served:
        assert "Overloaded" in served.ask(stream=True).text
    assert served.evidence.last_error.message.endswith("ended its answer with an error: Overloaded.")
    assert "later" in served.evidence.last_error.next


def test_a_web_page_in_place_of_an_answer_points_at_the_base_url(provider):
    provider.fail(200, b"<html>Log in</html>", {"content-type": "text/html"})
    with through(provider, "openai") as served, pytest.raises(httpx2.RemoteProtocolError):
        served.ask()
    assert "OPENAI_BASE_URL" in served.evidence.last_error.next


def test_an_unreachable_provider_is_named_and_costs_nothing():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with serving("openai-chat:m", {"OPENAI_BASE_URL": url}) as served:
            assert served.ask().status_code == 502
    assert f"cannot be reached at {url}" in served.evidence.last_error.message
    assert (served.evidence.requests, served.evidence.metered) == (0, True)


def test_an_agent_that_hangs_up_before_the_answer_is_noticed(user):
    with Provider(user.script({"say": "Late", "delay": 60})) as provider, through(provider, "openai") as served:
        served.ask(main=False)
        path, body = served.request()
        with pytest.raises(httpx2.ReadTimeout):
            served.http.post(path, json=body, timeout=0.2)
        wait_for(lambda: served.evidence.requests == 2)
    assert (served.evidence.metered, served.evidence.last_error) == (False, None)
