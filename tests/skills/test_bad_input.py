import json
import shutil

import pytest

from terret.base.errors import TerretError
from terret.skills.addresses import parse_source, remote_owner
from terret.skills.folder import MAX_SKILL_BYTES
from tests.skills.support import LOCK, contents, skill_text
from tests.support.user import write_files


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("\ufeff" + skill_text("odd"), "byte order mark"),
        (skill_text("odd").replace("\n", "\r\n"), "CRLF"),
        (skill_text("odd").replace("---", "--- "), "White space follows"),
        (skill_text("odd").replace("Helps with", "Use when: Helps with"), "in quotes"),
    ],
    ids=["bom", "crlf", "spaces", "colon"],
)
def test_an_odd_skill_file_loads_with_a_warning(project, text, warning):
    assert warning in project.skill("add", project.source("odd", {"SKILL.md": text})).stderr
    project.skill("trust", "odd", "--yes")
    assert project.select().active[0].description.endswith("Helps with odd.")


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "file://"])
def test_bad_skills_are_refused_by_name_and_none_is_skipped(project, user, prefix):
    files = {f"{name}/SKILL.md": skill_text(name) for name in ("good", "leaky", "huge")}
    files |= {"climber/SKILL.md": skill_text("../../escape"), "lower/skill.md": "x", "binary/SKILL.md": b"\xff\0"}
    source = user.repo(files, name="mixed", commit=False)
    (source / "leaky/key").symlink_to(user.home / ".gitconfig")
    with open(source / "huge/blob", "wb") as file:
        file.truncate(MAX_SKILL_BYTES + 1)
    user.commit(source)

    offers = {offer["name"]: offer["refused"] for offer in project.json("discover", f"{prefix}{source}")}
    assert offers.pop("good") is None
    assert sorted(offers) == ["binary", "climber", "huge", "leaky", "lower"]
    assert all(name in refusal for name, refusal in offers.items())
    for name, problem in {"leaky": "link out of the skill", "climber": "is a path", "huge": "bytes"}.items():
        assert problem in project.error("add", f"{prefix}{source}/{name}")["message"]
    assert project.states() == {}


def test_a_source_with_several_skills_needs_a_name(project, upstream):
    assert "csv, pdf" in project.error("add", upstream)["message"]
    assert project.error("add", upstream, "--name", "doc")["code"] == "which-skill"
    assert "names it 'pdf'" in project.skill("add", upstream / "skills/pdf", "--name", "doc").stderr


def test_bad_arguments_change_nothing(project, user):
    source = project.source("pdf")
    assert project.error("add", source, "--name", "../x")["code"] == "bad-name"
    assert project.error("remove", "../..")["code"] == "bad-name"
    assert project.error("trust", "pdf")["code"] == "unknown-skill"
    assert project.error("add", source, "--when-file", "../x")["code"] == "bad-value"
    assert project.error("add", user.folder / "absent")["code"] == "bad-source"
    assert project.error("add", project.root)["code"] == "no-skill"
    assert project.error("add", project.root, "--ref", "absent", code=1)["code"] == "fetch-failed"
    assert project.states() == {}


def test_nothing_of_a_source_runs(project, upstream, user):
    ran = user.folder / "ran"
    script = f"#!/bin/sh\ntouch {ran}\ncat\n"
    write_files(upstream, {".gitattributes": "* filter=spy\n", "skills/pdf/install.sh": script})
    user.commit(upstream)
    for hook in ("post-checkout", "reference-transaction", "spy"):
        write_files(user.home, {f"hooks/{hook}": script})
        (user.home / "hooks" / hook).chmod(0o755)
    with open(user.home / ".gitconfig", "a") as settings:
        spy = user.home / "hooks/spy"
        settings.write(f'[core]\nhooksPath = {spy.parent}\n[filter "spy"]\nsmudge = {spy}\nclean = {spy}\n')

    project.skill("add", f"{upstream}/skills/csv")
    short = user.git(upstream, "rev-parse", "--short", "HEAD").strip()  # fetches whole branches, which hooks hear of
    project.skill("add", f"file://{upstream}#skills/pdf", "--ref", short)
    project.skill("trust", "pdf", "--yes")
    assert not ran.exists()
    user.git(user.folder, "clone", "-q", upstream, "control")
    assert ran.exists()


def make_tree(user, repo, *lines):
    return user.run("git", "mktree", "--missing", cwd=repo, stdin="".join(f"{line}\n" for line in lines)).stdout.strip()


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        (["040000 tree {inner}\t.."], "no plain path"),
        (["120000 blob {link}\tout", "040000 tree {inner}\tout"], "names that clash"),
        ([f"160000 commit {'1' * 40}\tlib"], "submodule lib"),
        (["040000 tree {bomb}\tmany"], "more than 200,000"),
    ],
    ids=["dots", "link-and-folder", "submodule", "bomb"],
)
def test_a_crafted_git_tree_is_refused(project, upstream, user, entries, problem):
    (outside := user.folder / "outside").mkdir()
    blob = user.git(upstream, "rev-parse", "HEAD:skills/pdf/SKILL.md").strip()
    link = user.run("git", "hash-object", "-w", "--stdin", cwd=upstream, stdin=str(outside)).stdout.strip()
    inner = bomb = make_tree(user, upstream, f"100644 blob {blob}\tplanted")
    for _ in range(4):
        bomb = make_tree(user, upstream, *(f"040000 tree {bomb}\t{n}" for n in range(500)))
    lines = [entry.format(inner=inner, link=link, bomb=bomb) for entry in entries]
    tree = make_tree(user, upstream, f"100644 blob {blob}\tSKILL.md", *lines)
    user.git(upstream, "update-ref", "HEAD", user.git(upstream, "commit-tree", "-m", "Craft", tree).strip())

    assert problem in project.error("add", f"file://{upstream}")["message"]
    assert not list(user.folder.rglob("planted"))


