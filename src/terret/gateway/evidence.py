"""What a run asks the gateway to enforce and watch for, and what the gateway reports back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from terret.base.errors import RunError

SkillState = Literal["inlined", "loaded", "offered", "unseen"]


@dataclass(frozen=True)
class Budget:
    max_cost: float | None = None
    """US dollars."""
    max_tokens: int | None = None
    """Input and output together, cached input included."""


@dataclass(frozen=True)
class WatchedSkill:
    name: str
    body: str
    description: str = ""


@dataclass(frozen=True)
class Evidence:
    """A run's traffic so far. A figure that is not known is None, never zero."""

    requests: int = 0
    """Inference requests that were passed to the model, side calls included."""
    models: tuple[str, ...] = ()
    metered: bool = True
    """False once the figures are not the provider's own: estimates after a cut answer, None after one without usage."""
    input_tokens: int | None = 0
    """All input, cached input included."""
    output_tokens: int | None = 0
    cached_tokens: int | None = 0
    """The part of the input that was read from the provider's cache."""
    cost_usd: float | None = None
    skills: Mapping[str, SkillState] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    last_error: RunError | None = None
    """Why the latest main request failed. The next one that succeeds clears it."""
    fatal: RunError | None = None
    """Set once the run must end: the budget is spent, the key is refused, or failures keep repeating."""
