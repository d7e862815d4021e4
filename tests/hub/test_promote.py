import json
import os
from pathlib import Path

import pytest

from terret.hub import changes
from terret.hub.discovery import discover
from terret.hub.promote import promote
from tests.hub.projects import NODE, PYTHON, assert_clean, persona, snapshot, under
from tests.support.user import write_files

LAYER = "services/shop/_agents/_harness"


@pytest.fixture
def repo(user):
    repo = user.repo(under("services/shop", PYTHON) | under("web", NODE))
    for hub in ("services/shop", "web"):
        user.terret("init", hub, cwd=repo)
    user.commit(repo)
    return repo


def offered(repo, folder):
    found = discover(repo, Path(folder))
    assert found.warnings == ()
    return {item.name for item in (*found.personas, *found.skills)}


def test_two_hubs_keep_all_they_had_and_pass_the_strict_check(user, repo):
    before = {hub: offered(repo, hub) for hub in ("services/shop", "web")}
    done = user.json("hub", "promote", cwd=repo / "web")
    assert {"from": f"{LAYER}/AGENTS.md", "to": "_agents/AGENTS.md"} in done["moved"]
    assert {hub: offered(repo, hub) for hub in before} == before
    assert [rules.path for rules in discover(repo, Path("web")).rules] == ["_agents/AGENTS.md", "web/AGENTS.md"]
    after = snapshot(repo)
    assert [name for name, content in after.items() if "_harness" in f"{name}{content}"] == []
    assert_clean(user, repo)
    assert user.json("hub", "promote", cwd=repo)["moved"] == []
    assert snapshot(repo) == after


@pytest.mark.parametrize("order", [("init", "hub promote"), ("hub promote", "init")])
def test_the_layer_shares_its_folder_with_a_root_hub(user, repo, order):
    for command in order:
        user.terret(*command.split(), cwd=repo)
    assert offered(repo, ".") >= {"project-agent", "project-context", "code-reviewer", "harness-updater"}
    assert "inherits" not in json.loads((repo / "_agents/skills.json").read_text())
    assert_clean(user, repo)


def test_a_root_hubs_own_layer_moves_up(user):
    repo = user.repo(PYTHON)
    user.terret("init", cwd=repo)
    before = offered(repo, ".")
    user.terret("hub", "promote", cwd=repo)
    assert offered(repo, ".") == before
    assert not (repo / "_agents/_harness").exists()
    assert_clean(user, repo)


def test_peoples_files_move_and_their_references_follow(user, repo):
    write_files(
        repo,
        {
            ".gitignore": "*.local\n",
            f"{LAYER}/notes.local": b"\xff\x00mine",
            f"{LAYER}/README.md": "[up](../../README.md) [beside](PLANS.md#template)\n",
            f"{LAYER}/run.sh": "#!/bin/sh\n",
            f"{LAYER}/designs/a-design.md": f"It lives in `{LAYER}/`.\n",
            "services/shop/_agents/plans/a-plan.md": "---\ndesign_doc: ../_harness/designs/a-design.md\n---\n",
            "services/shop/CLAUDE.md": "@_agents/_harness/AGENTS.md\n`_agents/_harness/PLANS.md`, not my_harness/a.\n",
            "docs/guide.md": f"\ufeffSee [plans][p].\r\n\r\n[p]: ../{LAYER}/PLANS.md#template\r\n",
            "docs/wide.md": f"[rules](/{LAYER}/)\n".encode("utf-16"),
            "ci.yml": f"paths: [{LAYER}]\n",
        },
    )
    (repo / LAYER / "run.sh").chmod(0o755)
    (repo / LAYER / "readme-link").symlink_to("../../README.md")
    (repo / "web/plans-link").symlink_to(f"../{LAYER}/PLANS.md")
    warnings = user.json("hub", "promote", cwd=repo)["warnings"]
    now = snapshot(repo)
    assert now["_agents/notes.local"] == b"\xff\x00mine"
    assert os.access(repo / "_agents/run.sh", os.X_OK)
    assert now["_agents/README.md"] == b"[up](../services/shop/README.md) [beside](PLANS.md#template)\n"
    assert b"design_doc: /_agents/designs/a-design.md" in now["services/shop/_agents/plans/a-plan.md"]
    assert now["services/shop/CLAUDE.md"] == b"@../../_agents/AGENTS.md\n`/_agents/PLANS.md`, not my_harness/a.\n"
    assert now["docs/guide.md"] == "\ufeffSee [plans][p].\r\n\r\n[p]: ../_agents/PLANS.md#template\r\n".encode()
    assert now["docs/wide.md"] == "[rules](/_agents/)\n".encode("utf-16")
    assert (now["_agents/readme-link"], now["web/plans-link"]) == ("../services/shop/README.md", "../_agents/PLANS.md")
    assert {warning.split()[0] for warning in warnings} == {"ci.yml", "_agents/designs/a-design.md"}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"_agents/REVIEWS.md": "Ours.\n"}, "_agents/REVIEWS.md differ"),
        ({"web/_agents/_harness/PLANS.md": "Ours.\n"}, "web/_agents/_harness/PLANS.md differ"),
        ({"_agents/agents/ours.md": persona("code-reviewer")}, "both named code-reviewer"),
        ({"_agents/skills.json": "{,}"}, "_agents/skills.json:1"),
        ({"web/_agents/agents.json": f'{{"inherits": "{LAYER}/agents.json"}}'}, "web/_agents/agents.json:1"),
        ({"_agents/skills": "A file.\n"}, "_agents/skills is a link or a file"),
        ({"_agents/PLANS.md/a.txt": ""}, "_agents/PLANS.md is not a regular file"),
    ],
)
def test_a_conflict_changes_nothing(user, repo, files, named):
    write_files(repo, files)
    before = snapshot(repo)
    assert named in user.json("hub", "promote", cwd=repo, code=1)["error"]["message"]
    assert snapshot(repo) == before


