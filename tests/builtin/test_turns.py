import asyncio
import contextlib
import itertools
import json
import os
import socket

import psutil
import pytest

from terret.gateway.wire import serve
from terret.runtimes.builtin import replies, turn
from tests.builtin.client import MODELS, RpcError, gateway, in_process, until
from tests.support.provider import Provider

every_api = pytest.mark.parametrize("api", MODELS)
COUNT = {"shell": "echo ran >> count"}
INCOMPLETE = b'"status": "incomplete", "incomplete_details": {"reason": "%s"}, "model"'


@pytest.fixture
def session(user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.setattr(replies, "_BACKOFF_SECONDS", (0.001, 0.001, 0.001))
    repo = user.repo()

    @contextlib.asynccontextmanager
    async def start(script=None, api="openai-chat", load=None, kind=Provider, direct=False, **variables):
        with kind(script) as provider:
            async with gateway(provider, api, repo) as env:
                if direct:
                    env |= {"TERRET_GATEWAY_URL": provider.url, "TERRET_GATEWAY_TOKEN": provider.key}
                async with in_process(user.env | env | variables, repo) as client:
                    await client.open("House rules.", load)
                    yield client, provider

    return start


def chat_stream(*deltas, finish):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": finish}]
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "local"}
    events = [json.dumps(head | {"choices": [{"index": 0, **choice}]}) for choice in choices]
    return 200, [f"data: {event}\n\n".encode() for event in (*events, "[DONE]")], {"content-type": "text/event-stream"}


def chat_call(arguments, index=0):
    function = {"name": "shell", "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": f"call_{index}", "type": "function", "function": function}]}


@every_api
@pytest.mark.parametrize("direct", [False, True])
async def test_passing_faults_are_retried_and_no_tool_runs_twice(session, user, api, direct):
    async with session(user.steps(COUNT), api, direct=direct) as (client, provider):
        provider.cut()
        provider.stream_error()
        provider.fail(429)
        assert await client.prompt("Go.") == "end_turn"
    assert (client.folder / "count").read_text() == "ran\n"
    assert len(client.seen("tool_call")) == 1
    assert len(provider.requests) == 5


@every_api
async def test_a_stream_that_ends_early_but_cleanly_is_not_a_reply(session, user, api):
    class Early(Provider):
        def _answer(self, call, outcome):
            reply = super()._answer(call, outcome)
            reply.cut = False
            return reply

    text = "A reply that is long enough to come in several pieces. " * 20
    async with session(user.script({"say": text}), api, kind=Early, direct=True) as (client, provider):
        provider.cut()
        assert await client.prompt("Go.") == "end_turn"
    assert len(provider.requests) == 2
    chunks = itertools.groupby(client.seen("agent_message_chunk"), lambda chunk: chunk["messageId"])
    assert ["".join(chunk["content"]["text"] for chunk in message) for _, message in chunks][-1] == text


@every_api
@pytest.mark.parametrize(("status", "attempts"), [(503, 4), (429, 4), (401, 1), (400, 1), (408, 4)])
async def test_a_lasting_fault_is_a_plain_error(session, api, status, attempts):
    async with session(api=api) as (client, provider):
        provider.fail(status, "Out of order", times=None)
        with pytest.raises(RpcError, match=f"^The model request failed[^{{]*HTTP {status}: Out of order$"):
            await client.prompt("Go.")
    assert len(provider.requests) == attempts


@every_api
async def test_the_provider_may_say_whether_to_try_again(session, api):
    async with session(api=api) as (client, provider):
        provider.fail(409)
        provider.fail(400, headers={"x-should-retry": "true"})
        provider.fail(500, headers={"x-should-retry": "false"})
        with pytest.raises(RpcError, match="failed: HTTP 500"):
            await client.prompt("Go.")


@every_api
async def test_retry_after_is_honoured_within_reason(session, api, capsys):
    async with session(api=api) as (client, provider):
        provider.fail(429, headers={"retry-after": "3600"})
        with pytest.raises(RpcError, match="wait of 3600 seconds"):
            await client.prompt("Go.")
        provider.fail(429, headers={"retry-after": "60"})
        waiting = asyncio.create_task(client.prompt("Again."))
        await until(lambda: "Retrying in 60.0 s" in capsys.readouterr().err)
        client.cancel()
        assert await waiting == "cancelled"
    assert len(provider.requests) == 2


