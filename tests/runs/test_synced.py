"""Claude Code in a run, in a repository that `terret sync` has also served."""

import pytest

from tests.hub.sync.project import HUB, sync
from tests.runs.test_hub import run
from tests.support.runtimes import give_runtime
from tests.support.user import write_files

pytestmark = pytest.mark.slow

CLAUDE = ("--runtime", "claude")


@pytest.fixture(autouse=True)
def claude(user):
    give_runtime(user, "claude")


def test_a_run_gets_each_rule_once_and_its_own_tools_in_place_of_syncs(user):
    repo = user.repo(HUB)
    sync(user, repo)
    user.commit(repo)

    command = "test -e ../.mcp.json || echo NO-SERVER-$((6*7)); git status -s | sed s/^/CHANGED-$((6*7))/"
    receipt, (first, last) = run(user, repo / "web", "Follow each RULE, and run a terret job", *CLAUDE, command=command)

    marks = ("RULE-base", "RULE-root", "RULE-web", "Run a slow or noisy shell command")
    assert [first.count(mark) for mark in marks] == [1, 1, 1, 1]
    assert "terret job run" not in first and "NO-SERVER-42" in last and "CHANGED-42" not in last
    assert (receipt["warnings"], receipt["changedFiles"]) == ([], [])


def test_a_file_that_holds_anything_of_a_persons_is_treated_as_theirs(user):
    mine = {".mcp.json": '{"mcpServers": {"mine": {"command": "true"}}}', ".claude/rules/terret.md": "RULE-mine\n"}
    repo = user.repo(HUB | mine)
    sync(user, repo)

    receipt, (first,) = run(user, repo, "Go", *CLAUDE)
    assert [warning.split(",")[0] for warning in receipt["warnings"]] == [".mcp.json was hidden from the agent"]
    assert first.count("RULE-mine") == 1

    user.terret("approve", ".mcp.json", "--yes", cwd=repo)
    receipt, (first,) = run(user, repo, "Go", *CLAUDE)
    assert receipt["warnings"] == [] and first.count("Run a slow or noisy shell command") == 1


@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_claude_md_does_not_double_the_rules(user, text):
    repo = user.repo({"AGENTS.md": "RULE-root\n"})
    write_files(repo, {"CLAUDE.md": text})
    _, (first,) = run(user, repo, "Go", *CLAUDE, "--no-context")
    assert first.count("RULE-root") == 1
