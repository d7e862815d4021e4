import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from terret.base.errors import TerretError
from terret.control.manifests import as_manifest, read_manifests
from terret.control.resources import MAX_FINISHED_RUNS, apply_manifests, remove_resource, wait_for
from terret.control.schema import KINDS, schema_of
from terret.control.store import Resource, get_resource, list_resources, patch_spec, put_resources, update_status
from terret.control.templates import TIMING
from tests.support.user import PROJECT

HERE = Path("/srv/team")
IMAGE = "registry.example/pi@sha256:" + "a" * 64


def manifest(kind, spec, name="x", group="terret.dev", metadata=""):
    return f"apiVersion: {group}/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}{metadata}}}\nspec:\n  {spec}\n"


def apply(*documents, folder=HERE):
    return apply_manifests(read_manifests("---\n".join(documents), "m.yaml", HERE), folder)


def refusal(*documents):
    with pytest.raises(TerretError) as caught:
        apply(*documents)
    return f"{caught.value.message} {caught.value.next}"


@pytest.mark.parametrize(
    ("kind", "theirs", "ours"),
    [
        (
            "SympoziumPolicy",
            """{harnessPolicy: {enabled: true, allowUnmetered: true, modelMediation: required},
            imagePolicy: {allowedRegistries: [registry.example/]}, modelPolicy: {allowedModels: [gpt-5]},
            toolGating: {defaultAction: allow, rules: [{tool: execute_command, action: deny}]},
            networkPolicy: {denyAll: true, allowDNS: true, allowedEgress: [{host: Files.Example, port: 8443}]},
            sandboxPolicy: {required: true, allowHostMounts: false}, featureGates: {}}""",
            {
                "runtimes": [{"name": "*"}],
                "unmetered": [{"runtime": "*", "reason": "The policy sets harnessPolicy.allowUnmetered."}],
                "images": ["registry.example/"],
                "models": ["gpt-5"],
                "tools": {"deny": ["process.exec"]},
                "egress": {"hosts": ["files.example:8443"]},
                "requireSandbox": True,
            },
        ),
        ("SympoziumPolicy", "toolGating: {defaultAction: deny}", {"tools": {"allow": [], "deny": []}}),
        ("SympoziumPolicy", "harnessPolicy: {enabled: false}", {"runtimes": []}),
        (
            "Agent",
            """{agents: {default: {model: "qwen3:8b", runTimeout: 10m, baseURL: ""}}, skills: [], memory: {},
            authRefs: [{provider: ollama, secret: key}]}""",
            {
                "model": "openai-chat:qwen3:8b",
                "timeout": "10m",
                "authRefs": [{"provider": "openai-chat", "secret": "key"}],
                "memory": {"enabled": True, "maxSizeKB": 256},
            },
        ),
        ("Agent", "model: script:models/a.yaml", {"model": "script:/srv/team/models/a.yaml"}),
        (
            "AgentRun",
            """{agentRef: a, task: {mode: harness, parameters: {prompt: Go, runtime: r, args: '["-v"]'}}, mode: task,
            model: {provider: anthropic, model: m, authSecretRef: key}, toolPolicy: {allow: [], deny: [write_file]}}""",
            {
                "agentRef": "a",
                "task": "Go",
                "runtimeRef": "r",
                "args": ["-v"],
                "model": "anthropic:m",
                "authSecretRef": "key",
                "toolPolicy": {"deny": ["workspace.write"]},
            },
        ),
        ("AgentRuntime", f"image: {IMAGE}", {"image": IMAGE, "contractVersion": "v1alpha1"}),
        (
            "HarnessSession",
            "{agentRef: a, runtimeRef: r}",
            {"agentRef": "a", "runtimeRef": "r", "desiredState": "running"},
        ),
    ],
)
def test_sympoziums_form_becomes_ours_and_can_be_applied_again(kind, theirs, ours):
    ((stored, _),) = apply(manifest(kind, theirs, group="sympozium.ai", metadata=", namespace: team")).changes
    assert stored.spec == ours
    assert [action for _, action in apply(yaml.safe_dump(as_manifest(stored))).changes] == ["unchanged"]


