"""Choosing a run's runtime, and deciding whether policy and runtime allow what it asks. These functions do no I/O."""

from dataclasses import dataclass, field
from typing import Literal

from terret.base.errors import RunError
from terret.control.governance import Governance
from terret.control.policy import DEFAULT_POLICY, Exemption, Policy
from terret.gateway.apis import Api
from terret.gateway.evidence import Budget
from terret.gateway.models import Model
from terret.language.ir import STANDARD_TOOLS
from terret.runtimes.entry import Ask
from terret.runtimes.registered import ONE_SHOT, SESSION, Registered

_WRITING_TOOLS = {"workspace.edit", "workspace.write"}
_KEY_OWNERS = {"openai-chat": "openai"}


@dataclass(frozen=True)
class Choice:
    source: Literal["override", "agent-default", "none"]
    runtime: str | None


@dataclass(frozen=True)
class Permissions:
    tools: tuple[str, ...] | None = None
    """The standard tools that may be used. None means all."""

    @property
    def read_only(self) -> bool:
        return self.tools is not None and _WRITING_TOOLS.isdisjoint(self.tools)

    def within(self, tools: tuple[str, ...]) -> "Permissions":
        """Narrows these to `tools`. All six are no restriction, so a vendor keeps its further tools."""
        if set(tools) == set(STANDARD_TOOLS):
            return self
        return Permissions(tuple(tool for tool in tools if self.tools is None or tool in self.tools))


@dataclass(frozen=True, kw_only=True)
class Application:
    """What one run, role or session asks for."""

    runtime: Registered
    model: Model
    image: str | None = None
    permissions: Permissions = Permissions()
    budget: Budget = field(default_factory=Budget)
    hosts: tuple[str, ...] = ()
    persona: bool = False
    servers: bool = False
    browser: bool = False
    arguments: bool = False
    session: bool = False
    sandboxed: bool = True


@dataclass(frozen=True)
class Admission:
    api: Api
    """That in which the runtime will call the model."""
    permissions: Permissions
    budget: Budget
    hosts: tuple[str, ...]
    exemption: Exemption | None
    warnings: tuple[str, ...]
    """Where it gets less than it asked for."""


def choose_runtime(override: str | None, default: str | None) -> Choice:
    if override:
        return Choice("override", override)
    return Choice("agent-default", default) if default else Choice("none", None)


def admit(governance: Governance, asked: Application) -> Admission:
    """Raises RunError, with the remedy, for what may not or cannot run."""
    policy, runtime, model = governance.policy, asked.runtime, asked.model
    _check_runtime(governance, asked)
    _check_model(governance, runtime, model)
    if runtime.problem:
        raise RunError("runtime-not-ready", f"{runtime.entry.title} {runtime.problem}.", runtime.advice)
    if not policy.permits_digest(runtime.name, runtime.digest):
        message = f"Policy {policy.name} does not list the digest of runtime {runtime.name}, {runtime.digest}."
        raise _denied(message, "Add it to that runtime's `digests` in the policy.")
    _check_reach(governance, asked)
    _check_browser(governance, asked)
    _check_contract(asked)
    permissions = asked.permissions.within(policy.tools)
    refuse_dropped(runtime, Ask(permissions.tools, servers=asked.servers, persona=asked.persona, model=model.name))
    budget = _lower_budget(policy.budget, asked.budget, model)
    exemption = policy.exception(runtime.name)
    if exemption and exemption.subscription and model.scripted:
        exemption = None
    hosts = tuple(dict.fromkeys([*policy.hosts, *asked.hosts]))
    warnings = _shortfalls(policy, asked, permissions, budget)
    if exemption and exemption.subscription and "models" in policy.spec:
        warnings += (f"On a subscription, nothing keeps the runtime to the models of Policy {policy.name}.",)
    return Admission(model.api or runtime.entry.apis[0], permissions, budget, hosts, exemption, warnings)


def refuse_dropped(runtime: Registered, ask: Ask) -> None:
    if problem := runtime.entry.cannot_honour(ask):
        raise _denied(problem, "Use a runtime that claims it: `terret runtime list` shows them. Or ask for less.")


def _check_runtime(governance: Governance, asked: Application) -> None:
    policy, runtime, agent = governance.policy, asked.runtime, governance.agent_name
    if policy.missing:
        message = f"Agent {agent} names Policy {policy.name}, which does not exist."
        raise _denied(message, "Apply that policy, or change the Agent's policyRef.")
    if not policy.permits_runtime(runtime.name):
        if policy.name is None:
            message = f"Runtime {runtime.name} is not permitted: Agent {agent} has no policy."
            raise _denied(message, "Use the built-in runtime, or give the Agent a policyRef that permits this one.")
        if policy.name == DEFAULT_POLICY and runtime.problem:
            return  # to approve it is the first step, and lists it there
        others = ", ".join(["builtin", *(entry["name"] for entry in policy.spec.get("runtimes", []))])
        message = f"Policy {policy.name} does not permit runtime {runtime.name}."
        way = f": `terret runtime add {runtime.name}`" if policy.name == DEFAULT_POLICY else ""
        raise _denied(message, f"Use one that it permits ({others}), or add this one to its `runtimes`{way}.")
    if asked.image and not policy.permits_image(asked.image):
        message = f"Policy {policy.name} does not permit the image of runtime {runtime.name}, {asked.image}."
        raise _denied(message, f"Use an image that starts with {' or '.join(policy.spec['images'])}.")


