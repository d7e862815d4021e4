"""`terret check` as it is typed."""

import json
import os
import shlex

import pytest
import yaml

from tests.hub.checks.samples import HUB, package, skill
from tests.support.user import PROJECT, write_files

SKILL = "app/_agents/skills/deploy/SKILL.md"


def test_an_error_fails_and_a_warning_only_when_strict(user):
    root = user.repo({"AGENTS.md": "See `src/gone.py`.\n", "a/AGENTS.md": "\n[b](gone.md)\n", "b/AGENTS.md": "Hi"})
    assert user.terret("check", cwd=root, code=1).stdout.splitlines() == [
        "AGENTS.md:1: warning: `src/gone.py` does not exist. [stale-path]",
        "a/AGENTS.md:2: error: gone.md leads nowhere: there is no a/gone.md. [broken-link]",
        "1 error, 1 warning.",
    ]
    assert user.json("check", "--ignore", "broken-link", cwd=root) == {
        "findings": [
            {
                "rule": "stale-path",
                "severity": "warning",
                "file": "AGENTS.md",
                "line": 1,
                "message": "`src/gone.py` does not exist.",
            }
        ]
    }
    user.terret("check", "--ignore", "broken-link", "--strict", cwd=root, code=1)
    assert user.terret("check", "--strict", root / "b").stdout == "No problems in 1 file.\n"


def test_bad_input(user):
    root = user.repo()
    assert "terret init" in user.terret("check", cwd=root).stdout
    assert user.json("check", cwd=user.home, code=2)["error"]["code"] == "not-a-repository"
    for arguments in (["missing"], ["--ignore", "no-such-rule"], ["--sarif"]):
        assert user.json("check", *arguments, cwd=root, code=2)["error"]["code"] == "usage"


def test_odd_names_and_contents_give_findings(user):
    root = user.repo({"a\x1b[2J\n/AGENTS.md": "[a](%00.md) [b](%0A.md) [c](" + "n" * 5000 + ".md)"}, commit=False)
    write_files(root, {os.fsdecode(b"\xff/AGENTS.md"): "[a](gone.md)", "b/AGENTS.md": "[" * 50_000 + "`" * 999})
    output = user.terret("check", "--ignore", "vendor-cut", cwd=root, code=1).stdout
    assert "\x1b" not in output
    assert output.splitlines()[-1] == "4 errors, 0 warnings."


def test_test_data_is_named_and_checked_only_on_request(user):
    root = user.repo({"tests/fixtures/bad/SKILL.md": skill("bad", '""')})
    assert "tests/fixtures/bad/SKILL.md" in user.terret("check", "--strict", cwd=root).stderr
    assert "skill-description" in user.terret("check", "tests/fixtures", cwd=root, code=1).stdout


