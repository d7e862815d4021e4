"""The AgentRun that a Schedule starts."""

from typing import Any

from terret.control.store import Resource

TIMING = ("schedule", "timeZone", "suspend", "missedRuns", "historyLimit")


def run_template(schedule: Resource) -> dict[str, Any]:
    return {key: value for key, value in schedule.spec.items() if key not in TIMING}
