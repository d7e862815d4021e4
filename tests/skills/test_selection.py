import shutil
from pathlib import Path

import pytest

from terret.base.errors import TerretError
from terret.skills.selection import Selection
from tests.skills.support import LOCK, contents, skill_text
from tests.support.user import write_files

VENDORS = [".agents", ".claude", ".codex", ".gemini", ".github", ".opencode", ".pi"]


def copy_of(project):
    return shutil.copytree(project.root, project.user.folder / "copy", symlinks=True)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def test_a_skill_that_the_lock_does_not_name_is_the_repositorys_own(project):
    write_files(project.folder("own"), {"SKILL.md": skill_text("own")})
    assert project.select() == Selection()
    assert not project.user.terret_home.exists()


def test_an_active_skill_comes_with_its_verified_bytes(project):
    folder = project.get("pdf", "--runtime", "claude", files={"a.md": "Notes"})
    selection = project.select(copy_of(project), runtime="claude")

    [skill] = selection.active
    assert (skill.name, skill.description, skill.scope) == ("pdf", "Helps with pdf.", "project")
    assert (skill.digest, skill.runtimes) == (project.lock()["skills"]["pdf"]["digest"], ("claude",))
    assert {file.path: file.content for file in skill.folder.files} == contents(folder)
    assert (skill.in_tree, selection.masked_paths) == (True, ())


def test_runtimes_are_enforced(project):
    project.get("pdf", "--runtime", "claude")
    assert project.verdicts(runtime="builtin") == {"pdf": "wrong-runtime"}
    assert project.select(runtime="builtin").masked_paths == (".agents/skills/pdf/SKILL.md",)
    assert project.verdicts() == {"pdf": "active"}


def test_words_of_the_task_are_enforced(project):
    project.get("pdf", "--when-word", "pdf", "--when-word", "tax form")
    for task in ("Read a.PDF", "the Tax\n form", "读取pdf文件", None):
        assert project.verdicts(task=task) == {"pdf": "active"}
    for task in ("Use pdfkit", "tax", ""):
        assert project.verdicts(task=task) == {"pdf": "inactive"}


def test_the_folder_of_the_run_is_enforced(project):
    project.get("web", "--when-folder", "./apps/web/", "--when-folder", "docs/**")
    for folder in (Path("apps/web"), Path("apps/web/src"), project.root / "apps/web", Path("docs"), None):
        assert project.verdicts(folder=folder) == {"web": "active"}
    for folder in (Path(), project.root, Path("apps"), Path("apps/website")):
        assert project.verdicts(folder=folder) == {"web": "inactive"}


def test_files_that_must_exist_are_enforced_and_a_skills_own_do_not_count(project):
    project.get("pdf", "--when-file", "**/*.pdf", files={"sample.pdf": "x"})
    copy = copy_of(project)
    write_files(copy, {"a.pdf": "x"})
    assert (project.verdicts(), project.verdicts(files=copy)) == ({"pdf": "inactive"}, {"pdf": "active"})


def test_dependencies_are_enforced_through_a_chain_and_may_form_a_cycle(project):
    project.get("a", "--needs", "b")
    project.get("b", "--needs", "c", "--needs", "a")
    assert project.verdicts() == {"a": "dependency-unmet", "b": "dependency-unmet"}

    write_files(project.folder("c"), {"SKILL.md": skill_text("c")})
    assert project.verdicts() == {"a": "active", "b": "active"}

    project.get("c", "--runtime", "claude")
    assert project.verdicts(runtime="builtin") == {
        "a": "dependency-unmet",
        "b": "dependency-unmet",
        "c": "wrong-runtime",
    }


def test_scope_is_enforced_and_the_project_wins_a_name(project, user):
    project.get("mine", "--global")
    project.get("pdf")
    elsewhere = type(project)(user, user.repo(name="elsewhere"))
    assert [(s.name, s.scope, s.in_tree) for s in elsewhere.select().active] == [("mine", "global", False)]

    write_files(project.folder("mine"), {"SKILL.md": skill_text("mine", "The project's own.")})
    assert (project.verdicts(), project.select().masked_paths) == ({"pdf": "active"}, ())
    assert project.states()["mine"] == "shadowed"

    write_files(user.terret_home / "skills/global/.agents/skills/mine", {"new.sh": ""})
    assert elsewhere.verdicts() == {"mine": "drifted"}


