"""Agents and their chats, through the API of a real studio."""

import pytest

from terret.base.errors import TerretError
from terret.control.agents import change_agent, create_agent
from terret.control.chats import choose_session, offer_model, remember_choices
from terret.control.store import require_resource
from terret.runs.plan import make_plan
from terret.runs.sessions.binding import session_request
from tests.adapters.support import approve_unchecked, describe
from tests.support.controller import RunningController, apply, manifest
from tests.support.provider import Provider
from tests.support.requests import main_texts

EVENTS = "/api/v1/sessions/coder-chat/events"
TURNS = "/sessions/coder-chat/turns"
RULES = (
    {"when": {"last": "Hang"}, "shell": "sleep 600"},
    {"when": {"last": "Pause"}, "shell": "sleep 3"},
    {"when": {"last": "Note"}, "say": "Noted.\n<remember>Tabs, not spaces.</remember>"},
    {"say": "Fine."},
)


def give_one_shot(user, name, approve=True):
    describe(user, name, {"a.py": ""}, command=["python3", "{{files}}/a.py"], contractVersion="v1alpha1")
    if approve:
        approve_unchecked(user, name)


def until(events, name, **fields):
    return next(e for e in events if e.name == name and all(e.data[key] == value for key, value in fields.items()))


def test_an_agent_is_made_and_changed_under_the_checks_of_resource_apply(user, start_studio):
    give_one_shot(user, "once")
    studio = start_studio()
    made = studio.post("/agents", {"name": "coder", "spec": {"systemPrompt": "Be brief."}}, status=201)
    assert made["chat"] == {"capable": True, "reason": None, "session": None, "state": None}
    assert studio.post("/agents", {"name": "coder"}, status=409)["error"]["code"] == "name-taken"
    for body, field in (({"name": "No Good"}, "metadata.name"), ({"name": "x", "spec": {"model": 1}}, "spec.model")):
        assert studio.post("/agents", body, status=400)["error"]["message"].startswith(field)
    studio.patch("/agents/coder", {"spec": {"runtimeRef": ["once"]}}, status=400)
    studio.patch("/agents/nobody", {"spec": {}}, status=404)
    studio.post("/sessions/nobody/resume", status=404)

    def verdict():
        return next(one for one in studio.get("/agents/coder/runtimes") if one["name"] == "once")

    assert "has no policy" in verdict()["denied"]["message"]
    exception = {"runtime": "once", "reason": "It is offline."}
    apply(user, user.folder, manifest("Policy", "team", runtimes=[{"name": "once"}], unmetered=[exception]))
    changed = studio.patch("/agents/coder", {"spec": {"runtimeRef": "once", "policyRef": "team", "systemPrompt": None}})
    assert verdict()["denied"] is None
    assert "It is offline." in verdict()["accounting"]
    assert "one-shot" in changed["chat"]["reason"]
    assert studio.post("/agents/coder/chat", status=409)["error"]["code"] == "cannot-chat"
    assert [agent["spec"] for agent in studio.get("/agents")] == [{"runtimeRef": "once", "policyRef": "team"}]


def test_the_studios_model_is_used_only_while_nothing_else_names_one(user):
    def model():
        return make_plan(session_request(require_resource("HarnessSession", "coder-chat"))).model

    create_agent("coder", {}, repo := user.repo())
    choose_session("coder", repo)
    offer_model("coder-chat", "openai:first")
    assert model() == "openai:first"
    offer_model("coder-chat", None)
    with pytest.raises(TerretError, match="No model"):
        model()
    offer_model("coder-chat", "openai:second")
    change_agent("coder", {"model": "openai:own"}, repo)
    assert model() == "openai:own"
    change_agent("coder", {"model": None}, repo)
    assert model() == "openai:second"
    remember_choices(require_resource("HarnessSession", "coder-chat"), "openai:chosen", None)
    offer_model("coder-chat", "openai:third")
    assert model() == "openai:chosen"


@pytest.mark.slow
def test_a_turn_outlasts_its_stream_and_the_studio_and_is_sent_once(user, start_studio):
    with Provider(user.script(*RULES)) as provider, RunningController(user) as controller:
        studio = start_studio("--model", "openai-chat:small", env=provider.env("openai-chat"))
        studio.post("/agents", {"name": "coder", "spec": {"memory": {}}})
        assert studio.post("/agents/coder/chat")["state"] == "Starting"
        with studio.stream(EVENTS) as events:
            until(events, "session", state="Connected")
            studio.post(TURNS, {"id": "turn-one", "text": "Pause, please"}, status=202)
            last = until(events, "turn", state="running").id
        studio.restart()
        studio.post(TURNS, {"id": "turn-one", "text": "Pause, please"})
        with studio.stream(EVENTS, last_event_id=last) as events:
            ended = until(events, "turn", state="succeeded").data
            assert [part.get("status") or part["text"] for part in ended["parts"]] == ["completed", "Fine."]
            studio.post(TURNS, {"id": "turn-two", "text": "Hang"})
            until(events, "part", turn="turn-two")
            studio.post(f"{TURNS}/turn-two/cancel")
            until(events, "turn", id="turn-two", state="cancelled")
            studio.post(TURNS, {"id": "turn-three", "text": "Note this"})
            until(events, "turn", id="turn-three", state="succeeded")

            controller.stop()  # the studio takes over, and the stream goes on
            assert until(events, "synced").data["open"] == []
        recalled = studio.post(TURNS, {"id": "turn-one", "text": "Pause, please"})
        assert (recalled["result"], recalled["parts"]) == ("Fine.", ended["parts"])
        assert main_texts(provider)[-1].count("Pause, please") == 1

    assert studio.post("/sessions/coder-chat/stop")["state"] == "Stopped"
    assert studio.post(TURNS, {"id": "turn-four", "text": "Hello"}, status=409)["error"]["code"] == "not-running"
    studio.post(TURNS, {"id": "../x", "text": "Hello"}, status=400)
    assert studio.request("GET", EVENTS, headers={"Last-Event-ID": "7"}).status == 400
    assert [note["text"] for note in studio.get("/agents/coder/memory")["notes"]] == ["Tabs, not spaces."]
    assert studio.delete("/agents/coder/memory")["notes"] == []
    assert not any(b"Pause" in file.read_bytes() for file in user.terret_home.glob("resources.db*"))
    assert user.json("runs", "list", "--all") == []
