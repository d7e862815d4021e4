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
    ("text", "code"), [(json.dumps({"version": 2}), "newer-format"), ("{", "damaged-store"), ("[]", "damaged-store")]
)
def test_settings_that_cannot_be_read_are_left_untouched(user, text, code):
    user.terret_home.mkdir()
    (user.terret_home / "settings.json").write_text(text)
    assert user.json("config", "set", "verify", "true", code=2)["error"]["code"] == code
    assert (user.terret_home / "settings.json").read_text() == text
