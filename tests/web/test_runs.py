"""Starting, previewing, following and cancelling runs through a real studio."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.controller import apply, manifest
from tests.support.running import BusyRun, wait_for

pytestmark = pytest.mark.slow

SKILL = "---\nname: tidy\ndescription: Keeps things tidy.\n---\nKeep diffs small.\n"
HARNESS = """language 0.3
skill tidy { source "tidy" }
workflow w { session dev }
harness h { workflow w agent dev { use skill tidy } }
runtime r { adapter "builtin" }
deployment d { harness h runtime r }"""


def events_of(studio, run_id, after=None, until="end"):
    seen = []
    with studio.stream(f"/api/v1/runs/{run_id}/events", last_event_id=after) as events:
        for event in events:
            if event.name != "end":
                seen.append(event)
            if event.name == until:
                return seen
    raise AssertionError(f"The stream ended without {until}: {seen}")


def test_one_submission_is_one_run_with_the_studios_flags(user, start_studio):
    repo = user.repo({"x.harness": HARNESS, "elsewhere/tidy/SKILL.md": SKILL})
    model = user.steps({"write": {"path": "new.txt", "content": "new\n"}})
    studio = start_studio("--model", model, "--harness", "x.harness", "--source-root", "elsewhere", cwd=repo)
    body = {"prompt": "Write it", "verify": "test -f new.txt", "maxTokens": 900_000, "requestId": "once"}

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: studio.request("POST", "/api/v1/runs", body), range(4)))
    assert sorted(reply.status for reply in replies) == [200, 200, 200, 202]
    (run_id,) = {reply.json()["id"] for reply in replies}
    assert [run["id"] for run in studio.get("/runs")["runs"]] == [run_id]

    events = events_of(studio, run_id)
    assert [int(event.id) for event in events] == list(range(1, len(events) + 1))
    assert {"step", "tool", "text", "usage"} <= {event.name for event in events}
    assert (events[-1].name, events[-1].data["phase"]) == ("finished", "Succeeded")
    receipt = user.json("runs", "show", run_id, cwd=repo)
    assert (receipt["changedFiles"], receipt["verification"]["passed"]) == (["new.txt"], True)
    assert receipt["resolved"]["model"] == model
    assert [(skill["name"], skill["state"]) for skill in receipt["observed"]["skills"]] == [("tidy", "inlined")]

    studio.restart()
    assert studio.post("/runs", body, status=200)["id"] == run_id
    assert events_of(studio, run_id, after=events[2].id) == events[3:]
    assert events_of(studio, run_id, after=events[-1].id) == []
    assert studio.post(f"/runs/{run_id}/cancel", status=409)["error"]["code"] == "not-running"
    assert studio.post("/runs/preview", {"continue": run_id})["limits"]["maxTokens"] == 900_000


def test_the_preview_is_the_decision_and_bad_input_starts_nothing(user, start_studio):
    repo, model = user.repo(), user.steps()
    policy = manifest("Policy", "strict", models=["anthropic:*"])
    own = user.steps({"say": "Mine."})
    apply(user, repo, policy, manifest("Agent", "careful", policyRef="strict"), manifest("Agent", "picky", model=own))
    studio = start_studio("--model", model, cwd=repo)
    assert studio.get("/run-choices")["agents"] == ["careful", "picky"]
    assert studio.post("/runs/preview", {"agent": "picky"})["resolved"]["model"] == own

    for body in [
        {},
        {"prompt": "a\0b"},
        {"prompt": "x", "timeout": 0},
        {"prompt": "x", "maxTokens": 1.5},
        {"prompt": "x", "sandboxed": False},
        {"prompt": "x", "agent": "nobody"},
        {"prompt": "x", "continue": "ffff"},
        {"prompt": "x", "task": "none"},
        {"prompt": "x", "model": "gpt"},
        {"prompt": "x", "model": f"script:{repo}"},
        {"prompt": "x", "model": "script:" + "x" * 900},
        json.dumps({"prompt": "\ud800"}).encode(),
    ]:
        reply = studio.request("POST", "/api/v1/runs", body)
        assert reply.status in (400, 409) and reply.json()["error"]["next"], (body, reply.text)
    for query in ["phase=Done", "cursor=x", "limit=0"]:
        assert studio.get(f"/runs?{query}", status=400)["error"]["next"]
    assert studio.get("/runs?q=%00%ff&agent=%ed%a0%80") == studio.get("/runs") == {"runs": [], "nextCursor": None}
    assert studio.get("/runs/ffff/events", status=404) == studio.post("/runs/ffff/cancel", status=404)

    allowed = studio.post("/runs/preview")
    runtimes = {runtime["name"]: runtime for runtime in allowed.pop("runtimes")}
    assert allowed == user.json("run", "--dry-run", "--model", model, cwd=repo)
    assert runtimes["builtin"]["eligible"] and not runtimes["codex"]["ready"] and not runtimes["codex"]["eligible"]
    assert "terret runtime add codex" in runtimes["codex"]["failure"]["next"]

    denied = studio.post("/runs/preview", {"agent": "careful"})
    run_id = studio.post("/runs", {"prompt": "x", "agent": "careful"}, status=202)["id"]
    (ending,) = events_of(studio, run_id)
    assert ending.data["failure"] == denied["failure"] == denied["runtimes"][0]["failure"]
    assert denied["failure"]["category"] == "policy-denied"
    assert studio.request("GET", f"/api/v1/runs/{run_id}/events", headers={"Last-Event-ID": "-1"}).status == 400


@pytest.mark.parametrize(("ending", "phase"), [("stop", "Cancelled"), ("kill", "Failed")])
def test_a_studio_that_ends_leaves_no_run_running(user, start_studio, ending, phase):
    studio = start_studio("--model", user.steps({"shell": "echo half > partial.txt"}, {"shell": "sleep 600"}))
    run_id = studio.post("/runs", {"prompt": "Work for long"})["id"]
    before = []
    while not (before and "sleep 600" in before[-1].data["title"]):
        before += events_of(studio, run_id, after=before[-1].id if before else None, until="tool")

    getattr(studio, ending)()
    wait_for(lambda: not studio.survivors())
    studio.start()

    (listed,) = studio.get("/runs")["runs"]
    assert (listed["phase"], listed["patchState"]) == (phase, "pending")
    assert before + events_of(studio, run_id, after=before[-1].id) == events_of(studio, run_id)


def test_a_run_of_the_command_line_is_followed_and_cancelled(user, start_studio):
    repo = user.repo()
    studio = start_studio(cwd=repo)
    with BusyRun(user, repo) as busy:
        (listed,) = studio.get("/runs?phase=Running")["runs"]
        with studio.stream(f"/api/v1/runs/{listed['id']}/events") as events:
            assert "sleep 602" in next(event for event in events if event.name == "tool").data["title"]
            receipt = studio.post(f"/runs/{listed['id']}/cancel")
            assert next(event for event in events if event.name == "finished").data["phase"] == "Cancelled"
        assert receipt == busy.receipt()
        assert receipt["changedFiles"] == ["partial.txt"]
