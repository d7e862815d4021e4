"""Waiting for a turn under the policy's limit on concurrent runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from terret.base.errors import RunError
from terret.control.slots import take_slot
from terret.runs.events import EventStream
from terret.runs.plan import Plan
from terret.runs.store import Run
from terret.runs.watch import CancelledRunError, Watch

_POLL_SECONDS = 0.2


@contextmanager
def policy_slot(run: Run, plan: Plan, events: EventStream, watch: Watch) -> Iterator[None]:
    """The run is Pending while it waits, for as long as its timeout. A chat session takes no slot.

    What would be refused does not wait. The run is admitted again afterwards, as its runtime may have changed.
    """
    policy = plan.governance.policy
    if policy.max_concurrent is None or plan.request.session:
        yield
        return
    limit = f"Policy {policy.name} has reached its limit of concurrent runs, {policy.max_concurrent}"
    deadline = time.monotonic() + plan.timeout
    while not (slot := take_slot(policy)):
        if run.receipt["phase"] != "Pending":
            from terret.runs.eligibility import admit_ahead

            admit_ahead(run, plan)
            run.receipt["phase"] = "Pending"
            run.save()
            events.step("admit", f"{limit}. Run {run.id} waits for one to end.")
        if watch.cancelled():
            raise CancelledRunError
        if time.monotonic() > deadline:
            message = f"{limit}, and none ended within {plan.timeout:g} seconds."
            raise RunError("timeout", message, "Start it again later, or raise the policy's maxConcurrentRuns.")
        time.sleep(_POLL_SECONDS)
    with slot:
        if run.receipt["phase"] == "Pending":
            run.receipt["phase"] = "Running"
            run.save()
        yield
