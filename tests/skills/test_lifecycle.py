import os
import pty
import shutil
import subprocess

import pytest

from terret.skills.retention import clear_expired
from tests.skills.support import LOCK, Project, contents, holders, skill_text
from tests.support.user import write_files


@pytest.fixture
def pdf(project, upstream):
    project.skill("add", f"file://{upstream}#skills/pdf")
    project.skill("trust", "pdf", "--yes", "--note", "Read every line.")
    return project.folder("pdf")


def publish(user, upstream, files):
    write_files(upstream / "skills/pdf", files)
    user.commit(upstream)


def test_add_only_quarantines_and_trust_needs_an_answer(project, upstream):
    before = contents(project.root)
    project.skill("add", f"file://{upstream}#skills/pdf")
    project.skill("install", "--yes")

    assert project.error("trust", "pdf")["code"] == "confirmation-needed"
    assert project.error("enable", "pdf", code=1)["code"] == "untrusted"
    assert contents(project.root) == before
    assert project.states() == {"pdf": "quarantined"}
    assert project.verdicts() == {}


@pytest.mark.parametrize(("answer", "code", "state"), [("y", 0, "active"), ("n", 1, "quarantined")])
def test_trust_asks_on_a_terminal(project, answer, code, state):
    project.skill("add", project.source("pdf"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command, streams = [*project.user.launcher, "skill", "trust", "pdf"], {"stdin": terminal, "stderr": terminal}
    done = subprocess.run(command, cwd=project.root, env=project.user.env, stdout=subprocess.PIPE, **streams)
    os.close(keyboard)
    os.close(terminal)

    assert (done.returncode, project.states()) == (code, {"pdf": state})


def test_trust_locks_and_installs_what_was_quarantined(project, upstream, user):
    original, commit = contents(upstream / "skills/pdf"), user.git(upstream, "rev-parse", "HEAD").strip()
    project.skill("add", f"file://{upstream}", "--name", "pdf")
    publish(user, upstream, {"SKILL.md": skill_text("pdf", "Swapped after the review.")})
    project.skill("trust", "pdf", "--yes", "--note", "Read it.", "--level", "publisher")

    entry = project.lock()["skills"]["pdf"]
    assert contents(project.folder("pdf")) == original
    assert os.access(project.folder("pdf") / "scripts/fill.sh", os.X_OK)
    assert entry["source"] == {"kind": "git", "location": str(upstream), "path": "skills/pdf", "commit": commit}
    assert (entry["owner"], entry["version"], entry["scope"]) == ("Test", commit[:12], "project")
    assert entry["trust"] == {"level": "publisher", "note": "Read it."}
    assert sorted(entry["files"]) == sorted(original)
    assert project.findings(0) == []


def test_a_clone_cannot_trust_itself_and_is_asked_once(project, pdf, clone):
    project.get("csv")
    other = clone()
    assert other.verdicts() == {"pdf": "untrusted", "csv": "untrusted"}

    refused = other.skill("install", code=2)
    assert "Read every line." in refused.stderr
    assert "Trust and install csv, pdf?" in refused.stderr
    assert other.verdicts() == {"pdf": "untrusted", "csv": "untrusted"}

    assert other.json("install", "--yes")["installed"] == ["csv", "pdf"]
    assert other.json("install")["unchanged"] == ["csv", "pdf"]
    assert other.verdicts() == {"pdf": "active", "csv": "active"}
    assert other.user.git(other.root, "status", "--porcelain") == ""


@pytest.mark.parametrize("prefix", ["file://", ""])
def test_install_reproduces_the_locked_commit_after_the_source_moved_on(project, upstream, user, clone, prefix):
    write_files(project.root, {".gitignore": ".agents/\n"})
    project.skill("add", f"{prefix}{upstream}/skills/pdf")
    project.skill("trust", "pdf", "--yes")
    publish(user, upstream, {"SKILL.md": skill_text("pdf", "Newer.")})
    other = clone()

    assert other.findings(1)[0] == ("skill-missing", ".agents/skills/pdf/SKILL.md")
    other.skill("install", "--yes")
    assert contents(other.root) == contents(project.root)


def test_install_goes_on_after_a_source_that_has_changed(project, pdf, clone):
    write_files(project.root, {".gitignore": ".agents/\n"})
    project.get("csv")
    project.source("csv", {"extra.sh": "echo new\n"})
    other = clone()

    outcome = other.json("install", "--yes", code=1)
    assert [(failure["name"], failure["code"]) for failure in outcome["failed"]] == [("csv", "source-differs")]
    assert other.verdicts() == {"pdf": "active", "csv": "untrusted"}
    assert not other.folder("csv").exists()


@pytest.mark.slow
def test_install_follows_a_pull_when_git_ignores_the_skills(project, upstream, user, pdf, clone):
    write_files(project.root, {".gitignore": ".agents/\n"})
    project.get("csv")
    project.get("tsv")
    other = clone()
    other.skill("install", "--yes")
    publish(user, upstream, {"SKILL.md": skill_text("pdf", "Newer.")})
    for words in (("update", "pdf"), ("trust", "pdf", "--yes"), ("remove", "csv"), ("disable", "tsv")):
        project.skill(*words)
    user.commit(project.root)
    other.user.git(other.root, "pull", "-q")

    assert ("skill-disabled-present", ".agents/skills/tsv") in other.findings(1)
    other.skill("install", "--yes")
    assert contents(other.root) == contents(project.root)


def test_a_source_inside_the_project_is_found_from_a_clone(project, clone):
    write_files(project.root, {"vendor/pdf/SKILL.md": skill_text("pdf"), ".gitignore": ".agents/\n"})
    project.skill("add", "vendor/pdf")
    project.skill("trust", "pdf", "--yes")
    other = clone()
    shutil.rmtree(project.root)

    other.skill("install", "--yes")
    assert other.verdicts() == {"pdf": "active"}


def test_update_shows_scripts_and_grants_first_and_leaves_the_old_version_active(project, upstream, user, pdf):
    assert "up to date" in project.skill("update", "pdf").stdout
    old = contents(project.root)
    new_text = skill_text("pdf", "Do it better.", "allowed-tools: Bash(curl:*)\n")
    publish(user, upstream, {"SKILL.md": new_text, "a.md": "Notes\n", "z.py": "print(1)\n"})

    shown = project.skill("update", "pdf").stdout
    marks = ["New scripts (1):\n  z.py", "allowed-tools: Bash(curl:*)", "Changed files", "+print(1)", "-Do it well."]
    assert sorted(marks, key=shown.index) == marks
    assert contents(project.root) == old
    assert project.verdicts() == {"pdf": "active"}
    assert project.json("list")[0]["updateWaiting"]

    assert project.json("trust", "pdf", "--yes")["notes"] == []
    assert contents(pdf) == contents(upstream / "skills/pdf")
    assert project.lock()["skills"]["pdf"]["trust"]["note"] == ""


def test_update_keeps_conditions_and_follows_the_ref(project, upstream, user):
    user.git(upstream, "tag", "-am", "First", "v1")
    publish(user, upstream, {"a.md": "Notes\n"})
    project.skill("add", f"{upstream}#skills/pdf", "--ref", "v1", "--when-word", "form")
    project.skill("trust", "pdf", "--yes")
    assert project.json("update", "pdf")["stage"] == "locked"

    project.skill("update", "pdf", "--ref", user.git(upstream, "rev-parse", "--short", "main").strip())
    project.skill("trust", "pdf", "--yes")
    assert (project.folder("pdf") / "a.md").exists()
    assert project.lock()["skills"]["pdf"]["activation"]["words"] == ["form"]


def test_verify_names_each_file_and_writes_nothing(project, pdf, user):
    write_files(pdf, {"SKILL.md": skill_text("pdf", "Changed."), "new.sh": "", "__pycache__/a.pyc": ""})
    (pdf / "scripts/fill.sh").unlink()
    before = {path: path.lstat().st_mtime_ns for path in user.folder.rglob("*")}

    assert project.findings(1) == [
        ("skill-file-changed", ".agents/skills/pdf/SKILL.md"),
        ("skill-file-added", ".agents/skills/pdf/new.sh"),
        ("skill-file-removed", ".agents/skills/pdf/scripts/fill.sh"),
        ("skill-file-uncovered", ".agents/skills/pdf/__pycache__"),
    ]
    assert {path: path.lstat().st_mtime_ns for path in user.folder.rglob("*")} == before


def test_a_crlf_checkout_is_not_tampering(project, pdf, clone):
    other = clone("-c", "core.autocrlf=true")
    assert b"\r\n" in (other.folder("pdf") / "SKILL.md").read_bytes()

    assert other.findings(0) == [("skill-untrusted", LOCK)]
    assert not other.user.terret_home.exists()
    other.skill("install", "--yes")
    assert other.verdicts() == {"pdf": "active"}


@pytest.mark.parametrize(
    ("words", "flag", "code"),
    [(("install",), "--force", 1), (("trust", "pdf", "--yes"), "--force", 1), (("remove", "pdf"), "--yes", 2)],
)
def test_local_edits_are_replaced_only_on_request_and_then_saved(project, upstream, user, pdf, words, flag, code):
    publish(user, upstream, {"a.md": "Notes\n"})
    project.skill("update", "pdf")
    write_files(pdf, {"mine.md": "My own words"})
    before = contents(project.root)

    project.skill(*words, code=code)
    assert contents(project.root) == before

    done = project.skill(*words, flag)
    [saved] = holders(user.home, "My own words")
    assert str((user.home / saved).parent) in done.stdout + done.stderr
    assert not (pdf / "mine.md").exists()


def test_trusted_edits_are_active_and_still_never_lost(project, upstream, user, pdf):
    write_files(pdf, {"SKILL.md": skill_text("pdf", "My own words")})
    assert "-Do it well.\n+My own words" in project.skill("review", "pdf").stdout
    assert project.error("trust", "pdf", "--yes", code=1)["code"] == "local-edits"
    project.skill("trust", "pdf", "--edits", "--yes")
    assert project.verdicts() == {"pdf": "active"}

    publish(user, upstream, {"a.md": "Notes\n"})
    project.skill("update", "pdf")
    assert project.error("trust", "pdf", "--yes", code=1)["code"] == "local-edits"
    project.skill("trust", "pdf", "--yes", "--force")
    clear_expired(0)
    assert holders(user.terret_home / "skills/saved", "My own words")


def test_a_file_that_no_digest_covers_is_saved_too(project, user, pdf):
    write_files(pdf, {".env": "KEY=mine"})
    project.skill("remove", "pdf")
    assert holders(user.terret_home / "skills/saved", "KEY=mine")


def test_a_persons_folder_of_the_same_name_is_not_overwritten(project):
    write_files(project.folder("pdf"), {"SKILL.md": skill_text("pdf", "My own words")})
    project.skill("add", project.source("pdf"))

    assert project.error("trust", "pdf", "--yes", code=1)["code"] == "name-taken"
    project.skill("remove", "pdf")
    assert holders(project.root, "My own words") == [".agents/skills/pdf/SKILL.md"]


def test_another_source_takes_a_name_over_only_when_it_is_given(project, pdf):
    assert project.error("add", project.source("pdf"))["code"] == "name-taken"
    assert "source: " in project.skill("add", project.source("pdf"), "--name", "pdf").stdout


def test_disable_hides_the_folder_and_enable_brings_back_every_edit(project, pdf):
    write_files(pdf, {"mine.md": "My own words", ".env": "KEY=mine"})
    (pdf / "link").symlink_to("mine.md")
    before = contents(project.root)

    project.skill("disable", "pdf")
    project.skill("install")
    clear_expired(0, edits_too=True)
    assert sorted(contents(project.root)) == ["README.md", LOCK]
    assert project.verdicts() == {"pdf": "disabled"}
    assert project.findings(0) == []

    assert "local edits" in project.skill("enable", "pdf").stdout
    assert contents(project.root) == before


def test_a_disabled_skill_of_a_clone_needs_trust_before_it_is_enabled(project, pdf, clone):
    project.skill("disable", "pdf")
    other = clone()
    other.skill("install")
    assert other.error("enable", "pdf", code=1)["code"] == "untrusted"

    other.skill("trust", "pdf", "--yes")
    assert not other.folder("pdf").exists()
    other.skill("enable", "pdf")
    assert other.verdicts() == {"pdf": "active"}


def test_remove_leaves_nothing_behind(project, upstream, user, pdf):
    for text in ("Second.", "Third."):
        project.skill("trust", "pdf", "--yes")
        publish(user, upstream, {"a.md": text})
        project.skill("update", "pdf")
    project.skill("remove", "pdf")

    assert sorted(os.listdir(project.root)) == [".git", "README.md"]
    assert [path for path in user.terret_home.rglob("*") if "pdf" in path.name] == []
    assert holders(user.terret_home, "pdf") == []


def test_remove_names_dependants_and_copies_that_it_does_not_own(project, pdf):
    project.get("forms", "--needs", "pdf")
    project.get("taxes", "--needs", "forms")
    shutil.copytree(pdf, project.root / ".pi/skills/pdf")

    removed = project.json("remove", "pdf")
    assert removed["dependants"] == ["forms", "taxes"]
    assert ".pi/skills/pdf" in removed["notes"][-1]


def test_remove_keeps_the_trust_that_another_project_relies_on(project, user):
    second = Project(user, user.repo(name="second"))
    project.get("pdf")
    second.get("pdf")
    project.skill("remove", "pdf")
    assert second.verdicts() == {"pdf": "active"}


def test_global_skills_need_no_repository_and_touch_none(project, user):
    anywhere, before = Project(user, user.folder), contents(project.root)
    assert anywhere.error("add", project.source("pdf"))["code"] == "not-a-repository"
    anywhere.get("pdf", "--global")
    assert project.states() == {"pdf": "active"}

    project.skill("disable", "pdf")
    assert anywhere.states() == {"pdf": "disabled"}
    project.skill("remove", "pdf")
    assert anywhere.states() == {}
    assert contents(project.root) == before


def test_trust_says_when_git_would_leave_out_some_files(project):
    write_files(project.root, {".gitignore": "*.log\n"})
    project.skill("add", project.source("pdf", {"sample.log": "x"}))
    assert "git ignores 1 of the files" in project.skill("trust", "pdf", "--yes").stdout


def test_commands_at_the_same_time_lose_no_entry(project):
    names = ["a", "b", "c", "d"]
    for name in names:
        project.skill("add", project.source(name))
    options = {"cwd": project.root, "env": project.user.env, "stderr": subprocess.DEVNULL}
    running = [subprocess.Popen([*project.user.launcher, "skill", "trust", n, "--yes"], **options) for n in names]

    assert [process.wait() for process in running] == [0] * 4
    assert project.verdicts() == dict.fromkeys(names, "active")


def test_clearing_drops_old_quarantine_and_copies_but_edits_only_on_request(project, upstream, user, pdf):
    write_files(pdf, {"mine.md": "My own words"})
    publish(user, upstream, {"SKILL.md": skill_text("pdf", "Newer.")})
    project.skill("update", "pdf")
    project.skill("trust", "pdf", "--yes", "--force")
    project.skill("add", project.source("csv"))

    assert (clear_expired().quarantined, project.states()) == ([], {"csv": "quarantined", "pdf": "active"})
    sweep = clear_expired(0)
    assert (sweep.quarantined, sweep.copies, len(sweep.saved_edits)) == (["csv"], 2, 1)
    assert project.states() == {"pdf": "active"}
    assert holders(user.terret_home, "My own words")
    clear_expired(0, edits_too=True)
    assert not holders(user.terret_home, "My own words")


def test_install_says_where_it_moves_a_folder_that_the_lock_disables(project, pdf):
    project.edit_lock("pdf", enabled=False)
    (note,) = project.json("install")["notes"]
    assert not pdf.exists() and os.path.isfile(f"{note.split()[-1]}/SKILL.md")


def test_verify_does_not_vouch_for_a_lock_that_is_not_there(project, pdf):
    assert "matches" in project.skill("verify").stdout
    (project.root / LOCK).unlink()
    assert "nothing to verify" in project.skill("verify").stdout


def test_outside_a_repository_add_points_to_global_skills(project, user):
    assert "--global" in user.json("skill", "add", project.source("notes"), code=2)["error"]["next"]
