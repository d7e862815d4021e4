"""Execute: start the runtime, hold its turn, and judge how the turn ended."""

from terret.base.slow_imports import deferred_validators
from terret.runs.briefing import start_briefing
from terret.runs.execution import Execution
from terret.runs.launch import launched
from terret.runs.outcome import failure_of
from terret.runtimes.registered import ACP


def execute(execution: Execution) -> None:
    if execution.resolution.runtime.entry.contract != ACP:
        from terret.runs.adapter.one_shot import execute_one_shot

        return execute_one_shot(execution)
    run, plan = execution.run, execution.plan
    with launched(execution) as agent:
        wanted = plan.request.context and plan.earlier is None
        briefing = start_briefing(run, plan.repository, plan.request.prompt, execution.ready.hidden) if wanted else None
        # These imports take about as long as the runtime's own start, so the two overlap.
        with deferred_validators():
            from terret.runs.turn import Turn

        outcome = Turn(execution, agent, briefing).hold()
    if error := failure_of(execution, outcome, agent.last_lines):
        raise error
    return None
