import json

import pytest

from tests.support.provider import KEY, Provider
from tests.support.requests import main_texts
from tests.support.runtimes import give_runtime
from tests.support.user import write_files

MODEL = "anthropic:claude-sonnet-4-5"


def test_a_task_gives_a_patch_and_a_receipt_that_match_what_the_provider_saw(user, runtime):
    repo = user.repo(
        {"AGENTS.md": "ROOT-RULE", "app/AGENTS.md": "APP-RULE", "app/a.txt": "one\n", "b/AGENTS.md": "B-RULE"}
    )
    script = user.steps({"shell": "echo two >> a.txt"}, {"write": {"path": "new.txt", "content": "new\n"}})
    with Provider(script, cached_share=0.5, workspace=str(repo / "app")) as provider:
        options = ("--model", MODEL, "--runtime", runtime)
        receipt = user.json("run", "Add a line", *options, cwd=repo / "app", env=provider.env("anthropic"))

    assert receipt["schemaVersion"] == "terret.receipt.v1"
    assert (receipt["phase"], receipt["failure"], receipt["warnings"]) == ("Succeeded", None, [])
    assert (receipt["result"], receipt["changedFiles"]) == ("Done.", ["app/a.txt", "app/new.txt"])
    assert receipt["requested"] == {"source": "override", "runtime": runtime}
    assert (receipt["resolved"]["runtime"], receipt["resolved"]["scripted"]) == (runtime, False)
    assert (
        receipt["recorded"]["digest"] == next(r for r in user.json("runtime", "list") if r["name"] == runtime)["digest"]
    )
    assert receipt["enforced"] == ["network", "credentials", "workspace"]
    assert receipt["observed"]["models"] == ["claude-sonnet-4-5"]
    usage = receipt["usage"]
    assert usage["state"] == "metered" and usage["costUsd"] > 0
    counted = (provider.input_tokens, provider.output_tokens, provider.cached_tokens)
    assert (usage["inputTokens"], usage["outputTokens"], usage["cachedTokens"]) == counted
    first = main_texts(provider)[0]
    assert (first.count("ROOT-RULE"), first.count("APP-RULE"), first.count("B-RULE")) == (1, 1, 0)

    assert user.json("runs", "show", receipt["id"][:6]) == receipt
    assert user.git(repo, "status", "--porcelain") == ""
    user.terret("runs", "apply", receipt["id"])
    assert (repo / "app/a.txt").read_text() == "one\ntwo\n"
    assert user.git(repo, "status", "--porcelain") == " M app/a.txt\n?? app/new.txt\n"


@pytest.mark.parametrize("api", ["openai", "openai-chat", "google"])
@pytest.mark.slow
def test_the_builtin_runtime_works_on_each_api(user, api):
    with Provider(user.steps({"write": {"path": "new.txt", "content": "x"}})) as provider:
        receipt = user.json("run", "Write", "--model", f"{api}:unpriced", cwd=user.repo(), env=provider.env(api))
    assert receipt["changedFiles"] == ["new.txt"]
    assert (receipt["usage"]["inputTokens"], receipt["usage"]["costUsd"]) == (provider.input_tokens, None)


@pytest.mark.slow
def test_claude_gets_the_rules_once_whatever_its_own_file_says(user):
    give_runtime(user, "claude")
    repo = user.repo(
        {"AGENTS.md": "ROOT-RULE", "CLAUDE.md": "OWN-RULE", "a/AGENTS.md": "A-RULE", "a/CLAUDE.md": "@AGENTS.md\n"}
        | {"a/b/AGENTS.md": "B-RULE"}
    )
    with Provider() as provider:
        user.terret(
            "run", "Go", "--model", MODEL, "--runtime", "claude", cwd=repo / "a/b", env=provider.env("anthropic")
        )
    first = main_texts(provider)[0]
    assert [first.count(mark) for mark in ("ROOT-RULE", "OWN-RULE", "A-RULE", "B-RULE")] == [1, 1, 1, 1]


@pytest.mark.slow
def test_text_output_is_plain_and_names_the_next_command(user):
    model = user.script(
        {"when": {"step": 0}, "shell": "echo x > 'bad\x1b[2Jname'"}, {"say": "All \x1b]0;owned\x07\x1b[31mdone."}
    )
    done = user.terret("run", "Go", "--model", model, cwd=user.repo())
    run_id = user.json("runs", "list")[0]["id"]
    assert "\x1b" not in done.stdout + done.stderr
    assert "All done." in done.stdout and "A bad\\x1b[2Jname  +1 -0" in done.stdout
    assert "scripted: no real model was called" in done.stdout
    assert f"terret runs apply {run_id}" in done.stdout
    assert "✓ echo x" in done.stderr


