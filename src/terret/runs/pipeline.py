"""The way of one run. Nothing else starts a runtime."""

import contextlib
import threading
from typing import TYPE_CHECKING

from terret.backends.surroundings import Surroundings
from terret.base.errors import RunError, system_failure
from terret.gateway.models import Model, resolve_model
from terret.runs.briefing import count_briefing
from terret.runs.events import RECORDING, EventStream, Listener
from terret.runs.execute import execute
from terret.runs.execution import Execution, Executor
from terret.runs.memory import keep_notes
from terret.runs.plan import Plan, make_plan
from terret.runs.prepare import prepare
from terret.runs.queueing import policy_slot
from terret.runs.receipt import Phase, new_receipt
from terret.runs.record import close_run, keep_work, recover_runs
from terret.runs.redaction import redact
from terret.runs.request import RunRequest
from terret.runs.resolve import freeze_harness, resolve
from terret.runs.retention import remove_expired
from terret.runs.store import Run, new_run_id, ownership
from terret.runs.tasking import claim_task
from terret.runs.verify import verify
from terret.runs.watch import CancelledRunError, Watch

if TYPE_CHECKING:
    from terret.language.revision import Revision


def perform_run(request: RunRequest, listener: Listener, cancel: threading.Event, executor: Executor = execute) -> Run:
    """Carries a task through all five steps, and returns the finished run. Setting `cancel` stops it.

    Bad input raises TerretError and stores nothing. Every other ending has a receipt.
    """
    plan = make_plan(request)
    model: Model | RunError
    try:
        model = resolve_model(plan.model, plan.model_variables, request.folder)
    except RunError as error:
        model = error
    recover_runs()
    run = new_run(plan, model)
    with ownership(run), open(run.folder / RECORDING, "w") as recording:
        run.save()
        watch = Watch(run, cancel, plan.timeout)
        phase: Phase = "Failed"
        try:
            if request.on_stored:
                request.on_stored(run)
            if isinstance(model, RunError):
                raise model
            events = EventStream(run, recording, listener)
            with policy_slot(run, plan, events, watch):
                _steps(run, plan, model, events, watch, executor)
            phase = "Failed" if run.receipt["failure"] else "Skipped" if run.skipped else "Succeeded"
        except (RunError, OSError) as error:
            phase = _record_failure(run, error, watch)
        except BaseException as error:
            run.fail(RunError("integration", f"Terret itself failed: {error!r}", "Please report this bug."))
            raise
        finally:
            close_run(run, phase)
    if run.briefing:
        count_briefing(run, plan.repository, run.briefing)
    with contextlib.suppress(OSError):  # the next run tries again
        remove_expired()
    run.receipt = redact(run.receipt, run.secrets)
    return run


def new_run(plan: Plan, model: Model | RunError) -> Run:
    """It is not stored yet."""
    continues = plan.earlier.id if plan.earlier else None
    run_id = plan.request.run_id or new_run_id()
    receipt = new_receipt(run_id, plan.request.prompt, str(plan.repository.root), plan.model, continues)
    receipt["task"] = plan.request.task
    receipt["resolved"]["agent"] = plan.governance.agent_name
    receipt["resolved"]["policy"] = plan.governance.policy.name
    run = Run(receipt, plan.details(), plan.repository.main_root)
    if isinstance(model, Model):
        run.secrets = model.secrets
        receipt["resolved"]["model"] = model.spec
        receipt["resolved"]["scripted"] = model.scripted
    return run


def _steps(run: Run, plan: Plan, model: Model, events: EventStream, watch: Watch, executor: Executor) -> None:
    revision = freeze_harness(run, plan)
    if revision and revision.workflow.form == "state-machine" and not plan.request.session:
        from terret.runs.workflows.machine import Machine

        place = Machine(run, plan, revision, events, watch, executor).drive()
    else:
        place = _one_role(run, plan, model, revision, events, watch, executor)
    if plan.check and run.receipt["failure"] is None and not run.skipped:
        run.save()
        verify(run, plan.check, place, events, watch)


def _one_role(
    run: Run,
    plan: Plan,
    model: Model,
    revision: "Revision | None",
    events: EventStream,
    watch: Watch,
    executor: Executor,
) -> Surroundings:
    if revision and plan.request.roles:
        from terret.runs.workflows.casting import role_plans, take_model

        plan = next(iter(role_plans(plan, revision).values()))
        model = take_model(run, plan)
    resolution = resolve(run, plan, model, revision)
    claim_task(run, plan.earlier)
    ready = prepare(run, plan, resolution)
    try:
        if watch.cancelled():
            raise CancelledRunError
        events.step("execute", f"Run {run.id}: {resolution.summary}")
        executor(Execution(run, plan, resolution, ready, events, watch))
        run.receipt["result"] = keep_notes(run, ready.memory, run.receipt["result"])
    except RunError as error:
        run.fail(error)
        raise
    finally:
        keep_work(run, resolution.backend)
    return ready.surroundings


def _record_failure(run: Run, error: RunError | OSError, watch: Watch) -> Phase:
    # Ctrl-C also reaches git and tar, whose failure is then no fault of theirs.
    if isinstance(error, CancelledRunError) or (watch.cancelled() and run.receipt["failure"] is None):
        run.fail(CancelledRunError())
        return "Cancelled"
    run.fail(system_failure(error) if isinstance(error, OSError) else error)
    return "Failed"
