import sys

from tests.support.user import TERRET


def test_a_days_work_in_text(user, repo):
    def typed(*args, **options):
        return user.terret("task", *args, cwd=repo, **options).stdout

    first = typed("add", "Write the \x1b[31mparser").strip()
    second = typed("add", 'Say "hi" <b>', "--after", first).strip()
    assert typed("ready") == f"{first}  P2  Write the parser\n"
    assert f"it waits for {first}" in typed("show", second)
    assert "Claimed by   ann until" in typed("claim", "--as", "ann")
    assert typed("claim", "--as", "bob", code=1) == ""
    assert typed("graph") == f'{first} [claimed] Write the parser\n└─ {second} [waiting] Say "hi" <b>\n'
    mermaid = typed("graph", "--format", "mermaid")
    assert "n1 --> n2" in mermaid and 'n2["Say #34;hi#34; #60;b#62;<br>' in mermaid
    assert typed("done", first).startswith(f"Closed {first}. Ready now:\n{second}")
    assert first not in typed("list") and first in typed("list", "--all")
    assert len(typed("export").splitlines()) == 2


def test_ready_gives_twenty_unless_told(task):
    task("import", "-", stdin="".join(f'{{"id":"b-{n}","title":"T"}}\n' for n in range(25)))
    assert [len(task("ready", *options)) for options in ((), ("--limit", "3"), ("--limit", "0"))] == [20, 3, 25]


def test_worktrees_share_the_graph_and_paths_start_at_the_top(user, repo, task):
    user.git(repo, "worktree", "add", "-q", linked := user.home / "linked")
    (linked / "src").mkdir()
    added = task("add", "Task", "--file", "a.py", cwd=linked / "src")
    assert added["files"] == ["src/a.py"]
    assert task("claim", "--as", "ann")["id"] == added["id"]
    assert task("claim", "--as", "bob", cwd=linked, code=1)["error"]["code"] == "nothing-ready"
    assert task("renew", added["id"], "--as", "ann", "--minutes", "5", cwd=linked)["claimedBy"] == "ann"
    assert task("release", added["id"], cwd=linked)["ready"]


def test_bad_input_is_an_error_with_a_next_step(user, repo, task):
    assert task("show", "t-none", code=2)["error"]["code"] == "unknown-task"
    assert task("import", "none.jsonl", code=2)["error"]["code"] == "missing-file"
    assert task("ready", cwd=user.home, code=2)["error"]["code"] == "not-a-repository"
    (store := repo / ".terret/tasks/tasks.db").unlink()
    store.symlink_to(user.home / "elsewhere")
    assert task("add", "Task", code=2)["error"]["code"] == "bad-state-folder"
    assert not (user.home / "elsewhere").exists()


def test_frequent_commands_import_nothing_heavy(user, repo):
    for args in (["add", "Task"], ["ready"], ["claim", "--as", "ann"]):
        trace = user.run(sys.executable, "-X", "importtime", TERRET, "task", *args, cwd=repo).stderr
        modules = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
        assert "terret.tasks.graph" in modules
        assert not modules & {"asyncio", "pydantic", "rich", "yaml", "hashlib", "shutil", "platformdirs", "tempfile"}
