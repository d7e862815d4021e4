"""The running record of a gateway's traffic."""

from collections.abc import Callable, Sequence

from terret.base.errors import RunError
from terret.gateway.evidence import Evidence, WatchedSkill
from terret.gateway.prices import Price
from terret.gateway.sightings import Sightings
from terret.gateway.usage import Usage

MAX_FAILURES = 5
_MAX_WARNINGS = 20


class Witness:
    def __init__(
        self, model: str, skills: Sequence[WatchedSkill], on_change: Callable[[Evidence], None] | None
    ) -> None:
        self.sightings = Sightings(skills)
        self.fatal: RunError | None = None
        self.round = 0
        """Goes up with each counted failure. Requests that began in the same round fail as one."""
        self._model = model
        self._on_change = on_change
        self._requests = self._input = self._output = self._cached = 0
        self._known = True
        self._unpriced: list[Usage] | None = []
        """What has passed while the prices load. None after that."""
        self._metered = True
        self._price: Price | None = None
        self._cost = 0.0
        self._warnings: list[str] = []
        self._last_error: RunError | None = None
        self._failures = 0

    @property
    def evidence(self) -> Evidence:
        known = self._known
        return Evidence(
            requests=self._requests,
            models=(self._model,) if self._requests else (),
            metered=self._metered,
            input_tokens=self._input if known else None,
            output_tokens=self._output if known else None,
            cached_tokens=self._cached if known else None,
            cost_usd=round(self._cost, 10) if known and self._price else None,
            skills=dict(self.sightings.states),
            warnings=tuple(self._warnings),
            last_error=self._last_error,
            fatal=self.fatal,
        )

    def announce(self) -> None:
        if self._on_change:
            self._on_change(self.evidence)

    def set_price(self, price: Price | None) -> None:
        """Prices what has passed so far too, since the prices may load after the first answers."""
        self._price = price
        self._cost = sum(price(usage) for usage in self._unpriced or ()) if price else 0.0
        self._unpriced = None

    def record(self, usage: Usage | None, exact: bool) -> None:
        """Notes one request that was passed to the model. None stands for unknown usage."""
        self._requests += 1
        self._metered &= exact
        if usage is None:
            self._known = False
            return
        self._input += usage.input
        self._output += usage.output
        self._cached += usage.cache_read
        if self._price:
            self._cost += self._price(usage)
        elif self._unpriced is not None:
            self._unpriced.append(usage)

    def warn(self, warning: str) -> None:
        if warning not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.append(warning)

    def succeed(self) -> None:
        self._last_error = None
        self._failures = 0

    def forget_failures(self) -> None:
        self.fatal = None
        self.succeed()

    def fail(self, error: RunError, began_in_round: int) -> None:
        self._last_error = error
        if began_in_round == self.round:
            self.round += 1
            self._failures += 1
        if self._failures >= MAX_FAILURES:
            self.end(RunError(error.category, f"{error.message} {MAX_FAILURES} requests in a row failed.", error.next))

    def end(self, error: RunError) -> None:
        """The first reason to end the run stands."""
        self.fatal = self.fatal or error
