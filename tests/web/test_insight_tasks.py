import pytest

from tests.web.insight_data import PLAN, many_tasks, write_tasks


def ids(page):
    return [task["id"] for task in page["tasks"]]


def test_the_graph_agrees_with_the_command_line(user, start_studio):
    repo = user.repo()
    studio = start_studio(cwd=repo)
    assert studio.get("/tasks")["total"] == 0
    write_tasks(repo, [*PLAN, {"id": "taken", "title": "Taken"}])
    user.terret("task", "claim", "taken", "--as", "ann", cwd=repo)

    page, drawn = studio.get("/tasks"), user.json("task", "graph", cwd=repo)
    assert ids(page)[:4] == ["schema", "api", "docs", "seed"]
    assert sorted(ids(page)) == sorted(ids(drawn))
    assert sorted(map(str, page["edges"])) == sorted(map(str, drawn["edges"]))
    once = dict.fromkeys(["blocked", "deferred", "pinned", "closed"], 1)
    assert page["counts"] == {"ready": 2, "claimed": 2, "waiting": 4} | once
    for state, count in page["counts"].items():
        assert [task["state"] for task in studio.get(f"/tasks?state={state}")["tasks"]] == [state] * count

    assert ids(studio.get("/tasks?q=api+WRITE")) == ["api"]
    assert ids(studio.get("/tasks?q=GR%C3%96SSE")) == ["seed"]
    assert ids(studio.get("/tasks?around=api&state=all")) == ["api", "schema", "docs", "old"]
    assert studio.get("/tasks?limit=1")["tasks"][0]["linksElsewhere"] == 3

    task = studio.get("/tasks/schema")
    assert user.json("task", "show", "schema", cwd=repo).items() <= task.items()
    assert task["conditionApproved"] is False and not (repo / "ran").exists()
    assert sorted(ids(task["related"]["dependents"])) == ["api", "docs", "seed"]
    assert studio.get("/tasks/api")["obstacles"] == ["it waits for schema"]
    assert studio.get("/tasks/ui%2Fmenu")["ready"]

    assert studio.get("/tasks/nope", status=404)["error"]["code"] == "unknown-task"
    for bad in ("?state=done", "?limit=0", "?limit=201", "?offset=-1", "?around=nope", "?around=%00", "/%00", "/"):
        assert studio.get(f"/tasks{bad}", status=400)["error"]["next"]
    (repo / "_agents/tasks.jsonl").write_text("{\n")
    assert "was not taken in" in studio.get("/tasks")["warnings"][0]


@pytest.mark.slow
def test_ten_thousand_tasks_come_in_linked_pages(user, start_studio):
    write_tasks(repo := user.repo(), many_tasks(10_000))
    studio = start_studio(cwd=repo)
    first, last = studio.get("/tasks"), studio.get("/tasks?offset=9990")
    assert (first["total"], len(first["tasks"]), len(first["edges"])) == (10_000, 50, 49)
    assert first["tasks"][0]["state"] == "ready"
    assert len(last["tasks"]) == 10 and not set(ids(last)) & set(ids(first))
    assert ids(studio.get("/tasks?around=t09999")) == [f"t{9999 >> up:05}" for up in range(14)]
