"""`POST /agui`, through `terret serve`, `terret studio` and `terret.agui_app`."""

import json
import re
import signal
import sys

import psutil
import pytest

from tests.support.provider import Provider
from tests.support.running import alive, wait_for
from tests.support.studio import TOKEN, Server
from tests.support.user import PROJECT, write_files

slow = pytest.mark.slow

HARNESS = """language 0.3
skill house-style { source "skills/house-style" }
workflow solo { session coder }
harness team { workflow solo agent coder { use skill house-style } }
"""
ENDS = ("RUN_FINISHED", "RUN_ERROR")
# The rest of the example in the docs is the embedder's app.
EMBEDDER = """
import json, sys
from starlette.testclient import TestClient
reply = TestClient(app).post("/agent/agui", json=json.load(sys.stdin))
print(reply.text)
"""


def skill(body):
    return {"skills/house-style/SKILL.md": f"---\nname: house-style\ndescription: How we write.\n---\n{body}\n"}


@pytest.fixture
def repo(user):
    root = user.repo()
    write_files(root / "agents", {"team.harness": HARNESS} | skill("Name things after birds."))
    write_files(root / "other", skill("Name things after fish."))
    user.commit(root)
    return root


@pytest.fixture
def namer(user):
    return user.script(
        {"when": {"contains": "after birds"}, "say": "Wren."},
        {"when": {"contains": "after fish"}, "say": "Pike."},
        {"say": "No skill arrived."},
    )


def example(language):
    return re.search(f"```{language}\n(.*?)```", (PROJECT / "docs/serve.md").read_text(), re.DOTALL)[1]


def server(user, repo, model, *options, command="serve", env=None):
    words = ["serve"] if command == "serve" else ["studio", "--harness"]
    return Server(user, *words, "agents/team.harness", "--model", model, *options, cwd=repo, env=env)


def said(text, role="user", id="mine"):
    return {"id": id, "role": role, "content": text}


def body(*messages, thread="thread", **more):
    return {"threadId": thread, "runId": "run", "messages": list(messages), **more}


def whole(events):
    assert events[0]["type"] == "RUN_STARTED"
    assert [event for event in events if event["type"] in ENDS] == events[-1:]
    return events


def ask(served, *messages, **more):
    with served.stream("/agui", body=body(*messages, **more)) as events:
        return whole([event.data for event in events])


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def custom(events, name):
    return [event["value"] for event in events if event.get("name") == f"terret.{name}"]


def answer(events):
    text = "".join(event["delta"] for event in of_type(events, "TEXT_MESSAGE_CONTENT"))
    return said(text, "assistant", of_type(events, "TEXT_MESSAGE_START")[-1]["messageId"])


def assert_delivered(events, name):
    assert answer(events)["content"] == name
    receipt = events[-1]["result"]
    tokens = {name: receipt["usage"][name] for name in ("inputTokens", "outputTokens")}
    more = {"model": "scripted", "totalTokens": sum(tokens.values()), "cachedInputTokens": 0}
    assert events[-1]["usage"] == [tokens | more]
    (lock,) = receipt["resolved"]["sourceLocks"]
    assert lock["skill"] == "house-style"
    assert receipt["observed"]["skills"] == [{"name": "house-style", "digest": lock["digest"], "state": "inlined"}]


def embedded(user, repo, source):
    question = json.dumps(body(said("Name it"), parentRunId="outer"))
    printed = user.run(sys.executable, "-c", source + EMBEDDER, cwd=repo / "agents", stdin=question).stdout
    return whole([json.loads(line[5:]) for line in printed.splitlines() if line.startswith("data:")])


def test_an_embedder_without_a_source_root_gets_the_content_lock_error(user, repo, namer):
    events = embedded(user, repo, example("python").replace('source_root="."', f"model={namer!r}"))
    assert [event["type"] for event in events] == ["RUN_STARTED", "RUN_ERROR"]
    assert events[0]["parentRunId"] == "outer"
    assert events[-1]["code"] == "harness"
    assert "content lock" in events[-1]["message"]


@slow
def test_an_embedder_with_a_source_root_delivers_the_skill(user, repo, namer):
    user.terret("config", "set", "model", namer, cwd=repo)
    assert_delivered(embedded(user, repo, example("python")), "Wren.")


@pytest.mark.parametrize(
    ("command", "options", "name"),
    [
        ("serve", (), "Wren."),
        pytest.param("serve", ("--source-root", "other"), "Pike.", marks=slow),
        pytest.param("studio", (), "Wren.", marks=slow),
        pytest.param("studio", ("--source-root", "other"), "Pike.", marks=slow),
    ],
)
def test_a_skill_is_locked_and_delivered_from_the_source_root(user, repo, namer, command, options, name):
    with server(user, repo, namer, *options, command=command) as served:
        assert_delivered(ask(served, said("Name it")), name)


