import json

import pytest

from terret.base.git import find_repository
from terret.tasks import conditions
from terret.tasks.shared_file import SHARED_FILE
from tests.support.user import write_files
from tests.tasks.support import refused


def test_done_closes_only_once_the_typed_condition_passes(repo, task):
    added = task("add", "Task", "--done-when", "cat; seq 5000; test -f proof")["id"]
    error = task("done", added, code=1, stdin="not for the condition")["error"]
    assert error["code"] == "condition-failed"
    assert error["message"].endswith("| 5000") and len(error["message"]) < 600
    write_files(repo, {"proof": "", "sub/file": ""})
    assert task("done", added, cwd=repo / "sub")["status"] == "closed"


@pytest.mark.parametrize("way", ["import", "sync", "pull"])
def test_a_condition_from_a_file_is_shown_and_waits_for_approval(user, repo, task, way):
    line = json.dumps({"terret": 1, "id": "a", "title": "Task", "doneWhen": "touch ran #\r\x1b[2Ktrue"})
    write_files(repo, {"export.jsonl" if way == "import" else SHARED_FILE: line})
    task(*{"import": ["import", "export.jsonl"], "sync": ["sync"], "pull": ["update", "a", "--title", "Mine"]}[way])
    asked = user.terret("task", "done", "a", cwd=repo, code=2)
    assert r"touch ran #\r\x1b[2Ktrue" in asked.stderr and "--yes" in asked.stderr
    assert not (repo / "ran").exists()
    assert task("done", "a", "--yes")["status"] == "closed"
    assert (repo / "ran").exists()


def test_an_approval_covers_one_command_in_one_repository(user, repo, task):
    added = task("add", "Task", "--done-when", "touch ran")["id"]
    task("sync")
    text = (repo / SHARED_FILE).read_text()
    other = user.repo({SHARED_FILE: text}, name="other")
    write_files(repo, {SHARED_FILE: text.replace("touch ran", "touch ran too")})
    for root in (repo, other):
        assert task("done", added, cwd=root, code=2)["error"]["code"] == "confirmation-needed"
        assert not (root / "ran").exists()


def test_adding_works_where_the_home_cannot_be_written(repo, task):
    env = {"TERRET_HOME": str(repo / "README.md" / "home")}
    added = task("add", "Task", "--done-when", "true", env=env)["id"]
    assert task("done", added, env=env, code=2)["error"]["code"] == "confirmation-needed"
    assert task("done", added, "--yes", env=env)["status"] == "closed"


def test_a_caller_that_cannot_ask_never_approves(graph, repo):
    added = graph.add("Task", done_when="touch ran").id
    for ask in (None, lambda command: False):
        with refused("condition-unapproved"):
            conditions.finish(graph, find_repository(repo), added, ask=ask)
    assert not (repo / "ran").exists()


def test_pruning_withdraws_the_approval(user, task):
    task("drop", added := task("add", "Task", "--done-when", "false")["id"])
    assert "false" in (user.terret_home / "approvals.json").read_text()
    assert task("prune", "--older-than", "0", "--yes") == {"pruned": [added]}
    assert json.loads((user.terret_home / "approvals.json").read_text())[conditions.APPROVAL] == {}
