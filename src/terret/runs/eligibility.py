"""Admitting all of a run ahead of its start. It fills in the receipt as the run would, and stores nothing."""

from terret.runs.connections import role_connections
from terret.runs.plan import Plan
from terret.runs.resolve import Resolution, freeze_harness, resolve
from terret.runs.store import Run
from terret.runs.workflows.casting import Part, cast_roles, role_plans, take_model


def admit_ahead(run: Run, plan: Plan) -> Resolution | dict[str, Part]:
    """Returns the parts of a state machine, or else the one resolution. Raises RunError if it would be refused."""
    revision = freeze_harness(run, plan)
    if revision and revision.workflow.form == "state-machine":
        return cast_roles(run, plan, revision)
    if revision and plan.request.roles:
        plan = next(iter(role_plans(plan, revision).values()))
    resolution = resolve(run, plan, take_model(run, plan), revision)
    role_connections(revision, plan.request.harness)
    return resolution