@slow
def test_each_failure_ends_in_one_error(user, repo, namer):
    picture = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}
    with server(user, repo, namer, "--source-root", ".") as served:
        events = ask(served, said("Name it"))
        assert events[-1]["code"] == custom(events, "receipt")[0]["failure"]["category"] == "harness"
        assert "content lock" in events[-1]["message"]
        assert ask(served)[-1]["code"] == "empty-prompt"
        assert ask(served, said("Hi"), said("Hello", "assistant"))[-1]["code"] == "empty-prompt"
        assert ask(served, said([{"type": "text", "text": "See"}, picture]))[-1]["code"] == "text-only"
        for bad in (b"", b"{", b"[]", b"\xff", b"[" * 100_000, body(said("\ud800")), body(said("Hi", "nobody"))):
            reply = served.request("POST", "/agui", bad)
            assert (reply.status, reply.json()["error"]["code"]) == (400, "invalid-request")
        assert "Traceback" not in served.output()


@slow
@pytest.mark.parametrize("command", ["serve", "studio"])
def test_the_real_client_completes_a_run_with_a_tool_call(user, repo, node_packages, command):
    shell = "echo made | tee made.txt"
    words = ["serve", "agents/team.harness"] if command == "serve" else ["studio"]
    with Server(user, *words, "--model", user.steps({"shell": shell}), cwd=repo) as served:
        source = example("js").replace("7421", str(served.port)) + "console.log(JSON.stringify(agent.messages));"
        done = user.run("node", "--input-type=module", "-e", source, cwd=node_packages, env={"TERRET_TOKEN": TOKEN})
    printed, messages = done.stdout.splitlines()
    assert (printed, done.stderr) == ("Done. [ 'made.txt' ]", "")
    _, calling, result, last = json.loads(messages)
    (call,) = calling["toolCalls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("shell", {"command": shell})
    assert result["toolCallId"] == call["id"]
    assert "made" in result["content"]
    assert last["content"] == "Done."
    assert not (repo / "made.txt").exists()


@slow
def test_a_thread_keeps_its_conversation_and_files_and_shares_neither(user, repo):
    script = user.script(
        {"when": {"last": "Note the colour"}, "write": {"path": "colour.txt", "content": "teal"}}, {"say": "Noted."}
    )
    first, second = said("Note the colour"), said("Which was it?")
    with Provider(script) as model, server(user, repo, "openai-chat:any", env=model.env("openai-chat")) as served:
        started = ask(served, first)
        served.restart()
        events = ask(served, first, answer(started), second)
        receipt, sent = events[-1]["result"], model.requests[-1].body["messages"]
        assert (receipt["continues"], receipt["changedFiles"]) == (custom(started, "run")[0]["id"], ["colour.txt"])
        assert [message["role"] for message in sent[-5:]] == ["user", "assistant", "tool", "assistant", "user"]
        assert sent[-1]["content"] == "Which was it?"
        assert custom(events, "warning") == []

        more = {"context": [{"description": "Page", "value": "/cart"}], "tools": [{"name": "a", "description": "b"}]}
        past = [said("Be terse.", "system"), first, answer(started), said("And?"), said("More.", "assistant")]
        events = ask(served, *past, second, thread="another", **more)
        receipt, sent = events[-1]["result"], next(r for r in model.requests if b"/cart" in r.data).body["messages"]
    assert receipt["continues"] is None
    assert "Be terse." in json.dumps(sent[:-1])
    assert "User: Note the colour\n\nAssistant: Noted.\n\nUser: And?\n\nAssistant: More." in sent[-1]["content"]
    tools, lost = (warning["text"] for warning in custom(events, "warning"))
    assert "tools were not offered" in tools
    assert "cannot be continued" in lost


@slow
@pytest.mark.parametrize("how", ["disconnect", "interrupt"])
def test_a_disconnect_or_a_signal_cancels_the_run_and_keeps_its_work(user, repo, how):
    def processes_once_busy():
        found = psutil.Process(served.process.pid).children(recursive=True)
        return found if any(process.name() == "sleep" for process in alive(found)) else None

    with server(user, repo, user.steps({"shell": "env > seen.txt; sleep 600"})) as served:
        with served.stream("/agui", body=body(said("Work"))) as stream:
            events = [next(stream).data, next(stream).data]
            processes = wait_for(processes_once_busy)
            assert not any(TOKEN in process.environ().values() for process in processes)
            if how == "interrupt":
                assert served.stop(signal.SIGINT) == 0
                events = whole(events + [event.data for event in stream])
                assert events[-1]["outcome"] == {"type": "cancelled"}
                assert len(of_type(events, "TOOL_CALL_RESULT")) == len(of_type(events, "STEP_FINISHED")) == 1
        run = custom(events, "run")[0]["id"]
        wait_for(lambda: not alive(processes))
        wait_for(lambda: user.json("runs", "show", run, cwd=repo, code=None)["phase"] == "Cancelled")
        assert "Traceback" not in served.output()
    seen = user.terret("runs", "diff", run, cwd=repo).stdout
    assert "PATH=" in seen
    assert TOKEN not in seen
