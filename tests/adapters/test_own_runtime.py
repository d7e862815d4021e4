import contextlib
import subprocess
from pathlib import Path

import psutil
import pytest

from terret.base.errors import RunError
from terret.control.registry import find_runtime
from terret.control.store import Resource, put_resources
from terret.runtimes.described import approve_described
from terret.runtimes.description import described_entry, spec_problem
from terret.runtimes.entry import Wiring
from tests.adapters.support import approve_unchecked, describe, listed, statuses
from tests.runs.test_harness import SKILL, harness
from tests.support.provider import Provider
from tests.support.requests import main_texts
from tests.support.running import alive, wait_for
from tests.support.user import write_files

AGENT = Path(__file__).with_name("small_agent.py").read_text()
SETTINGS = '{"url": "{{gatewayUrl}}/v1", "model": {{model|json}}, "system": {{instructions|json}}}'
ALL_PASSED = dict.fromkeys(("turn", "toolCall", "skills", "metering", "cancel", "resume"), "passed")


def describe_small(user, *faults, way="placeholder"):
    settings = SETTINGS if way == "placeholder" else SETTINGS.replace("{{instructions|json}}", '""')
    return describe(
        user,
        "small",
        {"agent.py": AGENT},
        command=["python3", "{{files}}/agent.py", *faults],
        env={"SMALL_KEY": "{{token}}"},
        homeFiles={".small/settings.json": settings},
        instructions=way,
        conversation=".small/history",
        supportOwner="The tools team",
    )


