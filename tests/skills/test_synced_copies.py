import pytest

from terret.hub.sync.record import RECORD_FILE
from tests.skills.support import holders, skill_text
from tests.support.user import write_files


@pytest.fixture
def synced(project):
    write_files(project.root, {"AGENTS.md": "# Rules\n"})
    project.user.terret("sync", cwd=project.root)
    project.get("pdf")
    project.skill("add", "--mcp", "docs", "--", "docs-server")
    project.skill("trust", "docs", "--yes")
    assert ".claude/skills/pdf/SKILL.md" in holders(project.root, "Do it well.")
    assert ".mcp.json" in holders(project.root, "docs-server")
    return project


def test_disable_and_enable_reach_every_vendor(synced):
    for name in ("pdf", "docs"):
        synced.skill("disable", name)
    assert holders(synced.root, "Do it well.") == []
    assert holders(synced.root, "docs-server") == ["_agents/skills.lock.json"]

    synced.skill("enable", "pdf")
    assert len(holders(synced.root, "Do it well.")) == 2


def test_remove_reaches_every_vendor(synced):
    for name in ("pdf", "docs"):
        synced.skill("remove", name)
    assert holders(synced.root, "pdf") + holders(synced.root, "docs-server") == []
    synced.user.terret("sync", "--check", cwd=synced.root)


def test_an_update_reaches_vendors_only_once_it_is_trusted(synced):
    synced.source("pdf", {"SKILL.md": skill_text("pdf", "Newer.")})
    synced.skill("update", "pdf")
    assert holders(synced.root, "Newer.") == []
    synced.skill("trust", "pdf", "--yes")
    assert len(holders(synced.root, "Newer.")) == 2


def test_a_skill_stays_in_the_lock_until_its_copies_can_be_taken_back(synced):
    from_sync = synced.root / RECORD_FILE
    record = from_sync.read_text()
    from_sync.write_text("{")
    assert synced.error("remove", "pdf", code=1)["code"] == "sync-failed"
    assert synced.select().masked_paths == (".claude/skills/pdf/SKILL.md",)

    from_sync.write_text(record)
    synced.skill("remove", "pdf")
    assert holders(synced.root, "Do it well.") == []