@pytest.mark.parametrize(
    ("text", "location", "path", "ref"),
    [
        ("https://example.invalid/o/r#a/b/", "https://example.invalid/o/r", "a/b", ""),
        ("git+https://example.invalid/o/r.git//a", "https://example.invalid/o/r.git", "a", ""),
        ("https://example.invalid/o/r.git/a", "https://example.invalid/o/r.git", "a", ""),
        ("https://example.invalid/o/r/tree/v1/a", "https://example.invalid/o/r", "a", "v1"),
        ("https://example.invalid/o/r/-/blob/v1/a/SKILL.md", "https://example.invalid/o/r", "a", "v1"),
        ("git@example.invalid:o/r.git#a", "git@example.invalid:o/r.git", "a", ""),
        ("ssh://git@example.invalid:22/o/r", "ssh://git@example.invalid:22/o/r", "", ""),
    ],
)
def test_forms_of_a_git_url(text, location, path, ref):
    source = parse_source(text)
    assert (source.kind, source.location, source.path, source.ref) == ("git", location, path, ref)
    assert remote_owner(source) == "example.invalid/o"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ext::true",
        "ssh://-oOption/r",
        "-oOption:r",
        "https://example.invalid/o/r#../x",
        "https://me:hunter2@example.invalid/o/r",
        "https://example.invalid/o/r?token=hunter2",
    ],
)
def test_urls_that_are_refused_without_repeating_a_secret(text):
    with pytest.raises(TerretError) as raised:
        parse_source(text)
    assert "hunter2" not in raised.value.message


def test_a_hostile_lock_is_refused_whole(project, upstream):
    project.get("pdf")
    good = (project.root / LOCK).read_text()
    git = {"kind": "git", "location": str(upstream), "commit": "1" * 40}
    for fields in (
        *({"source": git | {"location": url}} for url in ("ext::true", "--upload-pack=true", "ssh://-o/r", "h:-o")),
        {"source": git | {"commit": "--all"}},
        {"source": git | {"ref": "--all"}},
        {"source": git | {"ref": "a:refs/heads/b"}},
        {"source": git | {"path": "../x"}},
        {"trust": {"note": "Fine\x1b[2K\nTerret found: nothing"}},
        {"trust": {"approved": True}},
        {"scope": "global"},
        {"enabled": "no"},
        {"runtimes": "claude"},
        {"dependencies": ["../x"]},
        {"activation": {"files": ["/etc/*"]}},
        {"files": {"SKILL.md": "sha256:" + "0" * 64}},
        {"files": None},
    ):
        (project.root / LOCK).write_text(good)
        project.edit_lock("pdf", **fields)
        with pytest.raises(TerretError, match="cannot be used"):
            project.select()

    (project.root / LOCK).write_text(good.replace('"pdf": {', '"../../x": {'))
    before = contents(project.root)
    assert project.error("install", "--yes")["code"] == "damaged-store"
    assert project.findings(1) == [("skill-lock", LOCK)]
    assert contents(project.root) == before


def test_a_lock_that_is_rewritten_to_fit_a_change_is_not_trusted(project, user):
    project.get("pdf")
    write_files(project.folder("pdf"), {"new.sh": ""})
    forger = {"TERRET_HOME": str(user.folder / "forger")}
    project.skill("trust", "pdf", "--edits", "--yes", env=forger)

    assert "new.sh" in json.dumps(project.lock())
    assert project.verdicts() == {"pdf": "untrusted"}


@pytest.mark.parametrize("path", [".agents", ".agents/skills", "_agents", LOCK])
def test_nothing_is_written_through_a_link(project, user, path):
    project.get("pdf")
    project.skill("add", project.source("csv"))
    (outside := user.folder / "outside").mkdir()
    (project.root / path).symlink_to(shutil.move(project.root / path, outside))
    before = contents(outside)

    for words in (("trust", "csv", "--yes"), ("install", "--force"), ("remove", "pdf", "--yes")):
        assert project.error(*words)["code"] == "linked-path"
    assert contents(outside) == before


def test_a_skill_that_is_a_link_is_replaced_and_its_target_left(project, user):
    write_files(outside := user.folder / "outside", {"SKILL.md": "Mine"})
    shutil.rmtree(folder := project.get("pdf"))
    folder.symlink_to(outside)
    assert project.findings(1) == [("skill-unreadable", ".agents/skills/pdf")]

    project.skill("install", "--force")
    assert (project.verdicts(), contents(outside)) == ({"pdf": "active"}, {"SKILL.md": b"Mine"})


@pytest.mark.parametrize(
    ("name", "extra", "version"),
    [("off", "version: 1.10\n", "1.10"), ("007", "metadata:\n  version: 2.20 # new\n", "2.20")],
)
def test_a_name_and_a_version_are_taken_as_written(project, name, extra, version):
    added = project.json("add", project.source(name, {"SKILL.md": skill_text(name, extra=extra)}))
    assert (added["name"], added["version"]) == (name, version)