def _check_model(governance: Governance, runtime: Registered, model: Model) -> None:
    policy, entry = governance.policy, runtime.entry
    if not policy.permits_model(model.spec):
        message = f"Policy {policy.name} does not permit model {model.spec}."
        raise _denied(message, f"Use one that matches {' or '.join(policy.spec['models'])}.")
    if model.api is None:
        return
    providers = [reference["provider"] for reference in governance.defaults.get("authRefs", [])]
    if providers and _KEY_OWNERS.get(model.api, model.api) not in (_KEY_OWNERS.get(p, p) for p in providers):
        message = f"Agent {governance.agent_name} has no credential for {model.spec}."
        raise _denied(message, f"Use a model of {' or '.join(providers)}, or add {model.api} to the Agent's authRefs.")
    if model.api not in entry.apis:
        raise _denied(
            f"{entry.title} does not speak the API of {model.spec}, and the gateway does not translate.",
            f"Use a model that starts with {' or '.join(f'{api}:' for api in entry.apis)}, or another runtime.",
        )


def _check_reach(governance: Governance, asked: Application) -> None:
    policy = governance.policy
    if not asked.sandboxed and policy.requires_sandbox:
        if policy.name is None:
            message = f"A run of Agent {governance.agent_name} needs the sandbox: the Agent has no policy."
            raise _denied(message, "Leave out --no-sandbox, or give it a policyRef with `requireSandbox: false`.")
        why = "" if "requireSandbox" in policy.spec else ", as nothing else enforces its limits on hosts and tools"
        message = f"Policy {policy.name} requires the sandbox{why}."
        raise _denied(message, "Leave out --no-sandbox, or set `requireSandbox: false` in the policy.")
    for host in (host for host in asked.hosts if not policy.permits_host(host)):
        if policy.name is None:
            message = f"A run of Agent {governance.agent_name} may not reach {host}: the Agent has no policy."
            raise _denied(message, "Give it a policyRef whose `egress` lists that host.")
        message = f"Policy {policy.name} does not let a run ask for {host}."
        raise _denied(message, "Leave that host out, or add it to the policy's `egress.onRequest`.")


def _check_browser(governance: Governance, asked: Application) -> None:
    if not asked.browser:
        return
    if not (policy := governance.policy).permits_browser:
        if policy.name is None:
            message = f"A run of Agent {governance.agent_name} may not have the browser: the Agent has no policy."
            raise _denied(message, "Give it a policyRef with `browser: true`.")
        message = f"Policy {policy.name} does not permit the browser."
        raise _denied(message, "Do without it, or set `browser: true` in the policy.")
    refuse_dropped(asked.runtime, Ask(servers=True))


def _check_contract(asked: Application) -> None:
    name, contract = asked.runtime.name, asked.runtime.entry.contract
    if asked.session and contract == ONE_SHOT:
        message = f"Runtime {name} is one-shot ({ONE_SHOT}), and cannot hold a session."
        raise _denied(message, f"Use an ACP or {SESSION} runtime, or give this one a task with `terret run`.")
    if not asked.session and contract == SESSION:
        message = f"Runtime {name} holds sessions ({SESSION}), and cannot do a run."
        raise _denied(message, f"Use an ACP or {ONE_SHOT} runtime, or talk to this one with `terret chat`.")
    if asked.arguments and contract != ONE_SHOT:
        raise _denied(f"Runtime {name} takes no arguments from a run.", f"Remove `args`, which is for {ONE_SHOT}.")


def _lower_budget(ceiling: Budget, asked: Budget, model: Model) -> Budget:
    """A script costs nothing, so it is within any policy's cost."""
    costs = (asked.max_cost, None if model.scripted else ceiling.max_cost)
    tokens = (asked.max_tokens, ceiling.max_tokens)
    return Budget(min(filter(None, costs), default=None), min(filter(None, tokens), default=None))


def _shortfalls(policy: Policy, asked: Application, permissions: Permissions, budget: Budget) -> tuple[str, ...]:
    withheld = [tool for tool in asked.permissions.tools or () if tool not in (permissions.tools or ())]
    found = [f"withholds {', '.join(withheld)}"] if withheld else []
    if asked.budget.max_cost not in (None, budget.max_cost):
        found.append(f"lowers the cost limit to ${budget.max_cost:g}")
    if asked.budget.max_tokens not in (None, budget.max_tokens):
        found.append(f"lowers the token limit to {budget.max_tokens:,}")
    return tuple(f"Policy {policy.name} {what}." for what in found)


def _denied(message: str, next: str) -> RunError:
    return RunError("policy-denied", message, next)
