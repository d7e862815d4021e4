"""A ceiling over trials that run one after another, or in batches."""

from dataclasses import dataclass
from pathlib import Path

from terret.experiments.tasks import Limits
from terret.experiments.trial import SPENDING, CeilingReached, spent_in
from terret.gateway.evidence import Budget


@dataclass(frozen=True)
class Purse:
    folder: Path
    """Every trial's folder is somewhere below it."""
    ceiling: Budget

    def spent(self) -> tuple[float, int]:
        each = [spent_in(file.parent) for file in self.folder.rglob(SPENDING)]
        return sum(cost for cost, _ in each), sum(tokens for _, tokens in each)

    def limits(self, timeout: float | None, shares: int = 1) -> Limits:
        """For one of `shares` trials that start together. Raises CeilingReached if nothing is left."""
        most_cost, most_tokens = self.ceiling.max_cost, self.ceiling.max_tokens
        cost, tokens = self.spent() if most_cost or most_tokens else (0, 0)
        limits = Limits(
            timeout=timeout,
            max_cost=most_cost and (most_cost - cost) / shares,
            max_tokens=most_tokens and (most_tokens - tokens) // shares,
        )
        if limits.exhausted:
            raise CeilingReached
        return limits
