"""Sync changes only what it wrote, whatever the repository says."""

import json
import shutil
import subprocess
import sys

import pytest

from terret.base.digests import digest_json
from terret.hub.sync.disk import is_intact
from terret.hub.sync.record import read_sync_record
from terret.hub.sync.refresh import refresh_skills
from terret.skills.folder import digest_content, read_skill_folder
from tests.hub.sync.project import (
    HUB,
    RECORD,
    changes,
    install_server,
    install_skill,
    manifest,
    persona,
    skill,
    snapshot,
    sync,
    told,
)
from tests.support.user import write_files

SETTINGS = {
    ".mcp.json": '{\n\t"mcpServers": {\n\t\t"mine": {"command": "mine"}\n\t}\n}',
    ".gemini/settings.json": '\ufeff{\r\n    // dark\r\n    "theme": "x" // for now\r\n}\r\n',
    ".codex/config.toml": '# mine\nmodel = "m"  # fast\n\n[mcp_servers.mine]\ncommand = "mine"\n',
    ".pi/mcp.json": '{"mcpServers": {}}\n',
    "opencode.jsonc": '{\n  "instructions": ["a.md"],\n  /* none yet */\n}\n',
}


def forge(repo, **claim):
    owned = {"source": "AGENTS.md", "kind": "file", "digest": digest_content(b"Mine.\n"), **claim}
    write_files(repo, {RECORD: json.dumps({"version": 1, "runtimes": ["claude"], "owned": [owned]})})


def test_settings_keep_their_text_and_get_it_back_to_the_byte(user):
    repo = user.repo(HUB | SETTINGS)
    install_server(user, repo, "docs", {"command": "docs-server"})
    before = snapshot(repo)
    sync(user, repo)

    for path, text in SETTINGS.items():
        now = iter((repo / path).read_bytes().decode())
        assert "docs-server" in (repo / path).read_text()
        assert all(character in now for character in text), "text was only added"
    sync(user, repo, "--clear")
    assert snapshot(repo) == before


def test_what_a_person_has_under_the_same_name_stays(user):
    mine = {
        ".claude/agents/reviewer.md": "Mine.\n",
        ".claude/skills/release/SKILL.md": skill("release", "Mine."),
        ".mcp.json": '{"mcpServers": {"docs": {"command": "mine"}}}',
        ".pi/mcp.json": '{"mcpServers": {"docs": {"type": "stdio", "command": "docs-server"}}}',
    }
    repo = user.repo(HUB | mine)
    install_server(user, repo, "docs", {"command": "docs-server"})
    assert len(told(sync(user, repo), "not-owned").splitlines()) == 3
    sync(user, repo, "--check")
    sync(user, repo, "--clear")
    assert {path: (repo / path).read_text() for path in mine} == mine


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (".claude/agents/reviewer.md", "PROMPT", "My prompt"),
        (".claude/skills/release/SKILL.md", "Steps", "My steps"),
        ("GEMINI.md", "@./AGENTS.md", "Mine."),
        (".mcp.json", "docs-server", "my-server"),
        (".codex/config.toml", "docs-server", "my-server"),
    ],
)
def test_an_edit_is_drift_and_is_never_lost(user, path, old, new):
    repo = user.repo(HUB)
    install_server(user, repo, "docs", {"command": "docs-server"})
    sync(user, repo)
    (repo / path).write_text((repo / path).read_text().replace(old, new))

    assert "was edited" in told(sync(user, repo, "--check", code=1), "edited")
    sync(user, repo, code=1)
    assert "yours to keep" in told(sync(user, repo, "--clear"), "edited")
    assert new in (repo / path).read_text()


