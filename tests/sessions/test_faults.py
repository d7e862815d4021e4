"""What a session carries from one sandbox to the next, and runtimes that misbehave."""

import pytest

from terret.controller.client import ask, stream
from tests.adapters.support import approve_unchecked, describe
from tests.sessions.support import apply, give_probe, reach, say
from tests.support.controller import RunningController
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.running import wait_for

pytestmark = pytest.mark.slow

NAME = "mate-chat"
DEAF = """
import json, pathlib, sys
for message in map(json.loads, sys.stdin):
    method, result = message.get("method"), {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
    if method == "session/prompt" and message["params"]["prompt"][-1]["text"].endswith("Hang"):
        pathlib.Path("half.txt").write_text("half\\n")
    elif "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def mate(runtime, model="openai-chat:small", **spec):
    return "Agent", "mate", {"runtimeRef": runtime, "model": model, "policyRef": "default", **spec}


def limit(tokens):
    return "Policy", "team", {"runtimes": [{"name": "builtin"}], "budget": {"maxTokens": tokens}}


def restart():
    ask("chat.stop", {"name": NAME})
    ask("chat.resume", {"name": NAME})


def test_a_budget_is_for_the_whole_conversation_and_a_cancel_fails_no_later_turn(user):
    repo = user.repo()
    with (
        Provider(user.script({"say": "Fine."})) as provider,
        RunningController(user, provider.env("openai-chat")),
    ):
        apply(user, repo, mate("builtin", policyRef="team"), limit(100_000))
        reach(NAME, "Ready")
        release = provider.hold()
        next(turn := stream("chat.turn", {"name": NAME, "text": "Wait"}, timeout=120))
        wait_for(lambda: provider.requests)
        ask("chat.cancel", {"name": NAME})
        assert [*turn][-1]["state"] == "cancelled"
        wait_for(lambda: ask("chat.state", {"name": NAME})["usage"]["state"] == "unavailable")
        release.set()
        assert say(NAME, "Hello")["failure"] is None
        for _ in range(4):
            say(NAME, "word " * 1000)
        usage = ask("chat.state", {"name": NAME})["usage"]

        apply(user, repo, limit(spent := usage["inputTokens"] + usage["outputTokens"]))
        restart()
        failure = say(NAME, "More")["failure"]
        assert failure["category"] == "budget" and f"{spent:,} tokens" in failure["message"]
        assert "/new" in failure["next"]
        assert user.terret("chat", NAME, stdin="/new\nHello\n").stdout == "Fine.\n"


def test_instructions_and_a_retelling_are_owed_until_the_runtime_has_had_them(user):
    repo = user.repo({"AGENTS.md": "OLD-RULE\n"})
    give_probe(user)
    with (
        Provider(user.script({"say": "Fine."})) as provider,
        RunningController(user, provider.env("openai-chat")),
    ):
        apply(user, repo, mate("probe"))
        reach(NAME, "Ready")
        assert say(NAME, "refuse walrus")["state"] == "failed"
        restart()
        say(NAME, "otter")
        restart()
        say(NAME, "kestrel")
        assert main_texts(provider)[-1].count("OLD-RULE") == 1

        (repo / "AGENTS.md").write_text("NEW-RULE\n")
        restart()
        say(NAME, "Go on")
        assert "NEW-RULE" in main_texts(provider)[-1]

        assert user.json("chat", NAME, "--runtime", "builtin")["session"]["runtime"] == "builtin"
        restart()
        say(NAME, "Recall")
        say(NAME, "Again")
        assert "otter" in (last := main_texts(provider)[-1]) and last.count("this conversation so far") == 1


def test_a_runtime_that_ignores_a_cancel_is_replaced_and_runs_cancel_stops_the_session(user):
    repo = user.repo()
    describe(user, "deaf", {"deaf.py": DEAF}, command=["python3", "{{files}}/deaf.py"])
    approve_unchecked(user, "deaf")
    apply(user, repo, mate("deaf", user.steps()))
    with RunningController(user):
        reach(NAME, "Ready")
        next(turn := stream("chat.turn", {"name": NAME, "text": "Hang"}, timeout=120))
        wait_for(lambda: list(user.terret_home.glob("runs/*/scratch/agent/files/half.txt")))
        ask("chat.cancel", {"name": NAME})
        assert [*turn][-1]["state"] == "cancelled"
        assert say(NAME, "Hello")["state"] == "succeeded"

        receipt = user.json("runs", "cancel", NAME)
        assert (receipt["changedFiles"], receipt["failure"]) == (["half.txt"], None)
        assert reach(NAME, "Draining")
        assert user.json("runs", "cancel", NAME, code=1)["error"]["code"] == "not-running"
        ask("chat.resume", {"name": NAME})
    # With no controller it waits for one, and can be stopped all the same.
    user.terret("runs", "cancel", NAME)
    assert user.json("resource", "get", "HarnessSession", NAME)["spec"]["desiredState"] == "stopped"
