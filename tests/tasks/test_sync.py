import json

import pytest

from terret.tasks.shared_file import SHARED_FILE
from tests.support.user import write_files


def clone(user, repo):
    user.git(repo, "clone", "-q", repo, user.home / "clone")
    return user.home / "clone"


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_both_sides_of_a_git_conflict_survive(user, repo, task, style):
    lines = [
        {"id": "closing", "title": "Closing"},
        {"id": "first", "title": "First"},
        {"id": "reopening", "title": "Reopening", "status": "closed"},
        {"id": "second", "title": "Second", "blockers": ["first"]},
    ]
    write_files(repo, {SHARED_FILE: "\n".join(map(json.dumps, lines))})
    task("sync")
    user.commit(repo)
    other = clone(user, repo)

    ours = task("add", "Ours")["id"]
    task("done", "closing")
    task("update", "second", "--title", "Renamed")
    theirs = task("add", "Theirs", cwd=other)["id"]
    task("update", "reopening", "--status", "open", cwd=other)
    task("update", "second", "--no-after", "first", cwd=other)
    for root in (repo, other):
        task("sync", cwd=root)
        user.commit(root)
    user.run("git", "-c", f"merge.conflictStyle={style}", "pull", "--no-rebase", other, cwd=repo, code=1)
    conflicted = (repo / SHARED_FILE).read_text()
    assert "<<<<<<<" in conflicted and ("|||||||" in conflicted) == (style == "diff3")

    assert task("sync")["written"]
    merged = (repo / SHARED_FILE).read_text()
    ids = [json.loads(line)["id"] for line in merged.splitlines()]
    assert ids == sorted(["closing", "first", "reopening", "second", ours, theirs])
    assert not task("sync")["written"]
    user.commit(repo)
    user.git(other, "pull", "-q", "--ff-only")
    for root in (repo, other):
        titles = {found["title"] for found in task("ready", cwd=root)}
        assert titles == {"First", "Reopening", "Renamed", "Ours", "Theirs"}


def test_an_empty_store_never_overwrites_a_full_file(user, repo, task):
    assert not task("sync")["written"] and not (repo / "_agents").exists()
    added = task("add", "Shared")["id"]
    task("claim", "--as", "ann")
    task("sync")
    user.commit(repo)
    other = clone(user, repo)
    assert task("sync", cwd=other) == {"file": SHARED_FILE, "written": False, "added": 1, "changed": 0, "warnings": []}
    assert [found["id"] for found in task("ready", cwd=other)] == [added]
    assert user.git(other, "status", "--porcelain") == ""


def test_a_bad_file_is_reported_left_alone_and_stops_no_work(user, repo, task):
    task("add", "Local")
    text = '{"id":"a","title":"Good"}\n{"id":"b","title":'
    write_files(repo, {SHARED_FILE: text})
    assert "tasks.jsonl, line 2" in task("sync", code=2)["error"]["message"]
    done = user.terret("task", "ready", cwd=repo)
    assert "Local" in done.stdout and "Good" not in done.stdout and "line 2" in done.stderr
    assert (repo / SHARED_FILE).read_text() == text


def test_sync_does_not_write_through_a_link(user, repo, task):
    task("add", "Task")
    (user.home / "elsewhere").mkdir()
    (repo / "_agents").symlink_to(user.home / "elsewhere")
    assert task("sync", code=2)["error"]["code"] == "linked-file"
    assert not any((user.home / "elsewhere").iterdir())


def test_a_damaged_store_is_reported_and_comes_back_from_the_file(repo, task):
    task("add", "Kept")
    task("sync")
    (store := repo / ".terret/tasks/tasks.db").write_text("not a database" * 100)
    assert task("ready", code=2)["error"]["code"] == "damaged-store"
    store.unlink()
    assert task("ready")[0]["title"] == "Kept"
