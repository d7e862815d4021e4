import json
import subprocess
from pathlib import Path

import pytest

from terret.backends.sandbox import Launch, Mount
from terret.runs.adapter.environment import WORKSPACE, moved
from terret.runs.adapter.results import BadResultError, printed_result
from tests.adapters.support import approve_unchecked, describe, statuses
from tests.mcp.test_connections import harness
from tests.runtimes.test_connected import SERVER
from tests.support.controller import RunningController, apply, manifest
from tests.support.running import wait_for
from tests.support.user import PROJECT

PROBE = Path(__file__).with_name("probe_adapter.py").read_text()
HARNESS = """language 0.3
skill tidy { source "tidy" }
workflow solo { session coder }
harness team { workflow solo agent coder { use skill tidy } }
runtime local { adapter "probe" }
deployment main { harness team runtime local }
"""
FILES = {
    "team.harness": HARNESS,
    "tidy/SKILL.md": "---\nname: tidy\ndescription: How to tidy.\n---\nLeave every file shorter than you found it.\n",
    ".agents/skills/hike/SKILL.md": "---\nname: hike\ndescription: How to hike.\n---\nKeep to the marked paths.\n",
    "AGENTS.md": "Write in plain words.\n",
    ".gitignore": "node_modules/\n",
    "package.json": "{}",
    "node_modules/left/index.js": "",
}


@pytest.fixture
def repo(user):
    spec = {"contractVersion": "v1alpha1", "capabilities": ["persona", "toolFilter"]}
    describe(user, "probe", {"probe.py": PROBE}, command=["python3", "{{files}}/probe.py"], **spec)
    approve_unchecked(user, "probe")
    return user.repo(FILES)


def run(user, repo, task, *options, code=0):
    model = user.script({"say": "Hello."})
    return user.json("run", task, "--harness", "team.harness", "--model", model, *options, cwd=repo, code=code)


def test_an_adapter_gets_what_the_contract_promises(user, repo):
    receipt = run(user, repo, "Look around")
    facts = json.loads(receipt["result"])
    env = facts.pop("env")
    assert facts == {
        "answer": "Hello.",
        "cwd": "/workspace",
        "args": [],
        "ipc": ["control", "input", "output"],
        "writable": [".", "/tmp", "/home/agent", "/ipc/output"],
        "task": {"task": "Look around"},
        "dependency": True,
    }
    expected = {
        "SYMPOZIUM_HARNESS_CONTRACT_VERSION": "v1alpha1",
        "SYMPOZIUM_MODEL_MEDIATED": "true",
        "SYMPOZIUM_RESULT_PATH": "/ipc/output/result.json",
        "MODEL_PROVIDER": "openai",
        "HOME": "/home/agent",
        "XDG_CONFIG_HOME": "/home/agent/.config",
    }
    assert expected.items() <= env.items() and "Write in plain words." in env["SYSTEM_PROMPT"]
    assert not {"TOOL_POLICY_ALLOW", "MCP_CONFIG_PATH"} & set(env)
    assert receipt["changedFiles"] == ["touched.txt"] and receipt["resolved"]["contract"] == "v1alpha1"
    assert {skill["name"]: skill["state"] for skill in receipt["observed"]["skills"]} == {
        "tidy": "inlined",
        "hike": "inlined",
    }
    assert receipt["usage"]["state"] == "metered" and receipt["usage"]["inputTokens"] > 7
    assert any("claims 7 input and unknown output" in warning for warning in receipt["warnings"])


@pytest.mark.slow
def test_a_long_task_and_mcp_servers_are_given_in_files(user):
    spec = {"contractVersion": "v1alpha1", "capabilities": ["mcp"]}
    describe(user, "probe", {"probe.py": PROBE}, command=["python3", "{{files}}/probe.py"], **spec)
    approve_unchecked(user, "probe")
    text = harness(**{"team.notes": 'transport stdio command "python3 notes.py"'})
    repo = user.repo({"team.harness": text, "notes.py": SERVER})
    options = ("--harness", "team.harness", "--runtime", "probe", "--model", user.steps())

    receipt = user.json("run", "-", *options, cwd=repo, stdin="long" * 50_000)

    assert receipt["result"].startswith("200000 ") and "NOTE-found" in receipt["result"]
    assert any("task.json alone" in warning for warning in receipt["warnings"])


def test_a_skip_is_no_failure_and_is_not_verified(user, repo):
    receipt = run(user, repo, "skip", "--verify", "false")
    assert (receipt["phase"], receipt["result"], receipt["verification"]) == ("Skipped", "Nothing is new.", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "category", "text"),
    [
        (["error"], "contract", "It broke."),
        (["disagree"], "contract", "exited with code 3"),
        (["crash"], "contract", "out of ideas"),
        (["hang", "--timeout", "1"], "timeout", "within 1 seconds"),
        (["deaf"], "harness", "did not see skill tidy"),
        (["skip", "--no-sandbox"], "policy-denied", "only the sandbox"),
    ],
)
def test_each_bad_ending_has_its_category(user, repo, words, category, text):
    failure = run(user, repo, *words, code=1)["failure"]
    assert failure["category"] == category and text in failure["message"]