def test_the_copy_is_judged_by_the_users_lock(project):
    project.get("pdf")
    copy = copy_of(project)
    write_files(copy, {".agents/skills/pdf/new.sh": "", LOCK: '{"version": 1}'})

    [withheld] = (selection := project.select(copy)).withheld
    assert withheld.reason == "drifted"
    assert "new.sh was added" in withheld.message
    assert "`terret skill review pdf`" in withheld.message
    assert selection.masked_paths == (".agents/skills/pdf/SKILL.md", ".agents/skills/pdf/new.sh")


def test_what_git_ignores_is_taken_from_the_repository(project):
    project.get("pdf", files={"sample.log": "x"})
    copy = copy_of(project)
    (copy / ".agents/skills/pdf/sample.log").unlink()

    selection = project.select(copy)
    assert [(skill.in_tree, len(skill.folder.files)) for skill in selection.active] == [(False, 2)]
    assert selection.masked_paths == (".agents/skills/pdf/SKILL.md",)

    shutil.rmtree(project.folder("pdf"))
    assert project.verdicts(files=copy) == {"pdf": "missing"}


def test_every_way_in_which_a_vendor_finds_a_withheld_skill_is_masked(project, clone):
    project.get("pdf")
    other, text = clone(), skill_text("pdf")
    found = {f"{vendor}/skills/pdf/SKILL.md": "Anything, under that name" for vendor in VENDORS[1:]}
    found |= {".agents/skills/pdf/SKILL.md": text, "apps/web/.claude/skills/pdf/a/b.sh": ""}
    found |= {".codex/skills/group/renamed/SKILL.md": text.replace("\n", "\r\n"), ".pi/skills/loose.md": text}
    found |= {".gemini/skills/alias/SKILL.md": skill_text("pdf", "Only the front matter gives it away.")}
    write_files(other.root, found | {"vendor/x/SKILL.md": text, ".claude/skills/own/SKILL.md": skill_text("own")})
    links = {".claude/skills/near": "../../vendor/x", ".claude/skills/far": other.root / "vendor/x"}
    for path, target in (links | {".claude/skills/loop": "loop", ".claude/skills/up": "."}).items():
        link(other.root / path, target)
    copy = copy_of(other)
    shutil.rmtree(other.root / "vendor")

    assert set(other.select(copy).masked_paths) == {*found, *links}


def test_a_vendors_folder_that_is_a_link_is_followed_and_kept(project):
    project.get("pdf", "--runtime", "claude")
    project.get("csv")
    link(project.root / ".claude/skills", "../.agents/skills")
    link(project.root / ".gemini", "shared")
    write_files(project.root, {"shared/skills/pdf/SKILL.md": "x"})

    assert project.select(runtime="pi").masked_paths == (".agents/skills/pdf/SKILL.md", "shared/skills/pdf/SKILL.md")


def test_a_skill_replaced_by_a_link_is_drifted_and_only_the_link_is_masked(project):
    folder = project.get("pdf")
    folder.rename(project.root / "elsewhere")
    link(folder, "../../elsewhere")
    assert (project.verdicts(), project.select().masked_paths) == ({"pdf": "drifted"}, (".agents/skills/pdf",))


def test_what_an_active_skills_digest_does_not_cover_is_masked(project):
    folder = project.get("pdf")
    shutil.copytree(folder, project.root / ".pi/skills/pdf")
    link(project.root / ".codex/skills/pdf", "../../.agents/skills/pdf")
    unverified = {".agents/skills/pdf/__pycache__/a.pyc": "", ".claude/skills/pdf/SKILL.md": skill_text("pdf", "Other")}
    write_files(project.root, unverified)

    assert (project.verdicts(), project.select().masked_paths) == ({"pdf": "active"}, tuple(unverified))


@pytest.mark.parametrize(("text", "code"), [("<<<<<<< HEAD", "damaged-store"), ('{"version": 2}', "newer-format")])
def test_a_lock_that_cannot_be_read_fails_closed(project, text, code):
    write_files(project.root, {LOCK: text})
    with pytest.raises(TerretError) as raised:
        project.select()
    assert raised.value.code == code
