from dataclasses import replace
from pathlib import Path

import pytest

from terret.base import approvals
from terret.base.errors import RunError
from terret.control.admission import Application, Permissions, admit
from terret.control.default_policy import permit_runtime, withdraw_runtime
from terret.control.governance import Governance, load_governance
from terret.control.policy import Exemption, Policy
from terret.control.slots import free_slots, take_slot
from terret.control.store import Resource, get_resource, patch_spec, put_resources
from terret.gateway.evidence import Budget
from terret.gateway.models import resolve_model
from terret.runs.templates import request_for
from terret.runtimes.description import described_entry
from terret.runtimes.registered import Registered

DIGEST, OTHER = "sha256:" + "a" * 64, "sha256:" + "b" * 64
ALL = {"runtimes": [{"name": "*"}]}
OPEN = ALL | {"egress": {"onRequest": ["*"]}}


def runtime(name="mine", state="ready", **spec):
    entry = described_entry(name, {"command": ["x"], "capabilities": ["toolFilter"]} | spec)
    return Registered(entry, state, DIGEST, name=name, kind="command", owner="us")


def model(spec):
    return resolve_model(spec, {"OPENAI_BASE_URL": "http://127.0.0.1:9"}, Path())


def decide(policy, agent=None, **asked):
    governance = Governance(Resource("Agent", "a", agent or {}), Policy("p", policy))
    return admit(governance, Application(**{"runtime": runtime(), "model": model("openai-chat:small")} | asked))


@pytest.mark.parametrize(
    ("policy", "asked", "words"),
    [
        ({}, {}, "does not permit runtime mine"),
        ({"runtimes": [{"name": "other"}]}, {}, "(builtin, other)"),
        ({"runtimes": [{"name": "*"}, {"name": "mine", "digests": [OTHER]}]}, {}, DIGEST),
        (ALL | {"images": ["registry.example/"]}, {"image": "elsewhere.example/x"}, "starts with registry.example/"),
        (ALL | {"models": ["anthropic:*", "large"]}, {}, "does not permit model openai-chat:small"),
        (ALL, {"agent": {"authRefs": [{"provider": "google"}]}}, "no credential for openai-chat:small"),
        (ALL, {"hosts": ("a.example",)}, "egress.onRequest"),
        (ALL | {"egress": {"onRequest": ["a.example"]}}, {"hosts": ("*.example",)}, "ask for *.example"),
        (ALL | {"egress": {"onRequest": ["a.example"]}}, {"hosts": ("a.example:22",)}, "ask for a.example:22"),
        (OPEN | {"requireSandbox": True}, {"sandboxed": False}, "--no-sandbox"),
        (OPEN | {"tools": {"deny": ["workspace.write"]}}, {"sandboxed": False}, "requireSandbox: false"),
        (ALL | {"egress": {"onRequest": ["a.example"]}}, {"sandboxed": False}, "requireSandbox: false"),
        (ALL | {"tools": {"deny": ["process.exec"]}}, {"runtime": runtime(capabilities=[])}, "list of tools"),
        (ALL, {"servers": True}, "cannot use MCP servers"),
        (ALL, {"runtime": runtime(contractVersion="v1alpha1"), "persona": True}, "cannot take a persona"),
        (ALL, {"runtime": runtime(contractVersion="v1alpha1"), "session": True}, "is one-shot"),
        (ALL, {"runtime": runtime(contractVersion="v1alpha2")}, "cannot do a run"),
        (ALL, {"arguments": True}, "takes no arguments"),
    ],
)
def test_what_is_denied(policy, asked, words):
    with pytest.raises(RunError) as caught:
        decide(policy, **asked)
    assert caught.value.category == "policy-denied" and words in caught.value.message + caught.value.next


def test_what_is_admitted_is_the_lesser_of_policy_and_request():
    policy = {
        "runtimes": [{"name": "mine", "digests": [OTHER, DIGEST]}],
        "models": ["sm*"],
        "tools": {"deny": ["workspace.edit", "workspace.write"]},
        "egress": {"hosts": ["a.example"], "onRequest": ["*.b.example"]},
        "budget": {"maxCostUsd": 2, "maxTokens": 1000},
        "unmetered": [{"runtime": "*", "reason": "all"}, {"runtime": "mine", "reason": "this one"}],
    }
    given = decide(
        policy,
        {"authRefs": [{"provider": "openai"}]},
        permissions=Permissions(("workspace.read", "workspace.write")),
        budget=Budget(0.5, 5000),
        hosts=("x.b.example", "a.example"),
    )
    assert given.permissions == Permissions(("workspace.read",)) and given.permissions.read_only
    assert (given.budget, given.hosts) == (Budget(0.5, 1000), ("a.example", "x.b.example"))
    assert given.exemption == Exemption("this one", False)
    assert given.warnings == ("Policy p withholds workspace.write.", "Policy p lowers the token limit to 1,000.")
    assert decide(policy).budget == Budget(2, 1000)
    assert decide({}, runtime=runtime("builtin")).permissions == Permissions()


