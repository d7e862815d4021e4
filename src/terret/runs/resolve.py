"""Admit and resolve: fix the runtime, the model and the harness's revision before anything is started."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from terret.backends.choice import choose_backend
from terret.backends.sandbox import Backend
from terret.base.errors import RunError, TerretError
from terret.control.admission import Admission, Application, Choice, Permissions, admit, choose_runtime, refuse_dropped
from terret.control.registry import find_runtime, image_of
from terret.gateway.apis import Api
from terret.gateway.evidence import Budget
from terret.gateway.models import Model, check_budget, price_of, require_key
from terret.runs.plan import Plan
from terret.runs.receipt import LockedSource, Requested, Support
from terret.runs.roles import role_permissions
from terret.runs.store import Run
from terret.runtimes.catalogue import BUILTIN
from terret.runtimes.entry import Ask
from terret.runtimes.logins import check_subscription
from terret.runtimes.registered import Registered

if TYPE_CHECKING:
    from terret.hub.personas import Persona
    from terret.language.revision import Revision


@dataclass(frozen=True)
class Resolution:
    runtime: Registered
    model: Model
    api: Api
    budget: Budget
    revision: "Revision | None"
    permissions: Permissions
    backend: Backend
    hosts: tuple[str, ...] = ()
    """What the agent may reach through the gateway's proxy: `HOST`, `*.DOMAIN`, either with an optional `:PORT`."""
    subscription: bool = False
    """The runtime uses the user's own login, and its model traffic bypasses the gateway."""
    unmetered: str | None = None
    """The policy's reason for allowing this runtime to go unmetered."""
    system_prompt: str = ""

    @property
    def summary(self) -> str:
        place = "in a sandbox" if self.backend.enforced else "with NO sandbox"
        return f"{self.runtime.entry.title} on {self.model.spec}, {place}"

    def permissions_as(self, persona: "Persona | None") -> Permissions:
        """Narrowed to the persona's tools. Raises RunError if the runtime cannot keep to those."""
        permissions = self.permissions.within(persona.standard_tools) if persona else self.permissions
        refuse_dropped(self.runtime, Ask(tools=permissions.tools))
        return permissions


def resolve(run: Run, plan: Plan, model: Model, revision: "Revision | None") -> Resolution:
    """Fills in the receipt, and stores nothing. A workflow calls it for each role, with that role's `revision`."""
    request, receipt = plan.request, run.receipt
    runtime = chosen_runtime(_record_choice(run, plan, revision.adapter if revision else None).runtime)
    system_prompt = _system_prompt(plan)
    admission = admit(plan.governance, _application(plan, runtime, model, revision, bool(system_prompt)))
    exemption = admission.exemption
    subscription = bool(exemption and exemption.subscription)
    if subscription:
        check_subscription(runtime.entry, model, admission.budget, plan.model_variables)
    else:
        require_key(model)
        _check_price(plan, model, admission)
    receipt["resolved"]["runtime"] = runtime.name
    receipt["resolved"]["contract"] = runtime.entry.contract
    receipt["support"] = Support(owner=runtime.owner, conformance=runtime.conformance)
    for warning in admission.warnings:
        run.warn(warning)
    if request.timeout and plan.timeout == plan.governance.policy.timeout != request.timeout:
        run.warn(f"Policy {plan.governance.policy.name} lowers the timeout to {plan.timeout:g} seconds.")
    return Resolution(
        *(runtime, model, admission.api, admission.budget, revision, admission.permissions),
        backend=choose_backend(request.sandboxed, run.id, plan.timeout),
        hosts=admission.hosts,
        subscription=subscription,
        unmetered=exemption.reason if exemption else None,
        system_prompt=system_prompt,
    )


def freeze_harness(run: Run, plan: Plan) -> "Revision | None":
    """Compiles the harness, if there is one, and records its revision and locks."""
    request = plan.request
    _record_choice(run, plan, None)
    if request.harness is None:
        return None
    from terret.language.revision import resolve_harness

    revision = (request.stand_in and request.stand_in.revision) or resolve_harness(
        request.harness, deployment=request.deployment, source_root=request.source_root
    )
    resolved = run.receipt["resolved"]
    resolved["revision"] = revision.id
    resolved["sourceLocks"] = [LockedSource(skill=lock.skill, digest=lock.digest) for lock in revision.source_locks]
    return revision


def chosen_runtime(name: str | None) -> Registered:
    try:
        return find_runtime(name or BUILTIN)
    except TerretError as error:
        raise RunError("runtime-not-ready", error.message, error.next) from None


def _record_choice(run: Run, plan: Plan, adapter: str | None) -> Choice:
    request, earlier = plan.request, plan.earlier if plan.request.inherits and not plan.request.session else None
    if earlier and not request.runtime and earlier.receipt["resolved"]["agent"] == request.agent:
        choice = Choice(**earlier.receipt["requested"])
    else:
        choice = choose_runtime(request.runtime, adapter or plan.default_runtime)
    run.receipt["requested"] = Requested(source=choice.source, runtime=choice.runtime)
    return choice


def _application(
    plan: Plan, runtime: Registered, model: Model, revision: "Revision | None", instructed: bool
) -> Application:
    request = plan.request
    permissions = role_permissions(revision) if revision else Permissions()
    return Application(
        runtime=runtime,
        model=model,
        image=image_of(runtime),
        permissions=permissions if request.tools is None else permissions.within(request.tools),
        budget=Budget(request.max_cost, request.max_tokens),
        hosts=request.allow_hosts,
        persona=instructed or bool(request.persona),
        servers=bool(revision and any(role.mcp_servers for role in revision.roles)),
        browser=request.browser,
        arguments=bool(request.adapter_args),
        session=bool(request.session),
        sandboxed=request.sandboxed,
    )


def _system_prompt(plan: Plan) -> str:
    agent = plan.governance.defaults
    memory = agent.get("memory", {})
    parts = (
        agent.get("systemPrompt"),
        memory.get("enabled") and memory.get("systemPrompt"),
        plan.request.system_prompt,
    )
    return "\n\n".join(part.strip() for part in parts if part and part.strip())


def _check_price(plan: Plan, model: Model, admission: Admission) -> None:
    policy = plan.governance.policy
    if policy.budget.max_cost and not model.scripted and price_of(model) is None:
        message = f"{model.spec} has no known price, so the cost limit of Policy {policy.name} cannot be enforced."
        raise RunError("budget", message, "Use a model with a known price, or limit the policy by `budget.maxTokens`.")
    check_budget(model, admission.budget)
