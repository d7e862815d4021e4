"""Execute: start the runtime, hold its turn, and judge how the turn ended."""

import contextlib
import secrets
import subprocess
from typing import TYPE_CHECKING

from terret.backends.own_python import package_mounts
from terret.base.errors import Category, RunError
from terret.base.slow_imports import deferred_validators
from terret.control.admission import Permissions
from terret.runs.briefing import start_briefing
from terret.runs.events import EventStream
from terret.runs.logs import keep_log
from terret.runs.prepare import Preparation
from terret.runs.request import Plan
from terret.runs.resolve import Resolution
from terret.runs.store import Run
from terret.runs.watch import Watch
from terret.runtimes.command import runtime_command
from terret.runtimes.entry import Wiring

if TYPE_CHECKING:
    from terret.runs.turn import Outcome

RUNTIME_LOG = "runtime.log"
_STOP_REASONS: dict[str | None, tuple[Category, str]] = {
    "max_tokens": ("model", "The model's answer reached its output limit."),
    "max_turn_requests": ("budget", "The agent reached its limit of model requests."),
    "refusal": ("model", "The model refused to go on."),
}


def execute(
    run: Run, plan: Plan, resolution: Resolution, ready: Preparation, events: EventStream, watch: Watch
) -> None:
    """Returns or raises only after every process of the sandbox is gone."""
    runtime, backend = resolution.runtime, resolution.backend
    token = f"terret-{secrets.token_urlsafe(32)}"
    run.secrets += (token,)
    argv, mounts = runtime_command(runtime, backend, resolution.api)
    with contextlib.closing(backend.open_door()) as door, open(run.scratch / RUNTIME_LOG, "a+b") as log:
        wiring = Wiring(door.url, token, resolution.api, resolution.model.name, ready.permissions.tools)
        setup = runtime.entry.setup(wiring)
        launch = ready.surroundings.launch(argv, setup.env, [*mounts, *package_mounts(), *ready.delivery.mounts])
        run.save()
        watch.start_clock("The run")
        process = backend.start(launch, (subprocess.PIPE, subprocess.PIPE, log), door)
        try:
            _record_start(run, resolution, ready.permissions)
            wanted = plan.request.context and plan.earlier is None
            briefing = start_briefing(run, plan.repository, plan.request.prompt, ready.hidden) if wanted else None
            # These imports take about as long as the runtime's own start, so the two overlap.
            with deferred_validators():
                from terret.runs.turn import Turn

            outcome = Turn(run, plan, resolution, ready, setup, process, events, watch, briefing).hold(door, token)
        finally:
            process.kill()
            last_lines = keep_log(run, log, RUNTIME_LOG)
    if error := _failure(run, resolution, ready, outcome, last_lines):
        raise error


def _record_start(run: Run, resolution: Resolution, permissions: Permissions) -> None:
    receipt, enforced = run.receipt, resolution.backend.enforced
    receipt["recorded"]["digest"] = resolution.runtime.digest
    receipt["enforced"] = [*enforced, *["read-only"] * (bool(enforced) and permissions.read_only)]
    receipt["claimed"] = ["toolFilter"] * (permissions.tools is not None)
    if not enforced:
        run.warn("There was no sandbox: the agent had your rights, and could reach your files and the network.")
    run.save()


def _failure(
    run: Run, resolution: Resolution, ready: Preparation, outcome: "Outcome", last_lines: str
) -> RunError | None:
    """The gateway's evidence outranks the agent's account: an agent may report a provider's error as plain text."""
    evidence = outcome.evidence
    if error := outcome.interruption or evidence.fatal or evidence.last_error:
        return error
    if outcome.stop_reason != "end_turn":
        return _runtime_failure(run, resolution.runtime.entry.title, outcome, last_lines)
    if not evidence.requests:
        message = f"{resolution.runtime.entry.title} ended its turn without calling the model."
        return RunError("contract", message, "Reword the task: it may have been read as one of the agent's commands.")
    if missing := [name for name in ready.delivery.inlined if evidence.skills.get(name) != "inlined"]:
        message = f"The gateway did not see skill {', '.join(missing)} in the first request to the model."
        return RunError("harness", message, "Use another runtime: this one dropped part of its instructions.")
    if not evidence.metered and (resolution.budget.max_cost or resolution.budget.max_tokens):
        message = "The provider reported no usage, so the budget could only be estimated."
        return RunError("accounting", message, "Use a provider that reports usage, or set no budget.")
    return None


def _runtime_failure(run: Run, title: str, outcome: "Outcome", last_lines: str) -> RunError:
    if outcome.stop_reason in _STOP_REASONS:
        category, message = _STOP_REASONS[outcome.stop_reason]
        return RunError(category, message, "Go on with `terret run --continue`, or narrow the task.")
    own_error = outcome.error or (f"stop reason {outcome.stop_reason}" if outcome.stop_reason else last_lines)
    ending = "" if outcome.exit_code is None else f" (exit code {outcome.exit_code})"
    detail = f"{ending}: {own_error}" if own_error else f"{ending}."
    log = run.folder / RUNTIME_LOG
    if not outcome.prompted:
        return RunError("startup", f"{title} could not start{detail}", f"Run `terret doctor`, and read {log}.")
    advice = f"Read {log}, then go on with `terret run --continue`."
    return RunError("contract", f"{title} stopped before it finished{detail}", advice)
