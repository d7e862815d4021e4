"""What a run may not do to the graph. Only a check that ran outside the agent's reach closes a task that has one."""

from collections.abc import Mapping
from typing import Any

from terret.tasks.fields import CLOSING, SETTLED
from terret.tasks.record import Record

RUN_MARK = "run"
"""In a run's snapshot, this mark holds the id of the run's own task, or nothing."""


def forbidden(before: Record, changes: Mapping[str, Any], own_task: str | None) -> dict[str, str]:
    """The keys among `changes` that a run may not set, each with the reason."""
    reasons = {}
    own = before.id == own_task
    if "doneWhen" in changes and own:
        reasons["doneWhen"] = f"A run cannot change the condition of its own task, {before.id}."
    elif "doneWhen" in changes and "doneWhen" in before.values:
        # Otherwise it could remove the condition, and then close the task.
        reasons["doneWhen"] = f"A run cannot change the condition that {before.id} has."
    if changes.get("status") in SETTLED and (own or "doneWhen" in before.values or changes.get("doneWhen")):
        why = "its own task, which closes when the patch is applied" if own else "which has a condition"
        reasons |= dict.fromkeys(CLOSING, f"A run cannot close {before.id}, {why}.")
    return {key: reason for key, reason in reasons.items() if key in changes}
