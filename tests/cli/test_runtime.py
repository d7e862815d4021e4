import pytest

from tests.support.runtimes import give_runtime, installer_env
from tests.support.user import write_files


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_runtime_needs_approval_and_unchanged_files(user):
    def state():
        return {runtime["name"]: runtime["state"] for runtime in user.json("runtime", "list")}["claude"]

    repo, model = user.repo(), user.steps()
    assert state() == "not-installed"
    asked = user.terret("runtime", "add", "claude", env=installer_env(), code=2)
    assert "sha256:" in asked.stderr and "--yes" in asked.stderr and state() == "not-approved"
    refused = user.json("run", "Go", "--model", model, "--runtime", "claude", cwd=repo, code=1)
    assert "not approved" in refused["failure"]["message"]

    added = user.json("runtime", "add", "claude", "--yes")
    assert added["ready"] and added["digest"] in asked.stderr
    assert [check["status"] for check in added["checks"]] == ["passed"] * 6

    script = user.terret_home / "runtimes/claude/node_modules" / added["package"] / "dist/index.js"
    script.touch()
    assert state() == "ready"
    script.write_text(script.read_text() + "\n// edited")
    assert user.json("runtime", "check", "claude", code=1)["state"] == "changed"
    refused = user.json("run", "Go", "--model", model, "--runtime", "claude", cwd=repo, code=1)
    assert refused["failure"]["category"] == "runtime-not-ready"

    assert user.json("runtime", "remove", "claude")["state"] == "not-installed"
    assert added["digest"] not in (user.terret_home / "approvals.json").read_text()


def test_a_runtime_of_the_catalogue_runs_under_another_name(user):
    give_runtime(user, "claude")
    added = user.json("runtime", "add", "claude", "--as", "claude-v1", "--yes")
    assert (added["name"], added["ready"], added["conformance"]) == ("claude-v1", True, "conformant")
    preview = user.json("run", "Go", "--dry-run", "--runtime", "claude-v1", "--model", user.steps(), cwd=user.repo())
    assert preview["resolved"]["runtime"] == "claude-v1"
    assert user.json("runtime", "add", "codex", "--as", "claude-v1", code=2)["error"]["code"] == "name-taken"

    user.terret("runtime", "remove", "claude-v1")
    ready = [runtime["name"] for runtime in user.json("runtime", "list") if runtime["ready"]]
    assert ready == ["builtin", "claude"]
    assert user.json("resource", "get", "Policy", "default")["spec"]["runtimes"] == [{"name": "claude"}]


def test_an_old_node_is_refused_with_the_version_that_is_needed(user):
    write_files(user.folder, {"bin/node": "#!/bin/sh\necho 20.1.0 /usr/bin/node\n"})
    (user.folder / "bin/node").chmod(0o755)
    error = user.json("runtime", "add", "claude", env={"PATH": f"{user.folder}/bin:{user.env['PATH']}"}, code=1)[
        "error"
    ]
    assert "20.1.0" in error["message"] and "22 or later" in error["next"]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (("add", "nope"), "unknown-runtime"),
        (("remove", "builtin"), "builtin-runtime"),
        (("add", "claude", "--as", "../x"), "bad-name"),
        (("add", "builtin", "--subscription"), "no-subscription"),
    ],
)
def test_bad_names(user, words, code):
    assert user.json("runtime", *words, code=2)["error"]["code"] == code


def test_doctor_on_a_working_machine(user):
    report = user.json("doctor")
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert report["ok"] and (statuses["git"], statuses["model"], statuses["runtime claude"]) == (
        "ok",
        "warning",
        "warning",
    )
