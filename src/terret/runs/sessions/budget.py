"""A policy's budget is for a whole conversation, however often its sandbox starts."""

from dataclasses import dataclass

from terret.base.errors import RunError
from terret.gateway.evidence import Budget, Evidence


@dataclass(frozen=True)
class Allowance:
    budget: Budget
    tokens: int = 0
    cost: float = 0.0
    """Both are what the earlier stretches took."""

    @property
    def left(self) -> Budget:
        most_cost, most_tokens = self.budget.max_cost, self.budget.max_tokens
        return Budget(most_cost and max(0.0, most_cost - self.cost), most_tokens and max(0, most_tokens - self.tokens))

    def spent(self, evidence: Evidence) -> tuple[int, float]:
        """With this stretch. Usage that is unknown may have taken all that was left."""
        if evidence.input_tokens is None or evidence.output_tokens is None:
            return self.tokens + (self.left.max_tokens or 0), self.cost + (self.left.max_cost or 0.0)
        return self.tokens + evidence.input_tokens + evidence.output_tokens, self.cost + (evidence.cost_usd or 0.0)

    def reworded(self, error: RunError | None) -> RunError | None:
        """The gateway knows only what was left, and names a run's flags."""
        if error is None or error.category != "budget" or not error.next.startswith("Raise --max-"):
            return error
        tokens = error.next.startswith("Raise --max-tokens")
        limit = f"{self.budget.max_tokens:,} tokens" if tokens else f"${self.budget.max_cost:g}"
        message = f"The conversation has used up its budget of {limit}."
        return RunError("budget", message, "Start a new one with /new, or raise the policy's budget.")
