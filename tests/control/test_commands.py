import json
import signal
import subprocess

import pytest
import yaml

from terret.control.policy import Policy
from terret.control.slots import take_slot
from terret.control.store import get_resource, update_status
from tests.support.controller import manifest
from tests.support.provider import Provider
from tests.support.runtimes import give_runtime
from tests.support.user import PROJECT
from tests.workflows.support import FILES

IMAGE = "registry.example/pi@sha256:" + "a" * 64


def apply(user, *documents, **options):
    return user.json("resource", "apply", "-f", "-", stdin=yaml.safe_dump_all(documents), **options)


def test_the_life_of_a_resource(user, monkeypatch):
    documents = manifest("AgentRuntime", "boxed", image=IMAGE), manifest("AgentRun", "r", agentRef="a", task="Go")
    (user.folder / "all.yaml").write_text(yaml.safe_dump_all([{"kind": "Namespace"}, *documents]), "utf-16")
    done = user.terret("resource", "apply", "-f", "all.yaml")
    assert done.stdout == "AgentRuntime/boxed created\nAgentRun/r created\n"
    assert "names Agent a, which does not exist" in done.stderr and "terret controller --local" in done.stderr
    assert "not inside a git repository" in done.stderr
    (ready,) = user.json("resource", "get", "agentruntimes")[0]["status"]["conditions"]
    assert ready["status"] == "False" and "cluster" in ready["message"]
    assert user.terret("resource", "get", "runs").stdout.splitlines()[1].split()[:3] == ["r", "Pending", "a"]
    assert user.json("resource", "wait", "agentrun/r", "--timeout", "0.1", code=1)["error"]["code"] == "wait-timeout"

    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))
    failure = {"category": "model", "message": "It broke.", "next": "Mend it."}
    update_status(get_resource("AgentRun", "r"), {"phase": "Failed", "failure": failure})
    assert "model: It broke.\nNext: Mend it." in user.terret("resource", "wait", "AgentRun/r", code=1).stdout
    assert user.json("resource", "delete", "AgentRun", "r")["action"] == "deleted"
    assert user.json("resource", "get", "AgentRun", "r", code=2)["error"]["code"] == "unknown-resource"
    error = apply(user, manifest("Agent", "a", skills=["x"]), code=2)["error"]
    assert error["code"] == "invalid-manifest" and error["message"].startswith("Standard input:6: spec.skills")
    published = PROJECT / "src/terret/control/schemas/Policy.json"
    assert user.json("resource", "schema", "sympoziumpolicy") == json.loads(published.read_text())


@pytest.mark.slow
def test_a_run_under_an_agent_and_its_receipt_after_the_defaults_change(user):
    repo = user.repo()
    policy = {"tools": {"deny": ["workspace.edit", "workspace.write"]}, "budget": {"maxTokens": 900_000}}
    agent = {"policyRef": "careful", "model": "openai-chat:small", "systemPrompt": "Answer in Welsh."}
    runtimes = [{"name": "native"}]
    apply(
        user,
        manifest("AgentRuntime", "native", catalogue="builtin", supportOwner="Platform team"),
        manifest("Policy", "careful", runtimes=runtimes, **policy),
        manifest("Agent", "reader", runtimeRef="native", **agent),
    )
    with Provider(user.steps({"shell": "touch made.txt"})) as provider:
        options = {"cwd": repo, "env": provider.env("openai-chat")}
        receipt = user.json("run", "Go", "--agent", "reader", "--max-tokens", "999999", **options)
        first, second = (json.dumps(request.body) for request in provider.requests)
        assert "Answer in Welsh." in first and "write_file" not in first and "Read-only file system" in second
        assert receipt["requested"] == {"source": "agent-default", "runtime": "native"}
        assert [receipt["resolved"][key] for key in ("runtime", "agent", "policy")] == ["native", "reader", "careful"]
        assert "read-only" in receipt["enforced"] and "toolFilter" in receipt["claimed"]
        assert receipt["changedFiles"] == [] and receipt["support"]["owner"] == "Platform team"
        assert receipt["warnings"] == ["Policy careful lowers the token limit to 900,000."]

        apply(user, manifest("Policy", "careful", **policy), manifest("Agent", "reader", **agent))
        assert user.json("runs", "show", receipt["id"]) == receipt
        again = user.json("run", "More", "--continue", receipt["id"], code=1, **options)
    assert again["failure"]["message"] == "Policy careful does not permit runtime native."