def test_sarif(user):
    root = user.repo({"my app/AGENTS.md": "\n[a](gone.md)\n"})
    document = json.loads(user.terret("check", "--sarif", cwd=root, code=1).stdout)
    (run,) = document["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (document["version"], result["level"]) == ("2.1.0", "error")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "broken-link"
    assert (place["artifactLocation"]["uri"], place["region"]) == ("my%20app/AGENTS.md", {"startLine": 2})


@pytest.mark.parametrize(
    ("mark", "encoding", "end"), [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\r")]
)
def test_fix_changes_only_what_is_mechanical(user, mark, encoding, end):
    before = """
--- \nname: deploy
description: Use when: "shipping" é
---
[a](../../../../docs/guide.md#guide "t") [b](/docs/GUIDE.md) `[c](/docs/GUIDE.md)` [d](docs/guide.md)
[e](#a-b) [f](gone.md)
# A & B"""
    after = """---
name: deploy
description: "Use when: \\"shipping\\" é"
---
[a](/docs/guide.md#guide "t") [b](/docs/guide.md) `[c](/docs/GUIDE.md)` [d](/docs/guide.md)
[e](#a--b) [f](gone.md)
# A & B"""
    root = user.repo(HUB | {SKILL: (mark + before.replace("\n", end)).encode(encoding)})
    (root / SKILL).chmod(0o600)
    assert "corrects 7" in user.terret("check", cwd=root, code=1).stderr
    findings = user.json("check", "--fix", cwd=root, code=1)["findings"]
    assert (root / SKILL).read_bytes() == (mark + after.replace("\n", end)).encode(encoding)
    assert (root / SKILL).stat().st_mode & 0o777 == 0o600
    assert [(f["rule"], f["line"]) for f in findings if f["line"] > 1] == [("broken-link", 6)]
    assert user.git(root, "status", "--short") == f" M {SKILL}\n"


def test_fix_keeps_a_symbolic_link(user):
    root = user.repo({"CLAUDE.md": "[a](Guide.md)", "guide.md": ""}, commit=False)
    (root / "AGENTS.md").symlink_to("CLAUDE.md")
    user.terret("check", "--fix", "--strict", cwd=root)
    assert (root / "AGENTS.md").is_symlink()
    assert (root / "CLAUDE.md").read_text() == "[a](guide.md)"


def test_installed_skills_and_synced_copies_are_reported_once_and_never_fixed(user):
    root = user.repo(HUB)
    write_files(user.home, {"pdf/SKILL.md": skill("pdf", "Use when: reading", "[a](gone.md)")})
    write_files(root, {SKILL: skill(body="[a](/docs/GUIDE.md) [b](../../CODE_STRUCTURE.md)")})
    for command in (["skill", "add", user.home / "pdf"], ["skill", "trust", "pdf", "--yes"], ["skill", "install"]):
        user.terret(*command, cwd=root)
    user.terret("sync", cwd=root)
    assert (root / ".claude/skills/pdf/SKILL.md").is_file()
    user.commit(root)
    findings = user.json("check", cwd=root, code=1)["findings"]
    assert [(f["file"], f["severity"]) for f in findings] == [
        (".agents/skills/pdf/SKILL.md", "warning"),
        (SKILL, "error"),
    ]
    user.terret("check", "--fix", cwd=root)
    assert user.git(root, "status", "--short") == f" M {SKILL}\n"


def test_the_hook_stops_a_commit_that_deletes_a_linked_file(user):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    assert hook["always_run"] and not hook["pass_filenames"]
    root = user.repo({"AGENTS.md": "[a](a.md) `npm run build`", "a.md": "", "package.json": package("build")})
    command = shlex.join([*user.launcher, *hook["entry"].split()[1:]])
    write_files(root, {".git/hooks/pre-commit": f"#!/bin/sh\nexec {command}\n"})
    (root / ".git/hooks/pre-commit").chmod(0o755)
    user.commit(root)
    user.git(root, "rm", "-q", "a.md")
    assert "broken-link" in user.run("git", "commit", "-m", "Remove", cwd=root, code=1).stderr


def test_the_base_rules_are_reported_once_after_sync(user):
    base = "app/_agents/_harness/AGENTS.md"
    root = user.repo(HUB | {base: "See [the guide](../../../docs/guide.md), [plans](PLANS.md) and [this](gone.md)."})
    user.terret("sync", cwd=root)
    assert "gone.md" in (root / "app/.claude/rules/terret.md").read_text()
    findings = user.json("check", "--ignore", "deep-link", cwd=root, code=1)["findings"]
    assert [(f["file"], f["rule"]) for f in findings] == [(base, "broken-link")]


@pytest.mark.parametrize(("name", "folder"), [("docs/old/{}/a.md", "docs/old"), ("docs/api/a{}.md", "docs/api")])
def test_many_stale_paths_in_one_folder_are_one_warning(user, name, folder):
    names = [*map(name.format, range(10)), f"{folder}/b.log", "docs/c.md", "docs/d.md"]
    root = user.repo({"AGENTS.md": "\n".join(f"- `{n}`" for n in names), "docs/api/b.md": "", ".gitignore": "*.log"})
    first, *others = user.json("check", cwd=root)["findings"]
    assert first["message"] == f"`{names[0]}` does not exist. The same goes for 9 more paths in `{folder}/`."
    assert [finding["line"] for finding in (first, *others)] == [1, 12, 13]
