"""The AgentRun that a Schedule starts."""

from collections.abc import Mapping
from typing import Any

TIMING = ("schedule", "timeZone", "suspend", "missedRuns", "historyLimit")


def run_template(spec: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key not in TIMING}