@pytest.mark.slow
def test_a_described_agent_is_checked_approved_and_run(user):
    folder, repo = describe_small(user), user.repo()
    run = ("run", "Go", "--runtime", "small", "--no-context", "--model", user.steps({"shell": "touch new.txt"}))

    asked = user.terret("runtime", "add", "small", code=2).stderr
    assert "Checking" in asked and "The tools team" in asked and "adapter-claimed" in asked and "--yes" in asked
    assert user.json(*run, cwd=repo, code=1)["failure"]["category"] == "runtime-not-ready"

    again = user.terret("runtime", "add", "small", "--yes")
    added = listed(user, "small")
    assert "Checking" not in again.stderr and added["digest"] in asked
    assert added["ready"] and statuses(added) == ALL_PASSED

    receipt = user.json(*run, cwd=repo)
    assert receipt["changedFiles"] == ["new.txt"] and receipt["recorded"]["digest"] == added["digest"]
    assert receipt["support"] == {"owner": "The tools team", "conformance": "conformant"}
    assert len(user.json("runs", "list", "--all")) == 2
    assert not list((user.terret_home / "runtimes").glob("*/repository"))

    (folder / "agent.py").write_text(f"{AGENT}# edited\n")
    assert [listed(user, "small")[key] for key in ("state", "conformance")] == ["changed", "pending"]
    user.terret("runtime", "remove", "small")
    assert (folder / "agent.py").exists() and added["digest"] not in (user.terret_home / "approvals.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["prompt", "session"])
def test_instructions_arrive_once_and_again_when_they_change(user, way):
    describe_small(user, way=way)
    approve_unchecked(user, "small")
    repo = user.repo({"AGENTS.md": "RULE-first\n", "x.harness": harness(), "skills/tidy/SKILL.md": SKILL})
    options = ("--runtime", "small", "--harness", "x.harness", "--model", "openai-chat:local", "--no-context")

    def run(prompt, *more):
        with Provider(user.steps()) as provider:
            receipt = user.json("run", prompt, *options, *more, cwd=repo, env=provider.env("openai-chat"))
        assert (receipt["observed"]["skills"][0]["state"], receipt["warnings"]) == ("inlined", [])
        return receipt["id"], main_texts(provider)[-1]

    second, sent = run("Go on", "--continue", run("FIRST-prompt")[0])
    assert sent.count("RULE-first") == sent.count("FIRST-prompt") == 1
    write_files(repo, {"AGENTS.md": "RULE-changed\n"})
    assert run("Again", "--continue", second)[1].count("RULE-changed") == 1


def test_its_variables_act_inside_the_sandbox_alone(user):
    log = user.folder / "loader"
    env = {"LD_DEBUG": "statistics", "LD_DEBUG_OUTPUT": str(log)}
    describe(user, "loud", {}, command=["sh", "-c", 'echo "SAW-$LD_DEBUG" >&2'], env=env)
    error = user.json("runtime", "add", "loud", code=1)["error"]
    assert "SAW-statistics" in error["message"] and not list(user.folder.glob("loader*"))


def test_instructions_that_no_variable_can_hold_are_refused_with_a_way_out():
    entry = described_entry("mine", {"command": ["run"], "env": {"RULES": "{{instructions}}"}})
    with pytest.raises(RunError, match="do not fit in the variable RULES") as raised:
        entry.setup(Wiring("url", "token", "openai", "model", None, instructions="é" * 70_000))
    assert "homeFiles" in raised.value.next


@pytest.mark.slow
def test_yes_alone_does_not_approve_an_agent_that_fails_checks(user):
    describe_small(user, "deaf", "forgetful")
    error = user.json("runtime", "add", "small", "--yes", code=1)["error"]
    assert error["code"] == "non-conformant" and "--force" in error["next"]
    refused = listed(user, "small")
    assert refused["state"] == "not-approved"
    assert statuses(refused) == ALL_PASSED | {"skills": "failed", "resume": "failed"}
    forced = user.json("runtime", "add", "small", "--yes", "--force")
    assert forced["ready"] and forced["conformance"] == "non-conformant"


@pytest.mark.slow
def test_a_tool_that_cannot_be_tried_is_not_passed(user):
    describe_small(user, "odd-tool")
    checked = user.json("runtime", "check", "small", code=1)
    assert checked["state"] == "not-approved" and statuses(checked) == ALL_PASSED | {"toolCall": "not-applicable"}


@pytest.mark.slow
def test_a_command_that_does_not_start_is_reported_in_its_own_words(user):
    describe(user, "absent", {}, command=["no-such-agent"])
    error = user.json("runtime", "add", "absent", "--yes", code=1)["error"]
    assert "no-such-agent: No such file" in error["message"]


@pytest.mark.slow
def test_the_checks_end_with_a_killed_command_and_approve_nothing(user):
    describe(user, "mute", {}, command=["sleep", "600"])
    command = [*user.launcher, "runtime", "add", "mute", "--yes"]
    with subprocess.Popen(command, env=user.env, stderr=subprocess.DEVNULL) as process:

        def started():
            with contextlib.suppress(psutil.Error):
                children = psutil.Process(process.pid).children(recursive=True)
                return children if any(child.name() == "sleep" for child in children) else None

        try:
            children = wait_for(started)
        finally:
            process.kill()
    wait_for(lambda: not alive(children), seconds=60)
    assert [listed(user, "mute")[key] for key in ("state", "conformance")] == ["not-approved", "pending"]
    user.terret("runtime", "remove", "mute")
    assert not list((user.terret_home / "runtimes").glob("*/repository"))


def store(name, **spec):
    put_resources([Resource("AgentRuntime", name, spec)])
    return find_runtime(name)


def test_any_change_of_description_or_files_needs_approval_again(tmp_path):
    write_files(tmp_path, {"agent/main.py": "one"})
    spec = {"command": ["run"], "files": [str(tmp_path / "agent")]}
    approve_described(store("mine", **spec))
    assert find_runtime("mine").state == "ready"
    assert store("other", **spec).state == "not-approved"
    assert store("mine", **spec, env={"A": "b"}).state == "changed"
    assert store("mine", **spec).state == "ready"
    write_files(tmp_path, {"agent/main.py": "two"})
    assert find_runtime("mine").state == "changed"
    (tmp_path / "agent").rename(tmp_path / "moved")
    assert "cannot be read" in find_runtime("mine").problem


def test_an_image_and_a_view_of_the_home_are_never_ready(tmp_path, monkeypatch):
    image = store("boxed", image=f"example.invalid/adapter@sha256:{'a' * 64}")
    assert (image.state, image.digest) == ("no-cluster", f"sha256:{'a' * 64}")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "link").symlink_to(tmp_path)
    wide = store("wide", command=["run"], files=[str(tmp_path / "link")])
    assert "your home" in wide.problem and wide.digest is None


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"command": ["{{tokn}}"]}, ("command", 0)),
        ({"homeFiles": {"../outside": ""}}, ("homeFiles", "../outside")),
        ({"conversation": "/etc"}, ("conversation",)),
        ({"conversation": "logs/**.json"}, ("conversation",)),
        ({"homeFiles": {"a": "", "a/b": ""}}, ("homeFiles", "a/b")),
        ({"files": ["a/agent", "b/agent"]}, ("files", 1)),
        ({"env": {"HOME": "/"}}, ("env", "HOME")),
        ({"instructions": "placeholder"}, ("instructions",)),
        ({"capabilities": ["toolFilter"]}, ("capabilities",)),
        ({"capabilities": ["resume"]}, ("capabilities",)),
        ({"contractVersion": "v1alpha1", "mode": "ask"}, ("mode",)),
    ],
)
def test_a_description_that_cannot_be_honoured_names_its_field(spec, field):
    assert spec_problem("mine", {"command": ["run"]} | spec)[0] == field