@every_api
async def test_cancel_stops_the_model_and_the_session_goes_on(session, user, api):
    async with session(user.script({"say": "Some words. " * 50}), api) as (client, provider):
        provider.hold()
        running = asyncio.create_task(client.prompt("Go."))
        await until(client.text)
        client.cancel()
        assert await running == "cancelled"
        assert await client.prompt("Again.") == "end_turn"


async def test_cancel_stops_a_command_and_the_calls_after_it(session):
    async with session() as (client, provider):
        calls = chat_call('{"command": "echo $$ > pid; sleep 99"}'), chat_call('{"command": "touch second"}', 1)
        provider.fail(*chat_stream(*calls, finish="tool_calls"))
        running = asyncio.create_task(client.prompt("Go."))
        await until(lambda: (pid := client.folder / "pid").exists() and pid.read_text())
        client.cancel()
        assert await running == "cancelled"
        assert [call["status"] for call in client.seen("tool_call_update")] == ["failed"]
        await until(lambda: not psutil.pid_exists(int((client.folder / "pid").read_text())))
        assert await client.prompt("Again.") == "end_turn"
    answered = [message.get("tool_call_id") for message in provider.requests[-1].body["messages"][3:]]
    assert answered == ["call_0", "call_1", None]
    assert not (client.folder / "second").exists()


async def test_a_conversation_moves_through_every_api(session, user):
    script = user.script({"when": {"last": "Prompt"}, "shell": "echo result-$((6 * 7))"}, {"say": "Done."})
    saved = None
    for number, api in enumerate([*MODELS, "anthropic"], 1):
        async with session(script, api, load=saved) as (client, provider):
            assert await client.prompt(f"Prompt {number}.") == "end_turn"
        saved = client.session
        assert provider.requests[-1].data.count(b"result-42") == number


@pytest.mark.parametrize(
    ("deltas", "finish", "stop", "requests"),
    [
        ([{"content": "Half a"}], "length", "max_tokens", 1),
        ([chat_call('{"command": "touch ran"}')], "length", "max_tokens", 3),
        ([{"refusal": "No."}], "stop", "refusal", 1),
        ([], "content_filter", "refusal", 1),
        ([{"content": ""}], "stop", "end_turn", 2),
    ],
)
async def test_stop_reasons(session, deltas, finish, stop, requests):
    async with session() as (client, provider):
        provider.fail(*chat_stream(*deltas, finish=finish), times=None)
        assert await client.prompt("Go.") == stop
    assert len(provider.requests) == requests
    assert not (client.folder / "ran").exists()


@every_api
@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
async def test_each_api_stops_in_its_own_words_and_a_refused_prompt_is_not_sent_again(session, api, stop):
    words = {
        "anthropic": (b'"end_turn"', b'"max_tokens"', b'"refusal"'),
        "openai": (
            b'"status": "completed", "model"',
            *(INCOMPLETE % r for r in (b"max_output_tokens", b"content_filter")),
        ),
        "openai-chat": (b'"stop"', b'"length"', b'"content_filter"'),
        "google": (b'"STOP"', b'"MAX_TOKENS"', b'"SAFETY"'),
    }[api]

    class Stopping(Provider):
        def _answer(self, call, outcome):
            reply = super()._answer(call, outcome)
            if len(self.requests) == 2:
                chunks = (chunk.replace(words[0], words[1 + (stop == "refusal")]) for chunk in reply.chunks)
                reply.chunks = [chunk.replace(b"response.completed", b"response.incomplete") for chunk in chunks]
            return reply

    async with session(api=api, kind=Stopping) as (client, provider):
        stops = [await client.prompt(text) for text in ("Alpha.", "Beta.", "Gamma.")]
    assert stops == ["end_turn", stop, "end_turn"]
    sent = provider.requests[-1].data
    assert (b"Alpha." in sent, b"Beta." in sent) == (True, stop != "refusal")