def test_a_comment_or_a_file_that_a_person_added_is_never_lost(user):
    repo = user.repo(HUB)
    install_server(user, repo, "docs", {"command": "docs-server"})
    sync(user, repo)
    additions = {
        ".gemini/settings.json": ('"docs-server"', '"docs-server" // mine'),
        ".mcp.json": ('"docs":', '// mine\n"docs":'),
        ".codex/config.toml": ('"docs-server"}', '"docs-server"} # mine'),
        "web/GEMINI.md": ("end -->\n", "end -->\nmine\n"),
    }
    for path, (old, new) in additions.items():
        (repo / path).write_text((repo / path).read_text().replace(old, new))
    write_files(repo, {".claude/skills/release/.env": "mine"})
    sync(user, repo, "--clear")
    assert all("mine" in (repo / path).read_text() for path in [*additions, ".claude/skills/release/.env"])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".mcp.json", '{"mcpServers": '),
        (".mcp.json", '{"mcpServers": []}'),
        (".mcp.json", "{}".encode("utf-16")),
        (".codex/config.toml", "model = \n"),
        ("opencode.json", '{"instructions": "a.md", "mcp": 1}'),
        ("GEMINI.md", "<!-- terret sync: rules -->\nMine.\n"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_holds_up_no_other(user, path, text):
    repo = user.repo(HUB | {path: text})
    install_server(user, repo, "docs", {"command": "docs-server"})
    before = (repo / path).read_bytes()
    assert f"{path} cannot be edited" in told(sync(user, repo, code=1), "bad-settings")
    assert (repo / path).read_bytes() == before and (repo / ".pi/mcp.json").exists()


@pytest.mark.parametrize("link", [".claude", ".codex/config.toml", "GEMINI.md", ".agents/skills"])
def test_nothing_is_written_or_removed_through_a_link(user, link):
    repo = user.repo(HUB)
    sync(user, repo)
    outside = user.folder / "outside"
    outside.mkdir()
    shutil.move(repo / link, outside / "moved")
    (repo / link).symlink_to(outside / "moved")
    write_files(repo, {"_agents/_harness/AGENTS.md": "New.\n", "_agents/skills/release/SKILL.md": skill("release")})
    before = snapshot(outside)

    assert f"{link} is a link" in told(sync(user, repo, code=1), "linked-path")
    sync(user, repo, "--clear", code=1)
    assert snapshot(outside) == before and (repo / link).is_symlink()


@pytest.mark.parametrize(
    "claim",
    [
        {"path": "notes.md"},
        {"path": "../.claude/agents/notes.md"},
        {"path": "/nowhere/.claude/agents/notes.md"},
        {"path": ".git/.claude/agents/notes.md"},
        {"path": ".claude/skills/..", "kind": "skill"},
        {"path": ".claude/settings.json", "kind": "entry", "key": ["permissions", "deny"]},
        {"path": ".mcp.json", "kind": "entry", "key": ["mcpServers"]},
        {"path": ["notes.md"]},
    ],
)
def test_a_record_that_claims_what_sync_never_writes_is_refused(user, claim):
    repo = user.repo({"AGENTS.md": "Rules.\n", "notes.md": "Mine.\n"})
    forge(repo, **claim)
    before = snapshot(repo)
    assert sync(user, repo, code=2)["error"]["code"] == "damaged-store"
    assert snapshot(repo) == before


def test_a_record_cannot_claim_a_persons_work_even_with_the_right_digest(user):
    repo = user.repo({".claude/agents/mine.md": "Mine.\n", ".mcp.json": "{}"})
    install_skill(user, repo, "pdf")
    user.commit(repo)
    write_files(repo, {".claude/skills/mine/SKILL.md": skill("mine"), ".mcp.json": '{"mcpServers": {"mine": {}}}'})
    claims = [
        {"path": ".claude/agents/mine.md"},
        {"path": ".mcp.json", "kind": "entry", "key": ["mcpServers", "mine"], "digest": digest_json({})},
        *(
            {"path": path, "kind": "skill", "digest": read_skill_folder(repo / path).digest}
            for path in (".claude/skills/mine", ".agents/skills/pdf")
        ),
    ]
    for claim in claims:
        forge(repo, **claim)
        assert sync(user, repo, "--clear")["changes"] == []


def test_a_copy_that_became_the_original_stays(user):
    repo = user.repo(HUB)
    sync(user, repo)
    shutil.rmtree(repo / "_agents/skills")
    write_files(repo, {"_agents/skills.json": manifest(".agents/skills/release")})
    sync(user, repo, "--clear")
    assert (repo / ".agents/skills/release/SKILL.md").exists()


def test_disabling_or_removing_leaves_no_copy(user):
    repo = user.repo(HUB)
    sync(user, repo)
    before = snapshot(repo)
    install_skill(user, repo, "pdf")
    install_server(user, repo, "docs", {"command": "docs-server"})
    assert (repo / ".claude/skills/pdf").exists() and (repo / ".mcp.json").exists()

    user.terret("skill", "disable", "pdf", cwd=repo)
    assert not (repo / ".claude/skills/pdf").exists()
    for name in ("pdf", "docs"):
        user.terret("skill", "remove", name, "--yes", cwd=repo)
    assert snapshot(repo) == before


def test_copies_that_git_ignores_are_updated_after_a_colleague_changed_the_record(user):
    repo = user.repo(HUB | {".gitignore": ".claude/\n"})
    sync(user, repo, "--runtime", "claude")
    user.commit(repo)
    other = user.home / "other"
    user.git(repo, "clone", "-q", ".", other)
    write_files(other, {"_agents/skills/release/SKILL.md": skill("release", "New.")})
    sync(user, other)
    user.commit(other)
    user.git(repo, "pull", "-q", other)
    assert changes(sync(user, repo)) == {("update", ".claude/skills/release")}


@pytest.mark.parametrize(("text", "code"), [("<<<<<<< HEAD\n", "damaged-store"), ('{"version": 2}', "newer-format")])
def test_a_record_that_cannot_be_read_stops_sync_and_can_be_made_again(user, text, code):
    repo = user.repo(HUB)
    sync(user, repo)
    (repo / RECORD).write_text(text)
    assert sync(user, repo, code=2)["error"]["code"] == code
    (repo / RECORD).unlink()
    assert sync(user, repo)["changes"] == []
    sync(user, repo, "--clear")
    assert user.git(repo, "status", "--porcelain") == ""


def test_a_linked_record_is_refused(user):
    repo = user.repo({"AGENTS.md": "Rules.\n"})
    (repo / "_agents").symlink_to(user.folder)
    assert sync(user, repo, code=2)["error"]["code"] == "linked-path"


def test_refresh_acts_only_after_a_first_sync_and_projections_name_their_sources(user):
    repo = user.repo(HUB)
    assert refresh_skills(repo) == [] and read_sync_record(repo).owned == () and not (repo / ".claude").exists()
    sync(user, repo)
    copy = next(owned for owned in read_sync_record(repo).owned if owned.path == ".claude/skills/release")
    assert copy.source == "_agents/skills/release" and is_intact(repo, copy)

    shutil.rmtree(repo / copy.path)
    assert not is_intact(repo, copy)
    assert refresh_skills(repo) == [] and is_intact(repo, copy)


def test_asking_what_sync_owns_loads_no_parser():
    code = "import sys, terret.hub.sync.refresh; print({'yaml', 'tomlkit', 'markdown_it'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_what_git_ignores_is_not_copied_into_files_to_commit(user):
    repo = user.repo({**HUB, ".gitignore": ".env\n/private.md\n/_agents/skills/release/key\n"})
    secrets = {".env": "walrus", "_agents/skills/release/key": "walrus", "private.md": persona("p", prompt="walrus")}
    write_files(repo, secrets)
    links = {"_harness/AGENTS.md": "../../.env", "agents/reviewer.md": "../../private.md", "skills/release/b": "key"}
    for path, target in links.items():
        (repo / "_agents" / path).unlink(missing_ok=True)
        (repo / "_agents" / path).symlink_to(target)
    outcome = sync(user, repo)
    assert {path for path, data in snapshot(repo).items() if isinstance(data, bytes) and b"walrus" in data} == {
        *secrets
    }
    assert (repo / ".claude/skills/release/SKILL.md").exists()
    assert told(outcome, "not-delivered").count("git ignores") == 3


def test_a_skill_that_git_ignores_as_a_whole_is_still_copied(user):
    repo = user.repo({".gitignore": ".agents\n.claude\n"})
    write_files(repo / ".agents/skills/mine", {"SKILL.md": skill("mine"), "notes.md": "Notes.\n"})
    sync(user, repo)
    assert (repo / ".claude/skills/mine/notes.md").exists()


def test_a_skill_whose_entry_links_out_of_the_repository_holds_up_no_other(user):
    repo = user.repo(HUB)
    write_files(user.folder, {"outside.md": skill("mine")})
    (repo / ".agents/skills/mine").mkdir(parents=True)
    (repo / ".agents/skills/mine/SKILL.md").symlink_to(user.folder / "outside.md")
    assert ".agents/skills/mine: No agent gets this skill." in told(sync(user, repo), "not-delivered")
    assert [path.name for path in (repo / ".claude/skills").iterdir()] == ["release"]


def test_an_edited_hook_is_drift_and_gets_no_twin(user):
    repo = user.repo(HUB)
    sync(user, repo)
    hooks = repo / ".codex/hooks.json"
    hooks.write_text(edited := hooks.read_text().replace('"type"', '"timeout": 5, "type"'))
    assert "hooks.PostToolUse" in told(sync(user, repo, code=1), "edited")
    assert "yours to keep" in told(sync(user, repo, "--clear"), "edited")
    assert hooks.read_text() == edited


def test_checking_a_clear_names_that_command(user):
    repo = user.repo(HUB)
    sync(user, repo)
    assert "`terret sync --clear` would" in user.terret("sync", "--clear", "--check", cwd=repo, code=1).stdout
