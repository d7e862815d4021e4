"""A session keeps its conversation and its files through a stop, a restart and a kill."""

import pytest

from terret.controller.client import ask
from terret.runs.store import session_stretches
from tests.sessions.support import apply, reach, say, status
from tests.support.controller import RunningController
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.running import wait_for
from tests.support.runtimes import give_runtime

NAME = "mate-chat"
MODELS = {"builtin": "openai-chat:small", "claude": "anthropic:claude-sonnet-4-5", "codex": "openai:gpt-5.5"}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_session_recalls_every_turn_after_a_stop_a_restart_and_a_kill(user, name):
    give_runtime(user, name)
    repo, model = user.repo(), MODELS[name]
    script = user.script(
        {"when": {"step": 0}, "shell": "echo kept > note.txt"},
        {"when": {"last": "Read the note"}, "shell": "tr a-z A-Z < note.txt"},
        {"when": {"last": "kestrel"}, "say": "A bird."},
        {"say": "Noted."},
    )
    with (
        Provider(script, workspace=str(repo)) as provider,
        RunningController(user, provider.env(model.partition(":")[0])) as controller,
    ):
        agent = {"runtimeRef": name, "model": model, "policyRef": "default"}
        apply(user, repo, ("Agent", "mate", agent))
        reach(NAME, "Ready")
        assert say(NAME, "The word is walrus.")["result"] == "Noted."
        assert "You are in a chat" in main_texts(provider)[0] and "Nobody can answer" not in main_texts(provider)[0]

        assert ask("chat.stop", {"name": NAME})["state"] == "Stopped"
        assert status(NAME)["phase"] == "Draining"
        assert ask("chat.resume", {"name": NAME})["state"] == "Connected"
        assert say(NAME, "Then comes otter.")["state"] == "succeeded"
        assert "walrus" in main_texts(provider)[-1]

        assert controller.stop() == 0
        assert status(NAME)["phase"] == "Pending"
        controller.start()
        reach(NAME, "Ready")
        assert say(NAME, "Then comes kestrel.")["result"] == "A bird."
        assert "walrus" in main_texts(provider)[-1]

        wait_for(lambda: status(NAME)["requestCount"] == 3 and not status(NAME)["activeRequests"])
        controller.kill()
        wait_for(lambda: not controller.survivors())
        controller.start()
        ask("chat.resume", {"name": NAME})
        assert say(NAME, "Read the note.")["state"] == "succeeded"
        last = main_texts(provider)[-1]
        assert all(words in last for words in ("walrus", "otter", "kestrel", "A bird.", "KEPT"))
        assert "this conversation so far" not in last, "the runtime itself must have the conversation"

        usage = ask("chat.stop", {"name": NAME})["usage"]
        assert (usage["inputTokens"], usage["outputTokens"]) == (provider.input_tokens, provider.output_tokens)

    assert status(NAME)["requestCount"] == 4
    assert len(session_stretches(NAME)) == 1
    assert user.json("runs", "list", "--all") == []
    assert user.json("runs", "diff", NAME)["changedFiles"] == ["note.txt"]
    for file in ("resources.db", "controller/controller.log"):
        assert b"walrus" not in (user.terret_home / file).read_bytes()