@pytest.mark.slow
async def test_an_mcp_server_is_advertised_greeted_and_read_to_its_last_page(session):
    from mcp.server import Server
    from mcp.types import ListToolsResult, Tool

    from terret.mcp.http import served

    heard = []

    async def list_tools(_, params):
        name, cursor = ("second", None) if params and params.cursor == "" else ("first", "")
        return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"})], next_cursor=cursor)

    async def listen(exchange):
        heard.append(json.loads(body := await exchange.read_body()))
        exchange.read_body = lambda: asyncio.sleep(0, body)
        await handler(exchange)

    server = Server("paged", on_list_tools=list_tools)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with served(server) as handler, serve(listener, listen), session(TERRET_TOOLS="") as (client, provider):
            answer = await client.request("initialize", protocolVersion=2)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            await client.open(mcpServers=[{"type": "http", "name": "paged", "url": url, "headers": []}])
            await client.prompt("Go.")
    assert (answer["protocolVersion"], answer["agentCapabilities"]["mcpCapabilities"]["http"]) == (1, True)
    assert [tool["function"]["name"] for tool in provider.requests[0].body["tools"]] == ["first", "second"]
    assert [one["method"] for one in heard] == ["initialize", "notifications/initialized", *["tools/list"] * 2]
    assert len({one.get("id") for one in heard}) == 4


async def test_thoughts_are_kept_apart_from_text(session):
    async with session() as (client, provider):
        deltas = {"reasoning_content": "Let me "}, {"reasoning_content": "see."}, {"content": "Yes."}
        provider.fail(*chat_stream(*deltas, finish="stop"))
        await client.prompt("Go.")
    assert (client.text("agent_thought_chunk"), client.text()) == ("Let me see.", "Yes.")


@pytest.mark.parametrize("arguments", ['{"command": "touch ran', '["touch ran"]', "", '{"command": "\\ud83d"}'])
async def test_malformed_arguments_go_back_to_the_model(session, arguments):
    async with session() as (client, provider):
        provider.fail(*chat_stream(chat_call(arguments), finish="tool_calls"))
        assert await client.prompt("Go.") == "end_turn"
    *_, call, result = provider.requests[-1].body["messages"]
    assert isinstance(json.loads(call["tool_calls"][0]["function"]["arguments"]), dict)
    assert result["content"].startswith(("Error:", "bash"))


@pytest.mark.parametrize(("command", "requests"), [("date +%N; false", 5), ("true", 12)])
async def test_a_stuck_model_is_warned_and_then_stopped(session, user, command, requests):
    async with session(user.script({"shell": command})) as (client, provider):
        with pytest.raises(RpcError, match="The model is stuck"):
            await client.prompt("Go.")
    assert len(provider.requests) == requests
    assert b"Try another way, or stop" in provider.requests[-1].data


async def test_tests_that_fail_between_edits_are_no_loop_but_requests_are_bounded(session, user, monkeypatch):
    monkeypatch.setattr(turn, "MAX_REQUESTS", 14)
    script = user.script({"when": {"last": "Exit code 1"}, "write": {"path": "a", "content": ""}}, {"shell": "false"})
    async with session(script) as (client, provider):
        assert await client.prompt("Go.") == "max_turn_requests"
    assert len(provider.requests) == 14


async def test_only_the_listed_tools_are_offered(session):
    async with session(TERRET_TOOLS="search,read_file") as (client, provider):
        await client.prompt("Go.")
    assert [tool["function"]["name"] for tool in provider.requests[0].body["tools"]] == ["read_file", "search"]


async def test_what_cannot_be_honoured_is_refused(session):
    async with session() as (client, provider):
        for server in ({"name": "x", "command": "true", "args": [], "env": []}, {"type": "new", "name": "x"}):
            with pytest.raises(RpcError, match=r"MCP|Invalid params"):
                await client.open(mcpServers=[server])
        with pytest.raises(RpcError, match=r"systemPrompt\.append"):
            await client.open(_meta={"systemPrompt": "Rules."})
        with pytest.raises(RpcError, match="absolute path"):
            await client.open(cwd=".")
        with pytest.raises(RpcError, match="no saved session"):
            await client.open(load=f"../.terret-agent/{client.session}")
        with pytest.raises(RpcError, match="empty"):
            await client.prompt(" ")
        image = {"type": "image", "data": "", "mimeType": "image/png"}
        with pytest.raises(RpcError, match="not image"):
            await client.request("session/prompt", sessionId=client.session, prompt=[image])
    assert provider.requests == []


