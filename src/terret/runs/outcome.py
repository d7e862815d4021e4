"""How an agent's turn ended, and whether that is a failure."""

from dataclasses import dataclass, field

from terret.base.errors import Category, RunError
from terret.gateway.evidence import Budget, Evidence
from terret.runs.execution import Execution
from terret.runs.launch import RUNTIME_LOG
from terret.runs.subscription import subscription_failure
from terret.runs.watch import CancelledRunError

STOP_REASONS: dict[str | None, tuple[Category, str]] = {
    "max_tokens": ("model", "The model's answer reached its output limit."),
    "max_turn_requests": ("budget", "The agent reached its limit of model requests."),
    "refusal": ("model", "The model refused to go on."),
}
PROVIDER_FAILING = "Its last request to the model had failed:"


@dataclass
class Outcome:
    prompted: bool = False
    stop_reason: str | None = None
    error: str = ""
    """What the agent said of its own failure."""
    exit_code: int | None = None
    """Set if the agent's process ended by itself, during the turn."""
    interruption: RunError | None = None
    evidence: Evidence = field(default_factory=Evidence)


def failure_of(execution: Execution, outcome: Outcome, last_lines: str) -> RunError | None:
    """The gateway's evidence outranks the agent's account: an agent may report a provider's error as plain text."""
    resolution, ready, evidence = execution.resolution, execution.ready, outcome.evidence
    stop = outcome.interruption
    if stop and stop.category == "timeout" and not isinstance(stop, CancelledRunError) and evidence.last_error:
        return RunError("timeout", f"{stop.message} {PROVIDER_FAILING} {evidence.last_error.message}", stop.next)
    if error := stop or evidence.fatal or evidence.last_error:
        return error
    if resolution.subscription and (outcome.error or outcome.stop_reason == "end_turn"):
        return subscription_failure(execution, outcome.error)
    if outcome.stop_reason != "end_turn":
        return _runtime_failure(execution, outcome, last_lines)
    if not evidence.requests:
        message = f"{resolution.runtime.entry.title} ended its turn without calling the model."
        return RunError("contract", message, "Reword the task: it may have been read as one of the agent's commands.")
    if missing := [name for name in ready.delivery.inlined if evidence.skills.get(name) != "inlined"]:
        message = f"The gateway did not see skill {', '.join(missing)} in the first request to the model."
        return RunError("harness", message, "Use another runtime: this one dropped part of its instructions.")
    return accounting_failure(resolution.budget, evidence)


def accounting_failure(budget: Budget, evidence: Evidence) -> RunError | None:
    if not evidence.metered and (budget.max_cost or budget.max_tokens):
        message = "The provider reported no usage, so the budget could only be estimated."
        return RunError("accounting", message, "Use a provider that reports usage, or set no budget.")
    return None


def _runtime_failure(execution: Execution, outcome: Outcome, last_lines: str) -> RunError:
    run, title = execution.run, execution.resolution.runtime.entry.title
    if outcome.stop_reason in STOP_REASONS:
        category, message = STOP_REASONS[outcome.stop_reason]
        return RunError(category, message, "Go on with `terret run --continue`, or narrow the task.")
    own_error = outcome.error or (f"stop reason {outcome.stop_reason}" if outcome.stop_reason else last_lines)
    ending = "" if outcome.exit_code is None else f" (exit code {outcome.exit_code})"
    detail = f"{ending}: {own_error}" if own_error else f"{ending}."
    log = run.folder / RUNTIME_LOG
    if not outcome.prompted:
        return RunError("startup", f"{title} could not start{detail}", f"Run `terret doctor`, and read {log}.")
    advice = f"Read {log}, then go on with `terret run --continue`."
    return RunError("contract", f"{title} stopped before it finished{detail}", advice)
