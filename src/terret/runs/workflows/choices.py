"""`--role NAME=RUNTIME[,MODEL]`."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import RunError, TerretError
from terret.gateway.models import resolve_model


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
