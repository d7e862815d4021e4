import os
import shutil
import sys

import pytest

from terret.backends.apply import Application
from terret.backends.patch import sensitivity
from terret.base.errors import RefusedError
from tests.support.user import write_files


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


@pytest.mark.slow
def test_an_apply_that_fails_or_is_killed_midway_loses_nothing(user):
    repo = user.repo({".gitignore": "*.pyc\n", "a.txt": "a\n", "cli/main.py": "main\n", "z.txt": "z\n"})
    write_files(repo, {"cli/m.pyc": "", "a.txt": "a\nuncommitted\n"})
    (repo / "a.txt").chmod(0o600)
    run_id = run_shell(user, repo, "rm -r cli; echo x > cli; sed -i 1s/a/A/ a.txt; echo Z > z.txt")["id"]
    assert user.json("runs", "apply", run_id, code=1)["error"]["code"] == "apply-failed"
    assert (
        user.git(repo, "status", "--porcelain") == " M a.txt\n" and (repo / "a.txt").read_text() == "a\nuncommitted\n"
    )

    (repo / "cli/m.pyc").unlink()
    die = f"""import os, sys; from terret.cli.main import main
sys.addaudithook(lambda event, args: event == "os.rename" and args[1] == "{repo}/z.txt" and os._exit(9)); main()"""
    user.run(sys.executable, "-c", die, "runs", "apply", run_id, code=9)
    assert ((repo / "cli").read_text(), (repo / "z.txt").read_text()) == ("x\n", "z\n")
    user.terret("runs", "apply", run_id)
    assert user.git(repo, "status", "--porcelain") == " M a.txt\n D cli/main.py\n M z.txt\n?? cli\n"
    assert ((repo / "a.txt").read_text(), (repo / "a.txt").stat().st_mode & 0o777) == ("A\nuncommitted\n", 0o600)


@pytest.mark.slow
def test_a_continuation_applies_after_the_run_that_it_includes(user):
    repo = user.repo({"a.txt": "a\n"})
    model = user.script(
        {"when": {"step": 0}, "shell": "echo b >> a.txt; touch draft"},
        {"when": {"last": "More"}, "shell": "echo c >> a.txt; rm draft"},
        {"say": "Done."},
    )
    first = user.json("run", "Go", "--model", model, cwd=repo)["id"]
    second = user.json("run", "More", "--continue", first)["id"]
    user.terret("runs", "apply", first)
    user.terret("runs", "apply", second)
    assert (repo / "a.txt").read_text() == "a\nb\nc\n" and not (repo / "draft").exists()


@pytest.mark.slow
def test_work_whose_patch_could_not_be_taken_is_kept_and_taken_later(user):
    refuse = 'case "$1" in diff-index) echo "No space left on device" >&2; exit 128;; esac'
    write_files(user.folder, {"bin/git": f'#!/bin/sh\n{refuse}\nexec {shutil.which("git")} "$@"\n'})
    (user.folder / "bin/git").chmod(0o755)
    repo, env = user.repo(), {"PATH": f"{user.folder}/bin:{user.env['PATH']}"}
    deep = f"mkdir -p /tmp/{'d/' * 1500} ~/.terret-agent/{'d/' * 1500}"
    receipt = user.json("run", "Go", "--model", user.steps({"shell": f"touch new; {deep}"}), cwd=repo, env=env, code=1)
    assert receipt["failure"]["category"] == "integration" and "No space" in receipt["failure"]["message"]
    assert user.json("gc", "--older-than", "0")["keptRuns"] == [receipt["id"]]
    assert user.json("runs", "apply", receipt["id"])["changedFiles"] == ["new"] and (repo / "new").exists()
    assert not (user.terret_home / "runs" / receipt["id"] / "scratch").exists()


@pytest.mark.slow
def test_a_terret_home_inside_the_repository_is_neither_seen_nor_patched(user):
    repo = user.repo()
    user.env["TERRET_HOME"] = str(repo / "state")
    receipt = run_shell(user, repo, "ls > seen; mkdir state; echo {} > state/settings.json", "--apply")
    assert receipt["changedFiles"] == ["seen"] and "state" not in (repo / "seen").read_text()


def test_sensitive_changes_come_first_and_need_confirmation(user):
    repo = user.repo()
    user.git(repo, "config", "core.hooksPath", "tools/hooks")
    write_files(repo, {"scripts/lint": "", "shared/settings.json": "", "shared/notes": ""})
    (repo / "tools/hooks").mkdir(parents=True)
    (repo / "tools/hooks/pre-rebase").symlink_to("../../scripts/lint")
    (repo / ".mcp.json").symlink_to("shared/settings.json")
    user.commit(repo)
    command = "echo x | tee scripts/lint shared/*; mkdir -p .github/workflows"
    command += "; touch a tools/hooks/pre-push .github/workflows/ci.yml uv.lock"
    receipt = run_shell(user, repo, f"{command}; ln -s /etc/passwd link", "--apply", code=1)
    assert receipt["changedFiles"] == [
        *(
            ".github/workflows/ci.yml",
            "link",
            "scripts/lint",
            "shared/settings.json",
            "tools/hooks/pre-push",
            "uv.lock",
        ),
        *("a", "shared/notes"),
    ]
    assert receipt["phase"] == "Succeeded" and "--yes" in receipt["warnings"][0]
    refused = user.terret("runs", "apply", receipt["id"], code=2)
    assert "link  (symbolic link)" in refused.stderr and user.git(repo, "status", "--porcelain") == ""
    user.terret("runs", "apply", receipt["id"], "--yes")
    assert os.readlink(repo / "link") == "/etc/passwd"


@pytest.mark.slow
def test_discard_and_gc_never_drop_a_patch_unasked(user):
    repo = user.repo()
    discarded, kept = (run_shell(user, repo, "touch new")["id"] for _ in range(2))
    assert [run["id"] for run in user.json("runs", "list", cwd=repo)] == [kept, discarded]
    assert user.json("runs", "list", cwd=user.repo(name="other")) == []
    assert user.json("runs", "discard", discarded)["patch"]["state"] == "discarded"
    for verb in ("apply", "diff"):
        assert "discarded" in user.terret("runs", verb, discarded, code=1).stderr
    assert user.json("run", "More", "--continue", discarded, code=2)["error"]["code"] == "cannot-continue"

    job = user.json("job", "run", "--", "true", cwd=repo)["id"]
    nothing = {"removedRuns": [], "keptRuns": [], "removedJobs": [], "removedLoops": [], "keptLoops": []}
    assert user.json("gc", cwd=repo) == nothing
    assert (repo / ".terret/index").exists()
    swept = user.json("gc", "--older-than", "0", cwd=repo)
    assert swept == nothing | {"removedRuns": [discarded], "keptRuns": [kept], "removedJobs": [job]}
    assert not (repo / ".terret/index").exists()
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
        Application(repo, patch, "sha1", user.folder / "stage").apply()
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
    assert sensitivity(path) == reason
