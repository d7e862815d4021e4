import json

import pytest


def test_a_projects_setting_outranks_the_users_in_every_worktree(user):
    repo = user.repo()
    user.git(repo, "worktree", "add", "-q", "../linked")
    user.terret("config", "set", "model", "openai:a")
    user.terret("config", "set", "model", "anthropic:b", "--project", cwd=repo)
    user.terret("config", "set", "sandbox.include", "a b", "c")
    assert user.json("config", "get") == {"model": "openai:a", "sandbox.include": ["a b", "c"]}
    assert user.terret("config", "get", "model", cwd=user.home / "linked").stdout == "anthropic:b\n"
    assert user.json("config", "unset", "model", "--project", cwd=repo) == {"model": "openai:a"}
    assert user.git(repo, "status", "--porcelain", "--ignored") == ""


@pytest.mark.slow
def test_a_run_uses_the_stored_defaults(user):
    script = user.steps().removeprefix(f"script:{user.folder}/")
    user.terret("config", "set", "model", f"script:{script}")
    user.terret("config", "set", "runtime", "builtin")
    user.terret("config", "set", "verify", "false")
    receipt = user.json("run", "-", "--verify", "", cwd=user.repo(), stdin="From stdin")
    assert (receipt["prompt"], receipt["resolved"]["scripted"], receipt["verification"]) == ("From stdin", True, None)
    assert receipt["requested"] == {"source": "agent-default", "runtime": "builtin"}


@pytest.mark.parametrize(
    "words",
    [("colour", "red"), ("model", "gpt"), ("runtime", "nope"), ("verify", "make", "test"), ("sandbox.memory", "0")],
)
def test_a_bad_setting_is_refused_when_it_is_stored(user, words):
    assert user.json("config", "set", *words, code=2)["error"]["next"]
    assert user.json("config", "get") == {}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (json.dumps({"version": 2}), "newer-format"),
        ("{", "damaged-store"),
        ("[]", "damaged-store"),
        (json.dumps({"version": 1, "user": []}), "damaged-store"),
    ],
)
def test_settings_that_cannot_be_read_are_left_untouched(user, text, code):
    user.terret_home.mkdir()
    (user.terret_home / "settings.json").write_text(text)
    assert user.json("config", "set", "verify", "true", code=2)["error"]["code"] == code
    assert (user.terret_home / "settings.json").read_text() == text


@pytest.mark.parametrize("wrong", [[], {"sha256:0": "yes"}, {"sha256:0": {}}])
@pytest.mark.parametrize("flag", ["--yes", "--revoke"])
def test_approvals_of_the_wrong_shape_are_left_untouched(user, wrong, flag):
    repo, file = user.repo({".mcp.json": "{}"}), user.terret_home / "approvals.json"
    user.terret("approve", ".mcp.json", "--yes", cwd=repo)
    file.write_text(text := json.dumps(dict.fromkeys(json.loads(file.read_text()), wrong) | {"version": 1}))
    assert user.json("approve", ".mcp.json", flag, cwd=repo, code=2)["error"]["code"] == "damaged-store"
    assert file.read_text() == text


def test_a_home_under_a_user_who_does_not_exist_is_refused(user):
    error = user.json("config", "set", "verify", "true", env={"TERRET_HOME": "~no-such-user/terret"}, code=2)["error"]
    assert "TERRET_HOME" in error["message"]
