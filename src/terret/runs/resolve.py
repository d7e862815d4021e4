"""Admit and resolve: fix the runtime, the model and the harness's revision before anything is started."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from terret.backends.local import local_backend
from terret.backends.sandbox import Backend
from terret.control.admission import Choice, Permissions, admit, choose_runtime, chosen_entry
from terret.gateway.evidence import Budget
from terret.gateway.models import Api, Model, check_budget
from terret.runs.receipt import LockedSource, Requested, Support
from terret.runs.request import Plan
from terret.runs.store import Run
from terret.runs.workflows.roles import role_permissions
from terret.runtimes.installation import CONFORMANCE, Runtime, inspect_runtime

if TYPE_CHECKING:
    from terret.language.revision import Revision


@dataclass(frozen=True)
class Resolution:
    runtime: Runtime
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


def resolve(run: Run, plan: Plan, model: Model) -> Resolution:
    request, receipt = plan.request, run.receipt
    _record_choice(run, _choose(plan, None))
    revision = _resolve_harness(run, plan)
    choice = _choose(plan, revision.adapter if revision else None)
    _record_choice(run, choice)

    runtime = inspect_runtime(chosen_entry(choice))
    api = admit(runtime, model)
    permissions = role_permissions(revision) if revision else Permissions()
    budget = Budget(request.max_cost, request.max_tokens)
    check_budget(model, budget)
    receipt["resolved"]["runtime"] = runtime.entry.name
    receipt["resolved"]["contract"] = runtime.entry.contract
    receipt["support"] = Support(owner=runtime.entry.owner, conformance=CONFORMANCE)
    return Resolution(runtime, model, api, budget, revision, permissions, local_backend(request.sandboxed))


def _choose(plan: Plan, adapter: str | None) -> Choice:
    if plan.earlier and not plan.request.runtime:
        return Choice(**plan.earlier.receipt["requested"])
    return choose_runtime(plan.request.runtime, adapter or plan.default_runtime)


def _record_choice(run: Run, choice: Choice) -> None:
    run.receipt["requested"] = Requested(source=choice.source, runtime=choice.runtime)


def _resolve_harness(run: Run, plan: Plan) -> "Revision | None":
    request = plan.request
    if request.harness is None:
        return None
    from terret.language.revision import resolve_harness

    revision = resolve_harness(request.harness, deployment=request.deployment, source_root=request.source_root)
    resolved = run.receipt["resolved"]
    resolved["revision"] = revision.id
    resolved["sourceLocks"] = [LockedSource(skill=lock.skill, digest=lock.digest) for lock in revision.source_locks]
    return revision