def test_a_failed_write_is_rolled_back(repo, monkeypatch):
    write = changes.write_atomic

    def fill_the_disk(path, content):
        if path == repo / "web/_agents/skills.json":
            raise OSError("No space left on device")
        write(path, content)

    monkeypatch.setattr(changes, "write_atomic", fill_the_disk)
    before = snapshot(repo)
    with pytest.raises(OSError, match="No space"):
        promote(repo)
    assert snapshot(repo) == before


def test_a_repository_that_was_in_sync_stays_so(user, repo):
    user.terret("sync", cwd=repo)
    assert user.json("hub", "promote", cwd=repo)["synced"]
    user.terret("sync", "--check", cwd=repo)
    assert_clean(user, repo)


def test_a_sync_that_was_due_anyway_is_left_to_the_person(user, repo):
    user.terret("sync", cwd=repo)
    write_files(repo, {f"{LAYER}/agents/code-reviewer.md": persona("code-reviewer")})
    copies = snapshot(repo / "web/.claude")
    assert LAYER in str(copies)
    assert "Run `terret sync`" in user.terret("hub", "promote", cwd=repo).stderr
    assert snapshot(repo / "web/.claude") == copies
    assert user.json("sync", cwd=repo)["changes"]
    assert_clean(user, repo)


def test_the_index_lists_each_hub_and_follows_a_promotion(user, repo):
    user.terret("init", "web", "--spoke", "services/shop/tests", cwd=repo)
    assert user.json("hub", "index", cwd=repo)["hubs"] == ["services/shop", "web"]
    assert not user.json("hub", "index", cwd=repo)["changed"]
    user.terret("hub", "promote", cwd=repo)
    _, shared, shop, web = (repo / "_agents/HARNESS_INDEX.md").read_text().split("\n## ")
    assert "[code-reviewer](agents/code-reviewer.md)" in shared
    assert "Sells things online." in shop
    assert "[shop-context]" in shop
    assert "code-reviewer" not in shop
    assert "Spokes: [services/shop/tests]" in web
    assert not user.json("hub", "index", cwd=repo)["changed"]
    assert_clean(user, repo)


def test_a_persons_index_is_not_replaced(user, repo):
    write_files(repo, {"_agents/HARNESS_INDEX.md": "Mine.\n"})
    user.terret("hub", "index", cwd=repo, code=1)
    assert (repo / "_agents/HARNESS_INDEX.md").read_text() == "Mine.\n"


@pytest.mark.parametrize("command", ["promote", "index"])
def test_without_a_hub_the_next_step_is_init(user, command):
    assert "terret init" in user.json("hub", command, cwd=user.repo(), code=2)["error"]["next"]