def test_a_dry_run_states_the_outcome_and_starts_nothing(user):
    repo = user.repo()
    give_runtime(user, "claude")
    user.terret("config", "set", "runtime", "claude")
    exception = {"runtime": "claude", "reason": "The team's plan.", "subscription": True}
    apply(
        user,
        manifest("Policy", "open", runtimes=[{"name": "claude"}], unmetered=[exception]),
        manifest("Agent", "reviewer", runtimeRef="claude", policyRef="open"),
        manifest("Agent", "plain"),
    )
    files = set(user.home.rglob("*"))

    def dry(*options, model=None, **more):
        return user.json("run", "--dry-run", "--model", model or user.steps(), *options, cwd=repo, **more)

    alone = dry("--allow-host", "Files.Example", "--no-sandbox")
    assert "no sandbox" in alone["warnings"][0]
    assert alone["outcome"] == "This run will use claude, the configured default."
    assert alone["limits"]["hosts"] == ["files.example"] and alone["accounting"]["state"] == "metered"
    assert dry("--agent", "plain")["outcome"] == "This run will use the built-in runtime."
    denied = dry("--agent", "plain", "--runtime", "claude", code=1)
    assert (denied["ready"], denied["eligible"], denied["failure"]["category"]) == (True, False, "policy-denied")
    assert "policyRef" in denied["failure"]["next"]
    unready = user.terret("run", "--dry-run", "--model", user.steps(), "--runtime", "codex", cwd=repo, code=1).stdout
    assert "not ready" in unready and "terret runtime add codex" in unready
    lent = dry("--agent", "reviewer", model="anthropic:m", env={"CLAUDE_CODE_OAUTH_TOKEN": "dummy-0123456789"})
    assert lent["outcome"] == "This run will use claude, the default of reviewer."
    assert lent["accounting"] == {"state": "unmetered-exception", "reason": "The team's plan."}
    assert dry("--agent", "caf\udce9", code=2)["error"]["code"] == "unknown-resource"
    assert set(user.home.rglob("*")) == files


@pytest.mark.slow
def test_a_run_waits_for_a_slot_of_its_policy(user, monkeypatch):
    repo, model = user.repo(), user.steps()
    apply(user, manifest("Policy", "default", maxConcurrentRuns=1))
    monkeypatch.setenv("TERRET_HOME", str(user.terret_home))

    def waiting():
        argv = [*user.launcher, "run", "Go", "--json", "--model", model]
        process = subprocess.Popen(argv, cwd=repo, env=user.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert any(b"waits for one to end" in line for line in process.stderr)
        return process

    with take_slot(Policy("default", {"maxConcurrentRuns": 1})):
        patient, cancelled = waiting(), waiting()
        assert [run["phase"] for run in user.json("runs", "list", cwd=repo)] == ["Pending", "Pending"]
        cancelled.send_signal(signal.SIGINT)
        assert json.loads(cancelled.communicate()[0])["phase"] == "Cancelled"
        failure = user.json("run", "Go", "--model", model, "--timeout", "0.3", cwd=repo, code=1)["failure"]
        assert failure["category"] == "timeout" and "maxConcurrentRuns" in failure["next"]
        refused = user.json("run", "Go", "--model", model, "--allow-host", "a.test", "--timeout", "1", cwd=repo, code=1)
        assert refused["failure"]["category"] == "policy-denied"
        assert patient.poll() is None
    assert json.loads(patient.communicate()[0])["phase"] == "Succeeded"


def test_each_role_of_a_workflow_is_admitted(user):
    repo = user.repo(FILES)
    apply(user, manifest("Policy", "default", models=["script:*"], tools={"deny": ["process.exec"]}))
    options = ("run", "--dry-run", "--harness", "loop.harness", "--model", user.steps())
    preview = user.json(*options, cwd=repo)
    assert preview["roles"]["reviewer"]["limits"]["tools"] == ["workspace.read"]
    assert [role["limits"]["readOnly"] for role in preview["roles"].values()] == [False, True]
    assert preview["warnings"] == ["Policy default withholds process.exec."]
    failure = user.json(*options, "--role", "reviewer=builtin,openai:gpt-5", cwd=repo, code=1)["failure"]
    assert failure["message"] == "Role reviewer: Policy default does not permit model openai:gpt-5."
