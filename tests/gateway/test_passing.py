"""What passes through the gateway, and what does not."""

import asyncio
import base64
import gzip
import json
import socket

import pytest

from terret.gateway.apis import APIS
from terret.gateway.calls import MAX_BODY_BYTES
from terret.gateway.models import resolve_model
from terret.gateway.redaction import Redactor
from terret.gateway.server import Gateway
from tests.gateway.support import TOKEN, serving, through
from tests.support.provider import KEY, Provider
from tests.support.running import wait_for


@pytest.mark.parametrize("api", APIS)
def test_a_request_arrives_byte_for_byte_with_the_real_key(provider, api):
    with through(provider, api) as served:
        path, body = served.request(text="héllo", safeguards={"unknown": [1.10]})
        data = json.dumps(body, indent=3, ensure_ascii=False).encode()
        headers = {"anthropic-beta": "a,b", "x-new": "1", "cookie": "c", "x-echo": TOKEN, "x-goog-fieldmask": "a"}
        assert served.http.post(f"{path}?beta=true&key={TOKEN}", content=data, headers=headers).status_code == 200
    [request] = provider.requests
    assert (request.path, request.data) == (f"{path}?beta=true", data)
    assert (request.headers["anthropic-beta"], request.headers["x-new"]) == ("a,b", "1")
    assert not request.headers.keys() & {"cookie", "x-goog-fieldmask"}
    assert TOKEN not in str(request.headers)


def test_a_stream_reaches_the_agent_before_it_ends(provider):
    rest = provider.hold()
    with through(provider, "anthropic") as served, served.open() as response:
        chunks = response.iter_bytes()
        assert b"message_start" in next(chunks)
        assert served.evidence.requests == 0
        rest.set()
        assert b"message_stop" in b"".join(chunks)


def test_usage_is_asked_for_on_a_chat_stream(provider):
    with through(provider, "openai-chat") as served:
        served.ask(stream=True, stream_options={"include_usage": False, "include_obfuscation": False})
    assert provider.requests[0].body["stream_options"] == {"include_usage": True, "include_obfuscation": False}
    assert served.evidence.input_tokens == provider.input_tokens > 0


def test_a_token_count_is_passed_but_is_no_usage(provider):
    with through(provider, "anthropic") as served:
        assert served.http.post("/v1/messages/count_tokens", json=served.request()[1]).json()["input_tokens"] > 0
    assert (served.evidence.requests, served.evidence.input_tokens, served.evidence.metered) == (0, 0, True)


def test_only_the_token_the_inference_routes_the_model_and_its_api_are_served(provider):
    with through(provider, "openai") as served:
        for key in ("", "Bearer wrong", f"Bearer {TOKEN}x", f"Bearer {KEY}"):
            assert served.ask(headers={"authorization": key}).status_code == 401
        for path in ("/v1/files", "/v1/responses/resp_1/cancel", "/v1/responses/..%2Ffiles", "/v1/embeddings"):
            assert served.http.post(path, json={}).status_code == 404
        assert served.http.get("/v1/responses").status_code == 404
        assert served.http.head("/").status_code == 404
        assert served.http.get("/v1/responses", headers={"upgrade": "websocket"}).status_code == 426
        assert served.evidence.warnings == ()
        assert served.ask("openai-chat").status_code == 404
        assert served.ask(model="gpt-5-pro\x1b[2J").status_code == 400
    assert provider.requests == []
    assert "openai-chat API" in served.evidence.warnings[0]
    assert "`gpt-5-pro?[2J`" in served.evidence.warnings[1]
    assert (served.evidence.last_error, served.evidence.models) == (None, ())


