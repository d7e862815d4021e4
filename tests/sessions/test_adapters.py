"""The session contract, and the life of a session, on adapters that start in a moment."""

import pytest

from terret.base.errors import TerretError
from terret.control.store import get_resource
from terret.controller.client import ask
from terret.runs.store import session_stretches
from tests.adapters.support import approve_unchecked, describe, statuses
from tests.sessions.support import apply, give_probe, reach, say, status
from tests.support.controller import RunningController
from tests.support.running import wait_for
from tests.support.user import PROJECT

NAME = "mate-chat"
RULES = ({"when": {"last": "Recall", "contains": "walrus"}, "say": "Recalled."}, {"say": "Hello."})


def agent(user, runtime, **spec):
    return "Agent", "mate", {"runtimeRef": runtime, "model": user.script(*RULES), "policyRef": "default", **spec}


@pytest.mark.slow
def test_the_reference_adapter_goes_idle_and_resumes_and_a_one_shot_is_refused(user):
    repo, fixture = user.repo(), "reference-session-adapter"
    user.terret("resource", "apply", "-f", PROJECT / "examples" / fixture / "runtime.yaml")
    approve_unchecked(user, fixture)
    describe(user, "once", {}, command=["true"], contractVersion="v1alpha1")
    approve_unchecked(user, "once")
    session = ("HarnessSession", NAME, {"agentRef": "mate", "runtimeRef": fixture, "idleTimeout": "1s"})
    batch = ("Agent", "batch", {"runtimeRef": "once", "model": user.script(*RULES), "policyRef": "default"})
    apply(user, repo, agent(user, fixture), session, batch)
    assert get_resource("HarnessSession", "batch-chat") is None

    with RunningController(user):
        assert "Turn 1. First: walrus" in user.terret("chat", "mate", stdin="walrus\n").stdout
        reach(NAME, "Draining")
        assert get_resource("HarnessSession", NAME).spec["desiredState"] == "stopped"
        with pytest.raises(TerretError, match="is stopped"):
            say(NAME, "Anybody?")
        turns = user.json("chat", "mate", stdin="otter\n/new\nkestrel\n")["turns"]
        assert [turn["result"].partition("). ")[2] for turn in turns] == [
            "Turn 2. First: walrus",
            "Turn 1. First: kestrel",
        ]

        refusal = user.json("chat", "batch", cwd=repo, code=1)["error"]
        assert refusal["code"] == "policy-denied" and "one-shot" in refusal["message"]


@pytest.mark.slow
def test_a_session_outlasts_crashes_failed_starts_and_a_policy_and_ends_with_its_resource(user):
    repo = user.repo()
    give_probe(user)
    apply(user, repo, ("Policy", "team", {"runtimes": [{"name": "probe"}]}), agent(user, "probe", policyRef="team"))
    with RunningController(user) as controller:
        reach(NAME, "Ready")
        assert say(NAME, "touch walrus.txt")["result"] == "Hello."
        assert "No: refuse it" in say(NAME, "refuse it")["failure"]["message"]
        assert say(NAME, "crash")["failure"]["category"] == "contract"
        assert say(NAME, "Recall")["result"] == "Recalled."
        controller.kill()
        wait_for(lambda: not controller.survivors())
        controller.start()
        ask("chat.resume", {"name": NAME})
        assert say(NAME, "Recall")["result"] == "Recalled."

        apply(user, repo, ("Policy", "team", {"runtimes": [{"name": "builtin"}]}))
        assert reach(NAME, "Failed")["failure"]["category"] == "policy-denied"

        give_probe(user, BROKEN="1")
        apply(user, repo, ("Policy", "team", {"runtimes": [{"name": "probe"}]}))
        wait_for(lambda: status(NAME).get("failure", {}).get("category") == "startup")
        assert "walrus" in user.json("runs", "show", NAME)["failure"]["message"]
        for file in ("resources.db", "controller/controller.log"):
            assert b"walrus" not in (user.terret_home / file).read_bytes()

        give_probe(user)
        assert ask("chat.resume", {"name": NAME})["warnings"] == []
        assert say(NAME, "Recall")["result"] == "Recalled."
        assert len(session_stretches(NAME)) == 1

        user.terret("resource", "delete", "HarnessSession", NAME)
        wait_for(lambda: not (user.terret_home / "sessions" / f"{NAME}.jsonl").exists())
    assert "+in /workspace" in user.terret("runs", "diff", NAME).stdout
    wait_for(lambda: not session_stretches(NAME)[0].conversation.exists())
    user.terret("runs", "discard", NAME)
    user.terret("gc")
    assert session_stretches(NAME) == []


@pytest.mark.parametrize(("env", "resume"), [({}, "passed"), ({"FORGETS": "1"}, "failed")])
@pytest.mark.slow
def test_conformance_finds_an_adapter_that_forgets(user, env, resume):
    give_probe(user, approve=False, **env)
    found = statuses(user.json("runtime", "add", "probe", "--yes", "--force"))
    assert [found[check] for check in ("turn", "metering", "cancel", "resume")] == [*["passed"] * 3, resume]
