import asyncio
import json
import re

import psutil
import pytest

from tests.builtin.client import COMMAND, MODELS, TOKEN, as_process, gateway, until
from tests.support.provider import Provider

pytestmark = pytest.mark.slow

RULES = '# Rules\r\n\n  Keep {braces}, "quotes", <system>, <|im_end|> and é.  \n'
PROJECT = {"add.sh": "echo $(($1 - $2))\n", "check.sh": '[ "$(sh add.sh 2 3)" = 5 ]\n'}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def written_pid(path):
    await until(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())


@pytest.mark.parametrize("api", MODELS)
async def test_a_failing_check_is_fixed(user, api):
    repo = user.repo(PROJECT)
    edit = {"path": "add.sh", "old_string": "-", "new_string": "+"}
    script = user.steps(
        {"shell": "sh check.sh"},
        {"call": {"tool": "edit_file", "arguments": edit}},
        {"shell": "sh check.sh && env"},
    )
    with Provider(script) as provider:
        async with gateway(provider, api, repo) as env:
            # A proxy that is set for the project's commands must not get the model requests.
            env |= {"HTTP_PROXY": f"{provider.url}/proxy"}
            async with as_process(user.env | env, repo) as client:
                await client.open(RULES)
                assert await client.prompt("Fix it.") == "end_turn"

    assert client.process.returncode == 0
    assert client.text() == "Done."
    started, ended = client.seen("tool_call"), client.seen("tool_call_update")
    assert [(call["kind"], call["title"]) for call in started[:2]] == [
        ("execute", "sh check.sh"),
        ("edit", "Edit add.sh"),
    ]
    assert started[1]["rawInput"] == edit
    assert [call["toolCallId"] for call in ended] == [call["toolCallId"] for call in started]
    assert [call["status"] for call in ended] == ["failed", "completed", "completed"]
    environment = ended[2]["content"][0]["content"]["text"]
    assert "HTTP_PROXY=" in environment
    assert not re.search(f"{TOKEN}|TERRET_GATEWAY|TERRET_MODEL|PYDANTIC", environment)
    assert len(provider.requests) == 4
    for request in provider.requests:
        assert json.dumps(RULES)[1:-1] in json.dumps(request.body)
        assert api != "anthropic" or "cache_control" in request.body["messages"][-1]["content"][-1]
        assert api != "anthropic" or "cache_control" in request.body["system"][-1]
        assert api != "openai" or request.body["store"] is False


async def test_a_session_killed_in_a_tool_call_goes_on_with_another_api(user):
    repo = user.repo()
    script = user.steps({"shell": "echo first"}, {"shell": "echo $$ >> pid; while [ -e pid ]; do sleep 0.1; done"})
    with Provider(script) as provider:
        async with gateway(provider, "google", repo) as env, as_process(user.env | env, repo) as first:
            await first.open("Old rules.")
            turn = asyncio.create_task(first.prompt("The task."))
            await written_pid(repo / "pid")
            first.process.kill()
            (repo / "pid").unlink()
            with pytest.raises(EOFError):
                await turn
        async with gateway(provider, "openai-chat", repo) as env, as_process(user.env | env, repo) as second:
            await second.open("New rules.", load=first.session)
            assert second.text("user_message_chunk") == "The task."
            assert [call["status"] for call in second.seen("tool_call_update")] == ["completed", "failed"]
            assert await second.prompt("Go on.") == "end_turn"

    assert not (repo / "pid").exists()
    system, *messages = provider.requests[-1].body["messages"]
    assert "New rules." in system["content"]
    assert "Old rules." not in system["content"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant", "tool", "user"]
    assert "interrupted" in messages[4]["content"]


@pytest.mark.parametrize("stop", [lambda process: process.stdin.close(), lambda process: process.terminate()])
async def test_stopping_the_runtime_ends_its_commands(user, stop):
    repo = user.repo()
    script = user.steps({"shell": "sleep 99 & echo $! > background"}, {"shell": "echo $$ > running; sleep 99"})
    with Provider(script) as provider:
        async with gateway(provider, "google", repo) as env, as_process(user.env | env, repo) as client:
            await client.open()
            turn = asyncio.create_task(client.prompt("Wait."))
            pids = [await written_pid(repo / name) for name in ("background", "running")]
            stop(client.process)
            assert await asyncio.wait_for(client.process.wait(), 20) == 0
            await asyncio.gather(turn, return_exceptions=True)
    await until(lambda: all(map(is_gone, pids)))


def test_warming_imports_one_sdk_and_prints_nothing(user):
    done = user.run(COMMAND[0], "-X", "importtime", *COMMAND[1:], "--warm", "google")
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert {"acp", "google.genai", "httpcore2"} <= modules
    assert not {"openai", "anthropic"} & modules
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"TERRET_GATEWAY_TOKEN": ""}, "Not set: TERRET_GATEWAY_TOKEN"),
        ({"TERRET_MODEL_API": "other"}, "Unknown model API 'other'"),
        ({"TERRET_TOOLS": "shell,web"}, "Unknown tool 'web'"),
    ],
)
def test_bad_settings_are_explained(user, change, expected):
    env = dict.fromkeys(
        ["TERRET_GATEWAY_URL", "TERRET_GATEWAY_TOKEN", "TERRET_MODEL_NAME", "TERRET_MODEL_API"], "google"
    )
    assert expected in user.run(*COMMAND, env=env | change, code=2).stderr
