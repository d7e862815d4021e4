"""A manifest in Sympozium's form, from approval to the end state of every resource in it."""

import pytest
import yaml

from tests.support.controller import RunningController, apply, manifest
from tests.support.runtimes import give_runtime

MANIFEST = """
- {kind: SympoziumPolicy, name: outside-agents, spec: {harnessPolicy: {enabled: true}}}
- {kind: Agent, name: auditor, spec: {policyRef: outside-agents, runtimeRef: our-codex, memory: {enabled: true}}}
- {kind: Agent, name: basic, spec: {}}
- {kind: AgentRun, name: by-default, spec: {agentRef: auditor, agentId: main, task: Describe the project.}}
- {kind: AgentRun, name: unspecified, spec: {agentRef: basic, agentId: main, task: Describe the project.}}
- kind: AgentRun
  name: chosen
  spec: {agentRef: auditor, task: &on-codex {mode: harness, parameters: {runtime: our-codex, prompt: Describe it.}}}
- {kind: AgentRun, name: forbidden, spec: {agentRef: basic, task: *on-codex}}
- kind: HarnessSession
  name: auditor-chat
  spec: {agentRef: auditor, runtimeRef: our-codex, desiredState: running, idleTimeout: 20m}
"""


@pytest.mark.slow
def test_every_resource_reaches_its_end_state(user):
    repo = user.repo()
    give_runtime(user, "codex")
    user.terret("config", "set", "model", user.script({"say": "Done.\n<remember>It is small.</remember>"}))
    apply(user, repo, manifest("AgentRuntime", "our-codex", catalogue="codex"))
    documents = [manifest(one["kind"], one["name"], **one["spec"]) for one in yaml.safe_load(MANIFEST)]
    with RunningController(user):
        apply(user, repo, *(document | {"apiVersion": "sympozium.ai/v1alpha1"} for document in documents))
        auditor = user.json("resource", "get", "Agent", "auditor")["spec"]
        names = ("by-default", "unspecified", "chosen", "forbidden")
        runs = {name: user.json("resource", "wait", f"AgentRun/{name}", code=None)["status"] for name in names}
        assert user.json("resource", "wait", "HarnessSession/auditor-chat")["status"]["phase"] == "Ready"
    assert [(run["phase"], run["requested"]["source"], run["resolved"]["runtime"]) for run in runs.values()] == [
        ("Succeeded", "agent-default", "our-codex"),
        ("Succeeded", "none", "builtin"),
        ("Succeeded", "override", "our-codex"),
        ("Failed", "override", None),
    ]
    assert runs["forbidden"]["failure"]["category"] == "policy-denied"
    assert runs["chosen"]["recorded"]["digest"].startswith("sha256:")
    assert user.json("resource", "get", "Agent", "auditor")["spec"] == auditor
    assert [note["text"] for note in user.json("memory", "show", "auditor")["notes"]] == ["It is small."]
    assert user.json("memory", "show", "basic")["notes"] == []