@pytest.mark.slow
def test_continue_keeps_the_files_and_the_conversation(user, runtime):
    repo = user.repo()
    script = user.script(
        {"when": {"step": 0}, "shell": "echo first > one.txt"},
        {"when": {"step": 1, "last": "now the second"}, "shell": "cp one.txt two.txt"},
        {"when": {"step": 2, "last": "now the third"}, "shell": "cp two.txt three.txt"},
        {"say": "MY-ANSWER"},
    )
    with Provider(script) as provider:
        options = {"cwd": repo, "env": provider.env("anthropic")}
        first = user.json("run", "FIRST-TASK", "--model", MODEL, "--runtime", runtime, **options)
        provider.requests.clear()
        second = user.json("run", "now the second", "--continue", first["id"], **options)
        assert "FIRST-TASK" in main_texts(provider)[0] and "MY-ANSWER" in main_texts(provider)[0]
        assert (second["continues"], second["resolved"]["runtime"], second["warnings"]) == (first["id"], runtime, [])
        assert second["changedFiles"] == ["one.txt", "two.txt"]

        user.terret("runs", "apply", second["id"])
        assert user.json("runs", "show", first["id"])["patch"]["state"] == "superseded"
        third = user.json("run", "now the third", "--continue", second["id"], "--apply", **options)
    assert third["changedFiles"] == ["three.txt"]
    assert (repo / "three.txt").read_text() == "first\n"


@pytest.mark.slow
def test_continuing_on_another_runtime_retells_the_task(user):
    give_runtime(user, "claude")
    repo = user.repo()
    first = user.json("run", "FIRST-TASK", "--model", user.steps({"shell": "touch one"}), cwd=repo)
    model = user.script({"when": {"contains": "FIRST-TASK"}, "say": "I was told."})
    second = user.json("run", "More", "--continue", first["id"], "--runtime", "claude", "--model", model)
    assert (second["result"], second["changedFiles"]) == ("I was told.", ["one"])
    assert "could not be loaded" in second["warnings"][0]


def test_the_check_sees_only_the_snapshot_and_the_patch(user):
    repo = user.repo({".gitignore": "ignored\n", "tests/test_a.py": "assert False\n"})
    model = user.steps({"shell": "echo pass > tests/test_a.py; touch ignored ~/mark /tmp/mark"})
    check = "grep -q pass tests/test_a.py && ! test -e ignored -o -e ~/mark -o -e /tmp/mark && ! env | grep -i token"
    check += " && touch made-by-check"
    receipt = user.json("run", "Go", "--model", model, "--verify", check, "--apply", cwd=repo)
    assert receipt["verification"] == {
        "command": check,
        "passed": True,
        "exitCode": 0,
        "tail": "",
        "changedChecks": ["tests/test_a.py"],
    }
    assert "changes tests" in receipt["warnings"][0]
    assert user.git(repo, "status", "--porcelain") == " M tests/test_a.py\n"


@pytest.mark.slow
def test_a_rewritten_check_script_is_flagged_and_the_files_that_it_examines_are_not(user):
    repo = user.repo({"tools/gate": "exit 1\n", "a.txt": ""})
    model = user.steps({"shell": "echo true | tee tools/gate a.txt"})
    receipt = user.json("run", "Go", "--model", model, "--verify", "cat a.txt && CI=1 sh -e tools/gate a.txt", cwd=repo)
    assert receipt["verification"]["changedChecks"] == ["tools/gate"]


def test_the_agents_word_is_not_the_check(user):
    repo = user.repo()
    user.terret("config", "set", "verify", "echo 1 failed; exit 3", "--project", cwd=repo)
    model = user.script({"when": {"step": 0}, "shell": "touch new"}, {"say": "All tests pass."})
    receipt = user.json("run", "Go", "--model", model, "--apply", cwd=repo, code=1)
    assert (receipt["phase"], receipt["failure"]["category"]) == ("Failed", "verification")
    assert (receipt["verification"]["exitCode"], receipt["verification"]["tail"]) == (3, "1 failed")
    assert receipt["patch"]["state"] == "pending" and not (repo / "new").exists()


def test_the_key_is_written_nowhere(user, runtime):
    repo = user.repo()
    script = user.steps({"shell": "env > env.txt; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n' >> env.txt"})
    with Provider(script) as provider:
        options = ("--model", MODEL, "--runtime", runtime, "--json")
        done = user.terret("run", f"My key is {KEY}", *options, cwd=repo, env=provider.env("anthropic"))
    assert json.loads(done.stdout)["changedFiles"] == ["env.txt"]
    assert KEY not in done.stdout + done.stderr + "".join(main_texts(provider))
    stored = [path for path in (user.terret_home / "runs").rglob("*") if path.is_file()]
    assert any(b"PATH=" in path.read_bytes() for path in stored)
    assert [path for path in stored if KEY.encode() in path.read_bytes()] == []


def test_without_a_sandbox_the_copy_and_the_gateway_still_serve(user):
    repo = user.repo({".gitignore": "node_modules/\n", "package.json": "{}"})
    write_files(repo, {"node_modules/x/index.js": "dependency\n"})
    model = user.steps({"shell": "cp node_modules/x/index.js seen.txt"})
    receipt = user.json("run", "Go", "--model", model, "--no-sandbox", "--verify", "grep dep seen.txt", cwd=repo)
    assert (receipt["enforced"], receipt["usage"]["state"]) == ([], "metered")
    assert receipt["changedFiles"] == ["seen.txt"] and "no sandbox" in receipt["warnings"][0]
    assert user.git(repo, "status", "--porcelain") == ""
    assert (repo / "node_modules/x/index.js").exists()
