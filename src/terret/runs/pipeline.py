"""The way of one run. Nothing else starts a runtime."""

import os
import threading

from terret.base.errors import RunError
from terret.gateway.models import Model, resolve_model
from terret.runs.briefing import count_briefing
from terret.runs.events import RECORDING, EventStream, Listener
from terret.runs.execute import execute
from terret.runs.execution import Execution, Executor
from terret.runs.prepare import prepare
from terret.runs.receipt import Phase, new_receipt
from terret.runs.record import close_run, keep_work, recover_runs
from terret.runs.redaction import redact
from terret.runs.request import Plan, RunRequest, make_plan
from terret.runs.resolve import resolve
from terret.runs.retention import remove_expired
from terret.runs.store import Run, ownership
from terret.runs.tasking import claim_task
from terret.runs.verify import verify
from terret.runs.watch import CancelledRunError, Watch


def perform_run(request: RunRequest, listener: Listener, cancel: threading.Event, executor: Executor = execute) -> Run:
    """Carries a task through all five steps, and returns the finished run. Setting `cancel` stops it.

    Bad input raises TerretError and stores nothing. Every other ending has a receipt.
    """
    plan = make_plan(request)
    model: Model | RunError
    try:
        model = resolve_model(plan.model, os.environ, request.folder)
    except RunError as error:
        model = error
    recover_runs()
    run = _new_run(plan, model)
    with ownership(run), open(run.folder / RECORDING, "w") as recording:
        run.save()
        watch = Watch(run, cancel, plan.timeout)
        phase: Phase = "Failed"
        try:
            if isinstance(model, RunError):
                raise model
            _steps(run, plan, model, EventStream(run, recording, listener), watch, executor)
            phase = "Failed" if run.receipt["failure"] else "Succeeded"
        except (RunError, OSError) as error:
            phase = _record_failure(run, error, watch)
        except BaseException as error:
            run.fail(RunError("integration", f"Terret itself failed: {error!r}", "Please report this bug."))
            raise
        finally:
            close_run(run, phase)
    if run.briefing:
        count_briefing(run, plan.repository, run.briefing)
    remove_expired()
    run.receipt = redact(run.receipt, run.secrets)
    return run


def _new_run(plan: Plan, model: Model | RunError) -> Run:
    continues = plan.earlier.id if plan.earlier else None
    receipt = new_receipt(os.urandom(5).hex(), plan.request.prompt, str(plan.repository.root), plan.model, continues)
    receipt["task"] = plan.request.task
    run = Run(receipt, plan.details(), plan.repository.main_root)
    if isinstance(model, Model):
        run.secrets = model.secrets
        receipt["resolved"]["model"] = model.spec
        receipt["resolved"]["scripted"] = model.scripted
    return run


def _steps(run: Run, plan: Plan, model: Model, events: EventStream, watch: Watch, executor: Executor) -> None:
    resolution = resolve(run, plan, model)
    claim_task(run, plan.earlier)
    ready = prepare(run, plan, resolution)
    try:
        if watch.cancelled():
            raise CancelledRunError
        place = "in a sandbox" if resolution.backend.enforced else "with NO sandbox"
        events.step("execute", f"Run {run.id}: {resolution.runtime.entry.title} on {model.spec}, {place}")
        executor(Execution(run, plan, resolution, ready, events, watch))
    except RunError as error:
        run.fail(error)
        raise
    finally:
        keep_work(run, resolution.backend)
    if plan.check and run.receipt["failure"] is None:
        run.save()
        events.step(
            "verify",
            f"Checking in a fresh {'sandbox' if resolution.backend.enforced else 'copy'}: {plan.check}",
        )
        verify(run, plan.check, ready.surroundings, watch)


def _record_failure(run: Run, error: RunError | OSError, watch: Watch) -> Phase:
    # Ctrl-C also reaches git and tar, whose failure is then no fault of theirs.
    if isinstance(error, CancelledRunError) or (watch.cancelled() and run.receipt["failure"] is None):
        run.fail(CancelledRunError())
        return "Cancelled"
    if isinstance(error, OSError):
        error = RunError("integration", f"The system refused: {error}.", "Check the disk and the permissions.")
    run.fail(error)
    return "Failed"
