"""What a harness's role may do, and what `--role NAME=RUNTIME[,MODEL]` chooses for it."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from terret.base.errors import RunError, TerretError
from terret.control.admission import Permissions
from terret.gateway.models import resolve_model
from terret.language.ir import STANDARD_TOOLS

if TYPE_CHECKING:
    from terret.language.revision import Revision


@dataclass(frozen=True)
class RoleChoice:
    runtime: str | None = None
    model: str | None = None


def parse_roles(texts: Sequence[str]) -> dict[str, RoleChoice]:
    """A later choice for a role replaces an earlier one. `NAME=,MODEL` chooses the model alone."""
    choices = {}
    for text in texts:
        name, _, value = text.partition("=")
        runtime, _, model = (part.strip() for part in value.partition(","))
        if not name.strip() or not (runtime or model) or ":" in runtime:
            advice = "Write it like reviewer=claude, reviewer=codex,openai:NAME or reviewer=,openai:NAME."
            raise TerretError("usage", f"--role {text!r} is not NAME=RUNTIME[,MODEL].", advice)
        choices[name.strip()] = RoleChoice(runtime or None, model or None)
    return choices


def checked_roles(texts: Sequence[str], folder: Path) -> tuple[str, ...]:
    """The same choices, with each script's whole path. Raises TerretError for bad input."""
    checked = []
    for name, choice in parse_roles(texts).items():
        model = choice.model or ""
        with contextlib.suppress(RunError):  # that one belongs in a receipt
            model = model and resolve_model(model, os.environ, folder).spec
        checked.append(f"{name}={choice.runtime or ''},{model}")
    return tuple(checked)


def first_model(texts: Sequence[str]) -> str | None:
    """Stands in for the run's model if there is none."""
    return next((choice.model for choice in parse_roles(texts).values() if choice.model), None)


def role_permissions(revision: "Revision") -> Permissions:
    """Refuses a harness that asks for more than a run can deliver."""
    if program := revision.workflow.program:
        raise RunError(
            "harness",
            f"Harness `{revision.harness}` has a program workflow ({program.language}, {program.path}), which no "
            "runtime here executes.",
            "Use a `session` workflow for one agent, or a `state-machine` for several.",
        )
    if revision.workflow.form != "session":
        message = f"Harness `{revision.harness}` is a state machine, and one agent is needed here."
        raise RunError("harness", message, "Use a `session` workflow, or `terret run`.")
    (role,) = revision.roles
    for tool in role.tools:
        if tool.name not in STANDARD_TOOLS:
            raise RunError(
                "harness",
                f"Agent `{role.name}` requires tool `{tool.name}`, but no runtime exposes {tool.contract}.",
                f"Require only the standard tools: {', '.join(STANDARD_TOOLS)}.",
            )
    return Permissions(tuple(tool.name for tool in role.tools) or None)
