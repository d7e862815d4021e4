"""Keeping a run inside its budget, with requests in flight counted at their worst."""

import asyncio
import sys
from dataclasses import dataclass, replace

from terret.base.errors import RunError
from terret.gateway.demand import Demand
from terret.gateway.evidence import Budget
from terret.gateway.prices import Price
from terret.gateway.usage import Usage

_LONGEST_ANSWER = 128_000
"""What is reserved for a request that names no cap."""
_SAFE_CAP = 16_384
"""The cap that such a request gets on a tight budget. Providers refuse a cap above the model's own."""


@dataclass(frozen=True, eq=False)
class Reservation:
    worst: Usage
    cost: float
    cap: int | None
    """The output cap that the request must be given, if its own is too high."""
    last: bool
    """The cap is all that the budget had left."""


class Ledger:
    def __init__(self, budget: Budget, price: Price | None) -> None:
        self._budget = budget
        self._price = price
        self._tokens = 0
        self._cost = 0.0
        self._held: set[Reservation] = set()
        self._settled = asyncio.Event()

    @property
    def limited(self) -> bool:
        return self._budget != Budget()

    async def reserve(self, demand: Demand) -> Reservation:
        """Waits until the requests in flight leave room. Raises RunError if what is spent leaves none."""
        while True:
            room = self._room(demand, self._tokens, self._cost)
            if room < demand.least:
                raise self._spent(demand)
            output = _LONGEST_ANSWER if demand.cap is None else demand.cap
            cap = None if output <= room else min(room, demand.cap or _SAFE_CAP)
            output = cap or output
            tokens = self._tokens + sum(held.worst.input + held.worst.output for held in self._held)
            cost = self._cost + sum(held.cost for held in self._held)
            if not self._held or self._room(demand, tokens, cost) >= output:
                worst = replace(demand.input, output=output * demand.answers)
                self._held.add(reservation := Reservation(worst, self._cost_of(worst), cap, cap == room))
                return reservation
            await self._settled.wait()

    def settle(self, reservation: Reservation, usage: Usage, exact: bool) -> RunError | None:
        """Replaces a reservation by what was used. Returns the error that ends the run if nothing is left.

        A charge that is not `exact` ends nothing by itself: a request cut as the run ends is no reason to fail it.
        """
        self._held.remove(reservation)
        self._tokens += usage.input + usage.output
        self._cost += self._cost_of(usage)
        self._settled.set()
        self._settled = asyncio.Event()
        cut_short = exact and reservation.last and usage.output >= reservation.worst.output
        over = self._room(_NOTHING, self._tokens, self._cost) < 0
        return self._spent(_NOTHING) if cut_short or over else None

    def _cost_of(self, usage: Usage) -> float:
        return self._price(usage) if self._price else 0.0

    def _room(self, demand: Demand, tokens: int, cost: float) -> int:
        """The output that each answer may have, once `tokens` and `cost` are gone."""
        return min(self._token_room(demand, tokens), self._cost_room(demand, cost)) // demand.answers

    def _token_room(self, demand: Demand, tokens: int) -> int:
        limit = self._budget.max_tokens
        return sys.maxsize if limit is None else limit - tokens - demand.input.input

    def _cost_room(self, demand: Demand, cost: float) -> int:
        if self._budget.max_cost is None:
            return sys.maxsize
        for_input = self._cost_of(demand.input)
        per_token = (self._cost_of(replace(demand.input, output=1_000_000)) - for_input) / 1_000_000
        left = self._budget.max_cost - cost - for_input
        return int(min(left / max(per_token, 1e-15), sys.maxsize)) if left >= 0 else -1

    def _spent(self, demand: Demand) -> RunError:
        if self._token_room(demand, self._tokens) <= self._cost_room(demand, self._cost):
            flag, limit, used = "--max-tokens", f"{self._budget.max_tokens:,} tokens", f"{self._tokens:,}"
            needed = f"{demand.input.input + demand.least:,}"
        else:
            flag, limit, used = "--max-cost", f"${self._budget.max_cost:g}", f"${self._cost:.4f}"
            needed = f"${self._cost_of(replace(demand.input, output=demand.least)):.4f}"
        more = "" if demand is _NOTHING else f", and the next request could take {needed} or more"
        return RunError("budget", f"The budget of {limit} is spent: {used} used{more}.", f"Raise {flag}.")


_NOTHING = Demand(Usage(), None, 0, 1)
