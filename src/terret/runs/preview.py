"""What a run would be given, and whether it would be admitted. It is resolved as a real run is, unstored."""

import contextlib
from dataclasses import replace
from typing import Literal, TypedDict

from terret.base.errors import RunError, TerretError
from terret.control.admission import Permissions
from terret.control.registry import all_runtimes
from terret.control.slots import free_slots
from terret.gateway.models import resolve_model
from terret.hub.discovery import discover
from terret.runs.eligibility import admit_ahead
from terret.runs.pipeline import new_run
from terret.runs.plan import Plan, make_plan
from terret.runs.receipt import Failure, Requested, Resolved, Support
from terret.runs.redaction import redact
from terret.runs.request import RunRequest
from terret.runs.resolve import Resolution, chosen_runtime, freeze_harness
from terret.runs.store import Run
from terret.runs.workflows.casting import Part
from terret.runtimes.catalogue import BUILTIN
from terret.runtimes.registered import Registered


class Accounting(TypedDict):
    state: Literal["metered", "unmetered-exception"]
    reason: str | None


class Limits(TypedDict):
    tools: list[str] | None
    readOnly: bool
    hosts: list[str]
    maxCostUsd: float | None
    maxTokens: int | None
    timeoutSeconds: float


class Preview(TypedDict):
    outcome: str
    eligible: bool
    failure: Failure | None
    requested: Requested
    resolved: Resolved
    ready: bool
    digest: str | None
    support: Support
    accounting: Accounting | None
    limits: Limits | None
    warnings: list[str]
    roles: dict[str, "Preview"]
    """Those of a state machine that can start. The other keys then describe its entry role."""


class RuntimeChoice(TypedDict):
    name: str
    ready: bool
    eligible: bool
    failure: Failure | None


def preview_run(request: RunRequest) -> Preview:
    """Needs no prompt. Raises TerretError for the bad input that a run would."""
    plan = make_plan(request if request.prompt.strip() or request.task else replace(request, prompt="-"))
    preview = _preview(plan)
    if preview["eligible"] and not request.sandboxed:
        preview["warnings"].append("It would have no sandbox, so nothing would keep it to these hosts and tools.")
    if preview["eligible"] and free_slots(plan.governance.policy) == 0:
        preview["warnings"].append(f"It would wait: Policy {plan.governance.policy.name} has no free slot now.")
    return preview


def preview_runtimes(request: RunRequest) -> list[RuntimeChoice]:
    """For each runtime, what would come of asking for it in this request."""
    choices = []
    for runtime in all_runtimes():
        failure, ready = _objection(request, runtime), runtime.problem is None
        choices.append(RuntimeChoice(name=runtime.name, ready=ready, eligible=not failure, failure=failure))
    return choices


def _objection(request: RunRequest, runtime: Registered) -> Failure | None:
    if runtime.problem:
        message = f"{runtime.entry.title} {runtime.problem}."
        return Failure(category="runtime-not-ready", message=message, next=runtime.advice)
    try:
        return preview_run(replace(request, runtime=runtime.name))["failure"]
    except TerretError as error:  # a runtime can name its own model, so another may be left with none, or a bad one
        return Failure(category="model", message=error.message, next=error.next)


def _preview(plan: Plan) -> Preview:
    try:
        model = resolve_model(plan.model, plan.model_variables, plan.request.folder)
    except RunError as error:
        run = new_run(plan, error)
        run.fail(error)
        with contextlib.suppress(RunError):
            freeze_harness(run, plan)
        return _described(run, plan, None)
    run = new_run(plan, model)
    try:
        if isinstance(admitted := admit_ahead(run, plan), dict):
            return _workflow(run, admitted)
        resolution = replace(admitted, permissions=_with_persona(run, plan, admitted))
    except RunError as error:
        run.fail(error)
        return _described(run, plan, None)
    return _described(run, plan, resolution)


def _workflow(run: Run, parts: dict[str, Part]) -> Preview:
    roles = {}
    for name, part in parts.items():
        own = replace(run, receipt=part.receipt)
        resolution = replace(part.resolution, permissions=_with_persona(own, part.plan, part.resolution))
        roles[name] = _described(own, part.plan, resolution)
    whole = next(iter(roles.values())).copy()
    whole["outcome"] = f"This run will follow a workflow of {', '.join(roles)}."
    whole["roles"], whole["warnings"] = roles, run.receipt["warnings"]
    return whole


def _with_persona(run: Run, plan: Plan, resolution: Resolution) -> Permissions:
    if not (name := plan.request.persona):
        return resolution.permissions
    root = plan.repository.root
    persona = discover(root, plan.request.folder.relative_to(root)).persona(name)
    run.receipt["resolved"]["persona"] = persona.name
    return resolution.permissions_as(persona)


def _described(run: Run, plan: Plan, resolution: Resolution | None) -> Preview:
    receipt = redact(run.receipt, run.secrets)
    preview = Preview(
        outcome=_outcome(plan, receipt["requested"], resolution is not None),
        eligible=resolution is not None,
        failure=receipt["failure"],
        requested=receipt["requested"],
        resolved=receipt["resolved"],
        ready=False,
        digest=None,
        support=receipt["support"],
        accounting=_accounting(resolution) if resolution else None,
        limits=_limits(plan, resolution) if resolution else None,
        warnings=receipt["warnings"],
        roles={},
    )
    with contextlib.suppress(RunError):
        runtime = resolution.runtime if resolution else chosen_runtime(receipt["requested"]["runtime"])
        preview["ready"], preview["digest"] = runtime.problem is None, runtime.digest
        preview["resolved"]["runtime"], preview["resolved"]["contract"] = runtime.name, runtime.entry.contract
        preview["support"] = Support(owner=runtime.owner, conformance=runtime.conformance)
    return preview


def _outcome(plan: Plan, requested: Requested, eligible: bool) -> str:
    name, agent = requested["runtime"] or BUILTIN, plan.governance.agent_name
    runtime = "the built-in runtime" if name == BUILTIN else name
    if requested["source"] == "override":
        runtime += f", in place of {f'the default of {agent}' if agent else 'the default'}"
    elif plan.earlier and plan.earlier.receipt["requested"] == requested:
        runtime += f", as run {plan.earlier.id} did"
    elif requested["source"] == "agent-default" and name != plan.default_runtime:
        runtime += ", which the harness names"
    elif requested["source"] == "agent-default":
        runtime += f", the default of {agent}" if agent else ", the configured default"
    return f"This run will use {runtime}." if eligible else f"This run would use {runtime}, but cannot start."


def _accounting(resolution: Resolution) -> Accounting:
    """Without a subscription the gateway counts what it can, and an exception only excuses a gap."""
    state: Literal["metered", "unmetered-exception"] = "unmetered-exception" if resolution.subscription else "metered"
    return Accounting(state=state, reason=resolution.unmetered)


def _limits(plan: Plan, resolution: Resolution) -> Limits:
    permissions, budget = resolution.permissions, resolution.budget
    return Limits(
        tools=None if permissions.tools is None else list(permissions.tools),
        readOnly=permissions.read_only and bool(resolution.backend.enforced),
        hosts=list(resolution.hosts),
        maxCostUsd=budget.max_cost,
        maxTokens=budget.max_tokens,
        timeoutSeconds=plan.timeout,
    )
