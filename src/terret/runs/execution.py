"""All that the execute step is handed."""

from collections.abc import Callable
from dataclasses import dataclass

from terret.runs.events import EventStream
from terret.runs.plan import Plan
from terret.runs.prepare import Preparation
from terret.runs.resolve import Resolution
from terret.runs.store import Run
from terret.runs.watch import Watch


@dataclass(frozen=True)
class Execution:
    run: Run
    plan: Plan
    resolution: Resolution
    ready: Preparation
    events: EventStream
    watch: Watch
    tool_details: bool = False
    """Whether the listener is told of tools' arguments and output."""


Executor = Callable[[Execution], None]
"""Returns, or raises RunError, only after every process of the sandbox is gone."""
