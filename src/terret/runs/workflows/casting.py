"""Giving each role its runtime and model, and admitting them all before the first one starts."""

import copy
from dataclasses import dataclass, replace

from terret.base.errors import RunError, TerretError
from terret.gateway.models import Model, resolve_model
from terret.hub.discovery import discover
from terret.language.delivery import load_skill_deliveries
from terret.language.diagnostics import did_you_mean
from terret.language.ir import Role
from terret.language.revision import Revision
from terret.runs.connections import role_connections
from terret.runs.plan import Plan
from terret.runs.receipt import Receipt
from terret.runs.resolve import Resolution, resolve
from terret.runs.roles import RoleChoice, parse_roles
from terret.runs.steering import Brief
from terret.runs.store import Run
from terret.runs.workflows.routes import check_routes


@dataclass(frozen=True)
class Part:
    """All that is fixed for the steps of one role."""

    role: Role
    brief: Brief
    plan: Plan
    resolution: Resolution
    receipt: Receipt
    """What each of its steps' receipts starts as."""

    @property
    def keeps_rules(self) -> bool:
        """Whether earlier steps' changes to rules and skills are only shown to it, and not made in its copy."""
        return self.resolution.permissions.read_only and self.brief.shows_change


def role_plans(plan: Plan, revision: Revision) -> dict[str, Plan]:
    """The plan with each role's own choices, the entry role first. Raises RunError for the name of no role."""
    request, choices = plan.request, parse_roles(plan.request.roles)
    names = sorted((role.name for role in revision.roles), key=lambda name: name != revision.workflow.entry)
    for name in (name for name in choices if name not in names):
        message = f"Harness `{revision.harness}` has no agent `{name}`.{did_you_mean(name, names)}"
        raise RunError("harness", message, f"Pass --role with one of: {', '.join(names)}.")
    plans = {}
    for name in names:
        choice = choices.get(name, RoleChoice())
        model = choice.model or request.model or (choice.runtime and plan.governance.default_model(choice.runtime))
        persona = _brief(plan, name).persona or request.persona
        own = replace(request, runtime=choice.runtime or request.runtime, persona=persona)
        plans[name] = replace(plan, request=own, model=model or plan.model)
    return plans


def take_model(run: Run, plan: Plan) -> Model:
    """Resolves a role's model, and makes it that of `run`."""
    try:
        model = resolve_model(plan.model, plan.model_variables, plan.request.folder)
    except RunError:
        raise
    except TerretError as error:
        raise RunError("model", error.message, error.next) from None
    run.secrets += model.secrets
    run.receipt["resolved"]["model"] = model.spec
    run.receipt["resolved"]["scripted"] = model.scripted
    return model


def cast_roles(run: Run, plan: Plan, revision: Revision) -> dict[str, Part]:
    """Raises RunError, with the role's name, if any role could not take its turn."""
    check_routes(revision)
    load_skill_deliveries(revision, plan.request.source_root)
    roles, parts = {role.name: role for role in revision.roles}, {}
    for name, own in role_plans(plan, revision).items():
        try:
            parts[name] = _cast(run, own, revision.of_role(roles[name]))
        except TerretError as error:
            category = error.category if isinstance(error, RunError) else "harness"
            raise RunError(category, f"Role {name}: {error.message}", error.next) from None
        if own.request.runtime == plan.request.runtime:
            run.receipt["requested"] = parts[name].receipt["requested"].copy()
    run.receipt["resolved"]["persona"] = plan.request.persona
    return parts


def _cast(run: Run, plan: Plan, revision: Revision) -> Part:
    (role,) = revision.roles
    draft = Run(copy.deepcopy(run.receipt), run.details, run.project)
    model = take_model(draft, plan)
    run.secrets += draft.secrets
    resolution = resolve(draft, plan, model, revision)
    role_connections(revision, plan.request.harness)
    if plan.request.persona:
        root = plan.repository.root
        persona = discover(root, plan.request.folder.relative_to(root)).persona(plan.request.persona)
        # Fixed now, since a step may edit the persona's file.
        resolution = replace(resolution, permissions=resolution.permissions_as(persona))
    resolved = draft.receipt["resolved"]
    resolved["sourceLocks"] = [lock for lock in resolved["sourceLocks"] if lock["skill"] in role.skills]
    for warning in draft.receipt["warnings"]:
        run.warn(warning)
    return Part(role, _brief(plan, role.name), replace(plan, earlier=None), resolution, draft.receipt)


def _brief(plan: Plan, role: str) -> Brief:
    return plan.request.steering.briefs.get(role, Brief()) if plan.request.steering else Brief()