RUN = "agentRef: a\n  task: Go\n  "
HARNESS = "agentRef: a\n  task:\n    mode: harness\n    parameters:\n      prompt: Go\n      "


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("Agent", "polcyRef: p", "5: spec.polcyRef is not a field .* Did you mean policyRef"),
        ("Agent", "displayName: A\n  channels: [{type: slack}]", "6: spec.channels is not supported"),
        ("Agent", "agents: {default: {model: gpt-5}}", "5: spec.agents.default.model names no provider"),
        ("Agent", "agents: {default: {baseURL: 'http://m.example'}}", "baseURL is not supported.*OPENAI_BASE_URL"),
        ("Agent", "timeout: 600", "5: spec.timeout must be a duration such as"),
        ("Agent", "policyRef: |\n    p", "5: spec.policyRef must be a name"),
        ("Agent", "policyRef: strict\n  policyRef: lax", "6: spec.policyRef is given twice"),
        ("Agent", 'systemPrompt: "a\\0"', "5: spec.systemPrompt holds an escape"),
        ("Agent", "on: true", "spec.True is a key that YAML does not read as text"),
        ("AgentRun", "agentRef: a", "4: spec.task is missing"),
        ("AgentRun", "agentRef: a\n  task: ' '", "6: spec.task must be some text"),
        ("AgentRun", HARNESS + "image: vendor/h:latest", "10: spec.task.parameters.image is not .* AgentRuntime"),
        ("AgentRun", HARNESS + "args: -v", "10: spec.task.parameters.args must be a JSON list"),
        ("AgentRun", HARNESS + "runtime: r\n  runtimeRef: s", "10: spec.task.parameters.runtime sets what"),
        ("AgentRun", RUN + "useContext: false", "7: spec.useContext is not supported"),
        ("AgentRun", RUN + "budget: {maxCostUsd: .nan}", "7: spec.budget.maxCostUsd must be a finite number"),
        ("AgentRuntime", "image: vendor/h:latest", "5: spec.image must be an image pinned by digest"),
        ("AgentRuntime", "{catalogue: codex, command: [sh]}", "4: spec needs exactly one of"),
        ("AgentRuntime", "catalogue: nope", "5: spec.catalogue must be one of .*codex"),
        ("AgentRuntime", "{catalogue: codex, apis: [google]}", "spec.apis is set by the catalogue"),
        ("AgentRuntime", "{command: [sh], contractVersion: v1alpha2}", "spec.session is missing"),
        ("Policy", "egress:\n    hosts:\n    - a.example\n    - https://b.example", r"8: spec.egress.hosts\[1\] must"),
        ("Policy", "models:", "5: spec.models must be a list, not null"),
        ("Policy", "budget: {timeout: 0s}", "5: spec.budget.timeout must be longer than zero"),
        ("Policy", "maxConcurrentRuns: 0", "must be at least 1, not 0"),
        ("Policy", "tools: {deny: [Bash]}", r"spec.tools.deny\[0\] must be one of workspace.read"),
        ("Policy", "toolGating: {rules: [{tool: shell, action: ask}]}", "action must be one of allow, deny"),
        ("Policy", "unmetered: [{runtime: codex}]", r"spec.unmetered\[0\].reason is missing"),
        ("Policy", "unmetered: [{runtime: '*', reason: r, subscription: true}]", "must name one runtime"),
        ("Policy", "runtimes: [{name: a}, {name: a}]", r"spec.runtimes\[1\] lists a again"),
        ("Schedule", RUN + "schedule: '@daily'\n  timeZone: Mars/Base", "8: spec.timeZone is wrong"),
        ("Schedule", RUN + "schedule: 61 * * * *", "7: spec.schedule is wrong"),
        ("Schedule", RUN + "schedule: 0 * * * *\n  timeZone: Mars/Base", "8: spec.timeZone is wrong"),
        ("Secret", "{}", "2: kind 'Secret' is not supported.* environment"),
    ],
)
def test_a_fault_is_named_by_file_line_and_field(kind, spec, words):
    message = refusal(manifest(kind, spec))
    assert message.startswith("m.yaml:") and re.search(words, message, re.DOTALL), message


def test_a_fault_in_a_later_document_applies_nothing():
    good = manifest("Agent", "{}")
    assert "m.yaml:11: spec.nope" in refusal(good, manifest("Policy", "nope: 1"))
    assert "m.yaml:9: metadata.name repeats the Agent of line 3" in refusal(good, good)
    assert "m.yaml:8 is not valid YAML" in refusal(good, "a: b\nc: d: e\n")
    assert "m.yaml:7: the document must be a mapping" in refusal(good, "- a\n")
    assert "holds no resource" in refusal("# later\n")
    assert list_resources("Agent") == []