def test_gemini_cannot_name_another_model_in_the_path_or_the_body(provider):
    with through(provider, "google") as served:
        path, body = served.request()
        assert served.ask(model="gemini-2.5-pro").status_code == 400
        assert served.http.post(path, json=body | {"model": "models/gemini-2.5-pro"}).status_code == 400
        assert served.http.post(path, json=body | {"model": "models/gemini-2.5-flash"}).status_code == 200
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "data",
    [
        b'{"model": "gpt-5-pro", "model": "gpt-5"}',
        b'{"model": "gpt-5", "Model": "gpt-5-pro"}',
        b'{"model": "gpt-5", "tools": [{"type": "web_search", "type": "function"}]}',
        b'{"model": "gpt-5", "maxOutputTokens": 1}',
        b'{"model": "gpt-5", "temperature": NaN}',
        b'{"model": "gpt-5", "temperature": 1e999}',
        '{"model": "gpt-5"}'.encode("utf-16"),
        b"[]",
        b"",
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_a_body_that_could_be_read_in_two_ways_is_refused(provider, data):
    with through(provider, "openai") as served:
        assert served.http.post("/v1/responses", content=data).status_code == 400
    assert provider.requests == []


def test_a_compressed_body_is_checked_and_bounded(provider):
    with through(provider, "openai") as served:

        def post(data, encoding="gzip"):
            return served.http.post("/v1/responses", content=data, headers={"content-encoding": encoding}).status_code

        plain = json.dumps(served.request()[1]).encode()
        assert post(gzip.compress(plain)) == 200
        assert post(gzip.compress(json.dumps(served.request(background=True)[1]).encode())) == 400
        assert post(gzip.compress(plain) * 2) == 400
        assert post(plain, "br") == 415
        assert post(gzip.compress(b" " * (MAX_BODY_BYTES + 1), 1)) == 413
        assert post(b" " * (MAX_BODY_BYTES + 1), "identity") == 413
        assert post(iter([b" " * 2**20] * 33), "identity") == 413
    assert [request.data for request in provider.requests] == [plain]
    assert "content-encoding" not in provider.requests[0].headers


def test_a_redirect_is_neither_followed_nor_shown(provider):
    with Provider() as elsewhere, through(provider, "anthropic") as served:
        provider.fail(307, b"", {"location": elsewhere.url + "/v1/messages"})
        response = served.ask()
    assert (response.status_code, response.headers.get("location"), elsewhere.requests) == (502, None, [])
    assert "ANTHROPIC_BASE_URL" in served.evidence.last_error.next


def test_the_key_never_comes_back(provider):
    with through(provider, "openai") as served:
        pieces = [b'data: {"echo": "' + KEY[:9].encode(), KEY[9:].encode() + b'"}\n\n', b"data: s"]
        done = b'\n\ndata: {"type": "response.completed"}\n\n'
        provider.fail(200, [*pieces, done], {"content-type": "text/event-stream", "x-echo": KEY})
        provider.stream_error(f"Bad key {KEY}")
        provider.fail(401, f"Incorrect API key provided: {KEY}, or sk-dum****ghij")
        responses = [served.ask(stream=True) for _ in range(3)]
    assert responses[0].content == b'data: {"echo": "[redacted]"}\n\ndata: s' + done
    assert all("[redacted]" in response.text for response in responses)
    everything = str([(response.text, response.headers.raw) for response in responses]) + repr(served.evidence)
    assert "sk-dum" not in everything
    assert "ghij" not in everything


def test_a_secret_is_redacted_wherever_the_pieces_break():
    data = f"a {KEY} sk-{KEY}{KEY} sk-du".encode()
    for size in range(1, len(data)):
        redactor = Redactor([KEY])
        pieces = [redactor.feed(data[start : start + size]) for start in range(0, len(data), size)]
        assert b"".join(pieces) + redactor.flush() == b"a [redacted] sk-[redacted][redacted] sk-du"


def test_credentials_in_the_base_url_reach_the_provider_alone():
    with Provider(key=None) as provider:
        url = provider.url.replace("//", "//me:pw123@") + "/v1/?api-version=7"
        provider.fail(403, "me:pw123 may not")
        with serving("openai-chat:m", {"OPENAI_BASE_URL": url}) as served:
            assert "pw123" not in served.ask().text + repr(served.evidence)
    assert provider.requests[0].headers["authorization"] == "Basic " + base64.b64encode(b"me:pw123").decode()
    assert provider.requests[0].path == "/v1/chat/completions?api-version=7"


def test_a_local_server_is_reached_without_the_proxy(provider, monkeypatch):
    with Provider() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with through(provider, "openai") as served:
            assert served.ask().status_code == 200
    assert proxy.requests == []


def test_a_client_that_speaks_no_http_harms_nobody_else(user, capfd):
    with serving(user.steps()) as served:
        for data in (
            b"\x16\x03\x01junk\r\n\r\n",
            b"POST /v1/messages HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{",
        ):
            with socket.create_connection(("127.0.0.1", served.port)) as client:
                client.sendall(data)
        assert served.ask().status_code == 200
    assert capfd.readouterr() == ("", "")


def test_two_gateways_on_one_loop_serve_connections_that_were_already_waiting(user):
    async def ask(text):
        changes = []
        gateway = Gateway(resolve_model(user.script({"say": text}), {}, user.folder), text, on_change=changes.append)
        body = json.dumps({"model": "scripted", "messages": [], "tools": [{"name": "t"}]})
        with socket.create_server(("127.0.0.1", 0)) as listener:
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            head = f"POST /v1/messages HTTP/1.0\r\nx-api-key: {text}\r\ncontent-length: {len(body)}\r\n\r\n"
            writer.write((head + body).encode())
            async with gateway.serving(listener):
                assert text.encode() in await reader.read()
            writer.close()
        return [evidence.requests for evidence in changes]

    async def both():
        return await asyncio.gather(ask("first"), ask("second")), len(asyncio.all_tasks())

    assert asyncio.run(both()) == ([[1], [1]], 1)


def test_a_request_in_flight_is_cut_and_settled_at_the_end(provider):
    provider.hold()
    with through(provider, "anthropic") as served:
        client = socket.create_connection(("127.0.0.1", served.port))
        body = json.dumps(served.request(stream=True)[1])
        head = f"POST /v1/messages HTTP/1.1\r\nhost: a\r\nx-api-key: {TOKEN}\r\ncontent-length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        wait_for(lambda: provider.requests)
    with client, client.makefile("rb") as answer:
        assert b"message_stop" not in answer.read()
    evidence = served.evidence
    assert (evidence.requests, evidence.metered, evidence.last_error) == (1, False, None)
    assert evidence.input_tokens > 0
    assert evidence.cost_usd > 0