@pytest.mark.slow
def test_a_cancelled_adapter_leaves_its_work(user, repo):
    command = [*user.launcher, "run", "hang", "--runtime", "probe", "--model", user.steps(), "--json"]
    with subprocess.Popen(
        command, cwd=repo, env=user.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_for(lambda: list(user.terret_home.glob("runs/*/scratch/agent/files/touched.txt")))
        finally:
            process.terminate()
        receipt = json.load(process.stdout)
    assert (receipt["phase"], receipt["changedFiles"]) == ("Cancelled", ["touched.txt"])


@pytest.mark.slow
def test_tokens_that_the_gateway_never_saw_need_an_exception(user, repo):
    refused = run(user, repo, "bypass", code=1)
    assert (refused["failure"]["category"], refused["usage"]["state"]) == ("accounting", "unavailable")
    policy = {"runtimes": [{"name": "probe"}], "unmetered": [{"runtime": "probe", "reason": "It has its own model."}]}
    apply(user, repo, manifest("Policy", "default", **policy))
    receipt = run(user, repo, "bypass")
    assert (receipt["usage"]["state"], receipt["usage"]["inputTokens"]) == ("unmetered-exception", None)
    assert {skill["state"] for skill in receipt["observed"]["skills"]} == {"unseen"}


@pytest.mark.slow
def test_an_applied_run_passes_its_arguments_persona_and_tools(user, repo):
    task = {"mode": "harness", "parameters": {"prompt": "Look", "runtime": "probe", "args": '["--deep", "a b"]'}}
    spec = {"agentRef": "a", "task": task, "systemPrompt": "Be a pirate.", "toolPolicy": {"allow": ["read_file"]}}
    agent = {"policyRef": "open", "model": user.script({"say": "Hello."})}
    policy = manifest("Policy", "open", runtimes=[{"name": "*"}])
    apply(user, repo, policy, manifest("Agent", "a", **agent), manifest("AgentRun", "r", **spec))
    with RunningController(user):
        user.terret("resource", "wait", "AgentRun/r")
    facts = json.loads(user.json("resource", "get", "AgentRun", "r")["status"]["result"])
    env = facts["env"]
    assert (
        facts["args"] == ["--deep", "a b"] and "." not in facts["writable"] and "Be a pirate." in env["SYSTEM_PROMPT"]
    )
    assert env["TOOL_POLICY_ALLOW"] == "read_file" and "execute_command" in env["TOOL_POLICY_DENY"].split(",")


@pytest.mark.slow
def test_the_suite_on_an_adapter_that_calls_the_model(user, repo):
    void = dict.fromkeys(("toolCall", "resume"), "not-applicable")
    passed = dict.fromkeys(("turn", "skills", "metering", "cancel"), "passed")
    assert statuses(user.json("runtime", "check", "probe")) == passed | void


def test_the_reference_adapter_from_manifest_to_receipt(user):
    example, repo = PROJECT / "examples/reference-adapter", user.repo()
    user.terret("resource", "apply", "-f", example / "runtime.yaml")
    checks = statuses(user.json("runtime", "add", "reference-adapter", "--yes"))
    assert checks.pop("turn") == "passed" and set(checks.values()) == {"not-applicable"}
    with RunningController(user):
        user.terret("resource", "apply", "-f", example / "smoke.yaml", cwd=repo)
        user.terret("resource", "wait", "AgentRun/reference-smoke")
    status = user.json("resource", "get", "AgentRun", "reference-smoke")["status"]
    receipt = user.json("runs", "show", status["runId"])
    assert receipt["phase"] == "Succeeded" and "a fixture" in receipt["result"] and "a manifest" in receipt["result"]
    assert receipt["observed"]["models"] == [] and "no model call" in receipt["warnings"][0]


@pytest.mark.parametrize(("root", "links"), [("/srv/app", ["/srv/app"]), ("/workspace", []), ("/workspace/app", [])])
def test_the_copy_moves_to_workspace_from_wherever_it_is(root, links):
    root = Path(root)
    mounts = [Mount(Path("/copy"), root), Mount(root / ".venv", root / ".venv")]
    launch = moved(Launch([], root / "src", {}, mounts, Path()), root, WORKSPACE)
    assert launch.cwd == WORKSPACE / "src"
    assert [str(mount.target) for mount in launch.mounts] == ["/workspace", "/workspace/.venv", *links]


def marked(text):
    return f"__SYMPOZIUM_RESULT__\n{text}\n__SYMPOZIUM_END__\n".encode()


def test_the_last_result_wins_and_a_quoted_marker_is_text():
    quoting = json.dumps({"status": "success", "response": "\x1b[2Jsee\n__SYMPOZIUM_RESULT__"}, indent=1)
    output = marked('{"status": "error", "error": "first"}') + b"\xff noise\n" + marked(quoting).replace(b"\n", b"\r\n")
    assert printed_result(output).text == "see\n__SYMPOZIUM_RESULT__"


@pytest.mark.parametrize(
    "output",
    [
        b"",
        b"> " + marked('{"status": "success", "response": "ok"}'),
        marked('{"status": "success", "response": "ok"}') + b"__SYMPOZIUM_RESULT__\n{",
        marked("{"),
        marked("[" * 100_000),
        marked("[]"),
        marked('{"status": ["success"]}'),
        marked('{"status": "success", "response": 1}'),
    ],
    ids=range(8),
)
def test_a_bad_result_is_refused(output):
    with pytest.raises(BadResultError):
        printed_result(output)