def test_what_is_immutable_stays_so():
    run, session = manifest("AgentRun", RUN), manifest("HarnessSession", "{agentRef: a, runtimeRef: r}")
    apply(run, session)
    update_status(get_resource("AgentRun", "x"), {"phase": "Succeeded"})
    assert "m.yaml:12: spec.task cannot change" in refusal(manifest("Agent", "{}"), run.replace("Go", "Stop"))
    assert "spec.runtimeRef cannot change" in refusal(session.replace("Ref: r", "Ref: s"))
    assert "taken in default" in refusal(manifest("AgentRun", RUN, metadata=", namespace: other"))
    assert list_resources("Agent") == []

    again = apply(run, session.replace("Ref: r", "Ref: r, desiredState: stopped"), folder=Path("/elsewhere"))
    assert [(r.generation, r.status["phase"], r.folder, action) for r, action in again.changes] == [
        (1, "Succeeded", HERE, "unchanged"),
        (2, "Pending", HERE, "configured"),
    ]
    assert f"AgentRun/x stays in {HERE}, where it was first applied." in again.warnings


def test_an_agents_chat_comes_and_goes_with_it_unless_it_was_declared():
    agents = [manifest("Agent", "runtimeRef: builtin", name) for name in "ab"]
    assert [r.name for r, _ in apply(*agents).changes] == ["a", "b", "a-chat", "b-chat"]
    apply(manifest("HarnessSession", "{agentRef: b, runtimeRef: codex}", "b-chat"))
    assert remove_resource(get_resource("Agent", "a")) == []
    assert "HarnessSession/b-chat still names it" in remove_resource(get_resource("Agent", "b"))[0]
    assert [session.name for session in list_resources("HarnessSession")] == ["b-chat"]


def test_a_late_write_never_reaches_a_successor_of_the_same_name():
    ((first, _),) = apply(manifest("AgentRun", RUN)).changes
    remove_resource(first)
    ((second, _),) = apply(manifest("AgentRun", RUN)).changes
    assert update_status(first, {"phase": "Failed"}) is None and patch_spec(first, {"task": "Other"}) is None
    assert get_resource("AgentRun", "x") == second
    with pytest.raises(TerretError, match="was deleted"):
        wait_for(first, 0)


def test_waiting_for_a_session_ignores_the_phase_of_an_older_spec():
    ((session, _),) = apply(manifest("HarnessSession", "{agentRef: a, runtimeRef: r}")).changes
    update_status(session, {"phase": "Failed", "observedGeneration": 1})
    assert wait_for(session, 0).status["phase"] == "Failed"
    patch_spec(session, {"desiredState": "stopped"})
    with pytest.raises(TerretError, match="after 0 seconds"):
        wait_for(session, 0)


def test_only_the_oldest_finished_runs_are_dropped():
    phases = ["Pending", *["Succeeded"] * (MAX_FINISHED_RUNS + 1)]
    put_resources([Resource("AgentRun", f"r{n}", {}, {"phase": phase}) for n, phase in enumerate(phases)])
    apply(manifest("Agent", "{}"))
    assert [run.name for run in list_resources("AgentRun")[:2]] == ["r0", "r2"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_schema_is_valid_and_its_fields_are_documented(kind):
    schema = schema_of(kind)
    Draft202012Validator.check_schema(schema)
    assert schema["properties"]["metadata"] == schema_of("Agent")["properties"]["metadata"]
    pages = ["resources.md", "controller.md" if kind == "Schedule" else "policy.md"]
    docs = "".join((PROJECT / "docs" / page).read_text() for page in pages)
    assert [name for name in schema["properties"]["spec"]["properties"] if not re.search(f"`{name}[`.:]", docs)] == []


def test_a_schedule_describes_its_run_as_an_agent_run_does():
    run, schedule = (schema_of(kind)["properties"]["spec"]["properties"] for kind in ("AgentRun", "Schedule"))
    own = {name for name, field in schedule.items() if run.get(name) != field}
    assert own == set(TIMING)


@pytest.mark.parametrize("page", ["resources.md", "policy.md"])
def test_the_documented_manifests_apply_and_fit_the_published_schemas(page):
    blocks = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
    assert apply(*blocks).changes
    for document in yaml.safe_load_all("---\n".join(blocks)):
        published = PROJECT / "src/terret/control/schemas" / f"{document['kind']}.json"
        Draft202012Validator(json.loads(published.read_text())).validate(document)
