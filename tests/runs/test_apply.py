import os

import pytest

from terret.backends.apply import apply_patch
from terret.backends.patch import Change, read_changes, sensitivity
from terret.base.errors import RefusedError


def run_shell(user, repo, command, *options, code=0):
    return user.json("run", "Go", "--model", user.steps({"shell": command}), *options, cwd=repo, code=code)


def test_a_conflict_changes_nothing_and_other_edits_do_not_matter(user):
    lines = "".join(f"{number}\n" for number in range(20))
    repo = user.repo({"a.txt": "a\n", "z.txt": lines})
    run_id = run_shell(user, repo, "echo agent > a.txt; touch new; sed -i 1s/0/agent/ z.txt")["id"]
    (repo / "z.txt").write_text(lines.replace("0", "mine", 1))
    error = user.json("runs", "apply", run_id, code=1)["error"]
    assert error["code"] == "conflict" and "z.txt" in error["message"]
    assert user.git(repo, "status", "--porcelain") == " M z.txt\n"

    (repo / "z.txt").write_text(lines + "mine\n")
    assert user.json("runs", "apply", run_id)["patch"]["state"] == "applied"
    assert (repo / "z.txt").read_text() == lines.replace("0", "agent", 1) + "mine\n"
    assert "applied already" in user.terret("runs", "apply", run_id, code=1).stderr


def test_sensitive_changes_come_first_and_need_confirmation(user):
    repo = user.repo()
    user.git(repo, "config", "core.hooksPath", "tools/hooks")
    command = "mkdir -p tools/hooks .github/workflows; touch a tools/hooks/pre-push .github/workflows/ci.yml uv.lock"
    receipt = run_shell(user, repo, f"{command}; ln -s /etc/passwd link", "--apply", code=1)
    assert receipt["changedFiles"] == [".github/workflows/ci.yml", "link", "tools/hooks/pre-push", "uv.lock", "a"]
    assert receipt["phase"] == "Succeeded" and "--yes" in receipt["warnings"][0]
    refused = user.terret("runs", "apply", receipt["id"], code=2)
    assert "link  (symbolic link)" in refused.stderr and user.git(repo, "status", "--porcelain") == ""
    user.terret("runs", "apply", receipt["id"], "--yes")
    assert os.readlink(repo / "link") == "/etc/passwd"


def test_discard_and_gc_never_drop_a_patch_unasked(user):
    repo = user.repo()
    discarded, kept = (run_shell(user, repo, "touch new")["id"] for _ in range(2))
    assert [run["id"] for run in user.json("runs", "list", cwd=repo)] == [kept, discarded]
    assert user.json("runs", "list", cwd=user.repo(name="other")) == []
    assert user.json("runs", "discard", discarded)["patch"]["state"] == "discarded"
    for verb in ("apply", "diff"):
        assert "discarded" in user.terret("runs", verb, discarded, code=1).stderr
    assert user.json("run", "More", "--continue", discarded, code=2)["error"]["code"] == "cannot-continue"

    assert user.json("gc") == {"removedRuns": [], "keptRuns": []}
    assert user.json("gc", "--older-than", "0") == {"removedRuns": [discarded], "keptRuns": [kept]}
    assert "new file" in user.json("runs", "diff", kept)["diff"]
    assert f"not applied: {kept}" in user.terret("gc", "--older-than", "0", "--unapplied").stdout
    assert [path for path in (user.terret_home / "runs").iterdir() if path.is_dir()] == []


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", "sub/.GIT/config", ".terret/x", "../escape", "link/file"])
def test_a_patch_cannot_leave_the_projects_own_files(user, path):
    repo = user.repo()
    (repo / "link").symlink_to(user.home)
    patch = user.folder / "patch"
    section = "diff --git a/{0} b/{0}\nnew file mode 100644\n--- /dev/null\n+++ b/{0}\n@@ -0,0 +1 @@\n+x\n"
    patch.write_text(section.format("innocent") + section.format(path))
    with pytest.raises(RefusedError) as refused:
        apply_patch(repo, patch, read_changes(patch), "sha1")
    assert refused.value.code == "unsafe-patch"
    assert not (repo / path).exists() and not (repo / "innocent").exists()


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (".husky/pre-commit", "git hook or setting"),
        ("fixtures/bare/HEAD", "git hook or setting"),
        (".gitlab-ci.yml", "CI file"),
        ("app/.claude/settings.json", "agent or editor setting"),
        (".mcp.json", "agent or editor setting"),
        ("_agents/skills.lock.json", "lock file"),
        ("web/package-lock.json", "lock file"),
        ("src/lock.py", None),
        ("docs/github/workflows.md", None),
    ],
)
def test_which_changes_are_sensitive(path, reason):
    assert sensitivity(Change(path, "modified")) == reason