@pytest.mark.parametrize(
    ("content", "expected"),
    [('{"version": 2}', "newer Terret"), ('{"vers', "not valid JSON"), ('{"version": 1}', "no valid conversation")],
)
async def test_a_history_that_cannot_be_read_is_reported_and_kept(session, user, content, expected):
    async with session() as (client, _):
        (path := user.home / ".terret-agent" / f"{client.session}.json").write_text(content)
        with pytest.raises(RpcError, match=expected):
            await client.open(load=client.session)
    assert path.read_text() == content


async def test_only_the_newest_sessions_are_kept(session, user):
    (folder := user.home / ".terret-agent").mkdir()
    for number in range(100):
        (path := folder / f"{number}.json").touch()
        os.utime(path, (number, number))
    async with session() as (client, _):
        assert {path.stem for path in folder.iterdir()} == {client.session, *map(str, range(1, 100))}


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("api", "status", "body"),
    [
        ("anthropic", 400, error("prompt is too long: 200001 tokens > 200000 maximum", type="invalid_request_error")),
        ("anthropic", 400, error("input length and `max_tokens` exceed context limit", type="invalid_request_error")),
        ("anthropic", 413, error("Request exceeds the maximum size", type="request_too_large")),
        ("openai", 400, error("Too many tokens.", code="context_length_exceeded")),
        ("google", 400, error("The input token count exceeds the maximum.", code=400, status="INVALID_ARGUMENT")),
        ("openai-chat", 400, error("This model's maximum context length is 4096 tokens.")),
        ("openai-chat", 400, error("request (9 tokens) exceeds the available context size (8 tokens)", code=400)),
        ("openai-chat", 500, error("Context size has been exceeded.", code=500, type="server_error")),
        ("openai-chat", 400, error("the input length exceeds the context length", type="api_error")),
        ("openai-chat", 400, {"error": "prompt too long; exceeded max context length by 4 tokens"}),
    ],
)
async def test_each_form_of_a_full_window_is_recognised(session, api, status, body):
    async with session(api=api) as (client, provider):
        provider.fail(status, body, times=None)
        with pytest.raises(RpcError, match="do not fit the model's context window"):
            await client.prompt("Go.")
    assert len(provider.requests) == 1


def window_of(size):
    class Small(Provider):
        def _reply(self, path, headers, data):
            if len(data) > size:
                self.fail(413, "Too large")
            return super()._reply(path, headers, data)

    return Small


def chain(user, steps, lines):
    """Each step follows from the last result, because shortening changes the count of results."""
    rules = [{"when": {"last": f"step-{steps}."}, "say": "Done."}]
    for number in range(steps):
        command = f"echo {number} >> count; seq {lines}; echo step-$(({number} + 1))."
        rules.append({"when": {"last": f"step-{number}."}, "shell": command})
    return user.script(*rules)


@every_api
@pytest.mark.parametrize(("steps", "lines", "summarised"), [(2, 50_000, False), (4, 700, False), (20, 80, True)])
async def test_work_goes_on_past_a_full_window(session, user, api, steps, lines, summarised):
    async with session(chain(user, steps, lines), api, kind=window_of(10_000)) as (client, provider):
        assert await client.prompt("The task: step-0.") == "end_turn"
    assert client.text() == "Done."
    assert (client.folder / "count").read_text().split() == [str(number) for number in range(steps)]
    assert max(len(request.data) for request in provider.requests) > 10_000
    assert all(b"House rules." in request.data and b"The task" in request.data for request in provider.requests)
    assert (b"Notes on them:]\\nScripted run" in provider.requests[-1].data) == summarised


async def test_a_prompt_that_never_fits_loses_nothing_and_does_not_block_the_session(session, user):
    answer = "An answer. " * 100
    async with session(user.script({"say": answer}), kind=window_of(10_000)) as (client, provider):
        for _ in range(2):
            with pytest.raises(RpcError, match="do not fit"):
                await client.prompt("Long. " * 5000)
            assert await client.prompt("Short.") == "end_turn"
        with pytest.raises(RpcError, match="do not fit"):
            await client.prompt("Long. " * 5000)
        await client.open(load=client.session)
    assert client.text().endswith(answer)
    assert len(provider.requests) < 25