@pytest.mark.parametrize("policy", [OPEN, ALL | {"requireSandbox": False}])
def test_a_policy_that_limits_nothing_or_says_so_admits_a_run_with_no_sandbox(policy):
    assert decide(policy, sandboxed=False).hosts == ()


def test_a_script_needs_no_subscription_and_no_price(user):
    exception = {"runtime": "mine", "reason": "r", "subscription": True}
    policy = ALL | {"budget": {"maxCostUsd": 2}, "unmetered": [exception], "models": ["*"]}
    given = decide(policy, model=model(user.steps()))
    assert (given.exemption, given.budget, given.warnings) == (None, Budget(), ())
    assert decide(policy).exemption.subscription and "nothing keeps" in decide(policy).warnings[0]


def test_a_policy_that_is_missing_permits_nothing():
    put_resources([Resource("Agent", "a", {"policyRef": "gone"})])
    with pytest.raises(RunError, match="Policy gone, which does not exist"):
        admit(load_governance("a"), Application(runtime=runtime("builtin"), model=model("openai-chat:small")))


def test_a_timeout_is_the_requests_else_the_agents_and_never_above_the_policys():
    governance = Governance(Resource("Agent", "a", {"timeout": "1m30s"}), Policy("p", {"budget": {"timeout": "2m"}}))
    assert [governance.timeout(asked, 3600) for asked in (None, 5, 500)] == [90, 5, 120]
    assert replace(governance, agent=None).timeout(None, 3600) == 120


def test_a_lowered_limit_counts_the_slots_that_are_held():
    two, one = (Policy("p", {"maxConcurrentRuns": limit}) for limit in (2, 1))
    with take_slot(two) as first, take_slot(two):
        assert take_slot(two) is None and free_slots(one) == 0
        first.close()
        assert (free_slots(two), take_slot(one)) == (1, None)
    assert free_slots(two) == 2


def test_the_default_policy_is_kept_around_an_operators_edits():
    def spec():
        return get_resource("Policy", "default").spec

    approvals.approve("runtime", DIGEST, "claude")
    assert permit_runtime("codex", subscription=True) is None
    assert spec()["runtimes"] == [{"name": "claude"}, {"name": "codex"}] and spec()["egress"] == {"onRequest": ["*"]}
    assert load_governance(None).policy.exception("codex").subscription

    own = {"runtime": "pi", "reason": "It reports no tokens."}
    patch_spec(get_resource("Policy", "default"), {"egress": None, "unmetered": [*spec()["unmetered"], own]})
    assert permit_runtime("codex") is None and permit_runtime("pi") is None
    withdraw_runtime("claude")
    assert spec() == {"runtimes": [{"name": "codex"}, {"name": "pi"}], "unmetered": [own]}

    patch_spec(get_resource("Policy", "default"), {"runtimes": [{"name": "pi", "digests": [DIGEST]}]})
    before = spec()
    assert "its own list" in permit_runtime("codex")
    assert "its own `unmetered` entry" in permit_runtime("pi", subscription=True)
    withdraw_runtime("pi")
    assert spec() == before


def test_an_agent_run_becomes_a_request():
    put_resources([Resource("Agent", "a", {"authRefs": [{"provider": "openai", "secret": "ours"}]})])
    spec = {"agentRef": "a", "task": "Go", "timeout": "2m", "authSecretRef": "ours", "budget": {"maxTokens": 9}}
    spec["toolPolicy"] = {"allow": ["process.exec", "workspace.read"], "deny": ["process.exec"]}
    request = request_for(run := Resource("AgentRun", "r", spec, folder=Path("/repo")))
    assert (request.agent, request.timeout, request.max_tokens, request.tools) == ("a", 120, 9, ("workspace.read",))
    with pytest.raises(RunError, match="not among the authRefs"):
        request_for(replace(run, spec=spec | {"authSecretRef": "theirs"}))
