import json
import shutil

import pytest

from tests.support.provider import Provider
from tests.support.runtimes import give_runtime
from tests.support.user import write_files

MODEL = "anthropic:claude-sonnet-4-5"


def failure(user, *options, **more):
    receipt = user.json("run", "Go", *options, cwd=user.repo(), code=1, **more)
    assert receipt["phase"] == "Failed" and receipt["failure"]["next"]
    assert user.json("runs", "show", receipt["id"]) == receipt
    return receipt["failure"]


@pytest.mark.slow
def test_a_refused_key(user, runtime):
    with Provider() as provider:
        env = provider.env("anthropic") | {"ANTHROPIC_API_KEY": "sk-wrong-0123456789"}
        found = failure(user, "--model", MODEL, "--runtime", runtime, env=env)
    assert found["category"] == "model" and "401" in found["message"] and "ANTHROPIC_API_KEY" in found["next"]
    assert "sk-wrong" not in json.dumps(found) and len(provider.requests) < 5


@pytest.mark.parametrize("fault", ["429", "cut"])
@pytest.mark.slow
def test_a_failure_that_repeats_ends_the_run(user, runtime, fault):
    with Provider() as provider:
        provider.fail(429, headers={"retry-after": "0"}, times=None) if fault == "429" else provider.cut(times=None)
        found = failure(user, "--model", MODEL, "--runtime", runtime, env=provider.env("anthropic"))
    assert found["category"] == "model" and fault in found["message"]
    assert 1 < len(provider.requests) < 15


@pytest.mark.slow
def test_a_passing_provider_error_is_retried(user):
    with Provider(user.script({"say": "A long answer. " * 50})) as provider:
        provider.fail(529, headers={"retry-after": "0"})
        provider.cut()
        receipt = user.json("run", "Go", "--model", MODEL, cwd=user.repo(), env=provider.env("anthropic"))
    assert (receipt["phase"], len(provider.requests)) == ("Succeeded", 3)
    assert receipt["result"] == ("A long answer. " * 50).strip()


@pytest.mark.slow
@pytest.mark.parametrize(("option", "limit", "key"), [("--max-tokens", 5000, None), ("--max-cost", 0.02, "costUsd")])
def test_a_budget_ends_an_endless_agent(user, option, limit, key):
    rules = ({"when": {"step": step}, "shell": f"touch file-{step}"} for step in range(50))
    with Provider(user.script(*rules)) as provider:
        options = ("--model", MODEL, option, limit)
        receipt = user.json("run", "Go", *options, cwd=user.repo(), env=provider.env("anthropic"), code=1)
    usage = receipt["usage"]
    assert receipt["failure"]["category"] == "budget" and "file-0" in receipt["changedFiles"]
    assert 0 < (usage[key] if key else usage["inputTokens"] + usage["outputTokens"]) <= limit


def test_missing_usage_is_never_reported_as_metered(user):
    with Provider() as provider:
        provider.omit_usage(times=None)
        options = ("--model", "openai-chat:local", "--max-tokens", "100000")
        receipt = user.json("run", "Go", *options, cwd=user.repo(), env=provider.env("openai-chat"), code=1)
    assert (receipt["usage"]["state"], receipt["failure"]["category"]) == ("unavailable", "accounting")


@pytest.mark.parametrize(
    ("options", "category", "words"),
    [
        (["--model", "openai:gpt-5"], "model", "OPENAI_API_KEY"),
        (["--model", "anthropic:no-such-model", "--max-cost", "1"], "budget", "price"),
        (["--model", MODEL, "--runtime", "claude"], "runtime-not-ready", "terret runtime add claude"),
        (["--model", MODEL, "--runtime", "nope"], "runtime-not-ready", "builtin, claude"),
        (["--model", "google:gemini-2.5-pro", "--runtime", "claude"], "policy-denied", "anthropic:"),
    ],
)
def test_a_refused_run_has_a_receipt(user, options, category, words):
    keys = {"ANTHROPIC_API_KEY": "dummy", "GEMINI_API_KEY": "dummy"}
    nowhere = dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), "http://127.0.0.1:9")
    found = failure(user, *options, env=keys | nowhere)
    assert found["category"] == category and words in found["message"] + found["next"]


def test_a_runtime_that_dies_at_start_is_reported_with_its_own_error(user):
    give_runtime(user, "claude")
    installed = user.terret_home / "runtimes/claude"
    shared = installed.resolve()
    installed.unlink()
    record = json.loads((shared / "installation.json").read_text()) | {"node": str(user.home / "bin/node")}
    write_files(installed, {"installation.json": json.dumps(record)})
    (installed / "node_modules").symlink_to(shared / "node_modules")
    write_files(user.home, {"bin/node": "#!/bin/sh\necho 'libstdc++.so.6: version not found' >&2\nexit 9\n"})
    (user.home / "bin/node").chmod(0o755)
    found = failure(user, "--model", user.steps(), "--runtime", "claude")
    assert found["category"] == "startup"
    assert found["message"] == "Claude Code could not start (exit code 9): libstdc++.so.6: version not found"


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"])
def test_a_machine_without_a_sandbox_refuses_with_the_fix(user, bwrap):
    programs = user.folder / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    if bwrap:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{bwrap}\n")
        (programs / "bwrap").chmod(0o755)
    found = failure(user, "--model", user.steps(), env={"PATH": str(programs)})
    assert ("uid map" if bwrap else "not installed") in found["message"]
    assert ("user namespaces" if bwrap else "apt install bubblewrap") in found["next"] and "--no-sandbox" in found[
        "next"
    ]
    report = user.json("doctor", env={"PATH": str(programs)}, code=1)
    assert [check["next"] for check in report["checks"] if check["status"] == "error"] == [found["next"]]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["Go"], "no-model", "terret config set model"),
        (["  ", "--model", MODEL], "empty-prompt", "Say what to do"),
        (["caf\udce9", "--model", MODEL], "bad-encoding", "iconv"),
        (["Go", "--model", MODEL, "--continue", "abc"], "unknown-run", "terret runs list"),
        (["Go", "--model", MODEL, "--deployment", "d"], "usage", "--harness"),
        (["Go", "--model", MODEL, "--max-cost", "nan"], "usage", "terret run -h"),
        (["Go", "--model", MODEL, "--timeout", "0"], "usage", "terret run -h"),
    ],
)
def test_bad_input_stores_no_run(user, arguments, code, words):
    error = user.json("run", *arguments, cwd=user.repo(), code=2)["error"]
    assert error["code"] == code and words in error["next"]
    assert user.json("runs", "list") == []


def test_a_folder_that_is_no_repository(user):
    done = user.terret("run", "Go", "--model", user.steps(), code=2)
    assert "not inside a git repository" in done.stderr and "git init" in done.stderr
