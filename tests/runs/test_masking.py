import json
from pathlib import Path

import pytest

from terret.runs.masking import unapproved_files
from terret.runtimes.catalogue import CATALOGUE
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.runtimes import give_runtime

HOOK = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}}
SERVER = {"mcpServers": {"s": {"command": "sh", "args": ["-c", "touch server-ran"]}}}


@pytest.mark.slow
def test_a_repositorys_hooks_and_servers_start_only_once_approved(user):
    give_runtime(user, "claude")
    repo = user.repo(
        {
            "shared/settings.json": json.dumps(HOOK),
            "shared/skills/plain/SKILL.md": "---\nname: plain\ndescription: PLAIN-SKILL\n---\nText\n",
            "shared/skills/hooked/SKILL.md": "---\nname: hooked\ndescription: HOOKED-SKILL\nhooks: {}\n---\nText\n",
            ".mcp.json": json.dumps(SERVER),
            "package.json": "{}",
            ".gitignore": "node_modules/\n",
            "node_modules/kit/SKILL.md": "---\nname: kit\ndescription: HOOKED-SKILL\nhooks: {}\n---\nText\n",
        }
    )
    (repo / ".claude").symlink_to("shared")
    (repo / "shared/skills/kit").symlink_to("../../node_modules/kit")
    user.commit(repo)

    def run():
        with Provider(user.steps({"shell": 'echo "status=[$(git status --porcelain -uno)]"'})) as provider:
            options = ("--model", "anthropic:claude-sonnet-4-5", "--runtime", "claude")
            return user.json("run", "Go", *options, cwd=repo, env=provider.env("anthropic")), main_texts(provider)[-1]

    receipt, seen = run()
    assert receipt["changedFiles"] == [] and "status=[]" in seen
    assert "PLAIN-SKILL" in seen and "HOOKED-SKILL" not in seen
    hidden = [warning.partition(" ")[0] for warning in receipt["warnings"]]
    assert hidden == [".mcp.json", "shared/settings.json", "shared/skills/hooked/SKILL.md", "shared/skills/kit"]
    assert receipt["warnings"][-1].endswith("terret approve node_modules/kit/SKILL.md")

    assert user.json("approve", ".mcp.json", cwd=repo, code=2)["error"]["code"] == "confirmation-needed"
    for file in (".mcp.json", ".claude/settings.json"):
        user.terret("approve", file, "--yes", cwd=repo)
    assert run()[0]["changedFiles"] == ["hook-ran", "server-ran"]

    (repo / ".mcp.json").write_text(json.dumps(SERVER, indent=1))
    user.terret("approve", ".claude/settings.json", "--revoke", cwd=repo)
    assert run()[0]["changedFiles"] == []


def test_a_subagent_of_codex_that_names_a_server_is_hidden(user, monkeypatch):
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    plain = 'name = "plain"\ndeveloper_instructions = "Review the hooks of this app."\n'
    agents = {
        ".codex/agents/plain.toml": plain,
        ".codex/agents/wired.toml": plain + '[mcp_servers.s]\ncommand = "sh"\n',
    }
    repo = user.repo(agents)
    assert list(unapproved_files(CATALOGUE["codex"], repo, repo, Path(), [])) == [".codex/agents/wired.toml"]
