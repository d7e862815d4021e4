"""How code that builds on a workflow, such as a review loop, shapes its roles and its course."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terret.runs.receipt import Verification
from terret.runs.store import Run

Result = dict[str, Any]
"""A role's typed result, in its JSON form."""


@dataclass(frozen=True)
class Progress:
    run: Run
    """The whole workflow's run. Its patch holds the change so far."""
    check: Callable[[str], Verification]
    """Runs a command in a fresh sandbox, on the snapshot plus that patch. A command that fails raises nothing."""

    @property
    def results(self) -> list[tuple[str, Result]]:
        """Each valid result so far, with its role."""
        return [(step["role"], step["result"]) for step in self.run.receipt["steps"] if step["result"]]

    def rounds(self, role: str) -> int:
        return sum(name == role for name, _ in self.results)


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What one role is told, and what it must return."""

    instructions: str | None = None
    """None means the shipped contract of that name, if there is one."""
    task: Callable[[Progress], str] | None = None
    """Replaces the run's task."""
    persona: str | None = None
    context: str | None = None
    """The name of a context. None picks one that suits the role, and an empty name sends none."""
    shows_change: bool = True
    shows_results: bool = True
    fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Further keys that the result must have, each with its JSON Schema."""
    check: Callable[[Result, Path], str | None] | None = None
    """Is given a result and the role's files, and returns what is wrong with it, if anything."""
    max_rounds: int | None = None


@dataclass(frozen=True)
class Detour:
    role: str | None
    """None ends the workflow."""
    note: str = ""
    """Reaches that role as data."""


@dataclass(frozen=True, kw_only=True)
class Steering:
    briefs: Mapping[str, Brief] = field(default_factory=dict)
    first_role: str | None = None
    """Goes first, whichever role was due in a run that this one continues."""
    after_step: Callable[[Progress], Detour | None] | None = None
    """Is called after each valid result. None follows the harness, and a RunError fails the run."""
