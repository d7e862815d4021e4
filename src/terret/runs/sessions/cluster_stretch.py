"""A live stretch in a pod, which can be lost at any time."""

import asyncio
from typing import Protocol, cast

from terret.base.errors import RunError
from terret.runs.outcome import Outcome
from terret.runs.sessions.drivers import Driver, Opener
from terret.runs.sessions.stretch import Stretch
from terret.runs.watch import POLL_SECONDS


class _Collector(Protocol):
    def collect(self) -> None: ...


class PodStretch(Stretch):
    async def _open(self, opener: Opener) -> bool:
        """A session is Ready only once its pod's status has told which image runs."""
        loaded = await super()._open(opener)
        while not self._execution.run.receipt["recorded"]["digest"] and self._agent.process.popen.poll() is None:
            await asyncio.sleep(POLL_SECONDS)
        return loaded

    async def _settle(self, answer: asyncio.Task[str], driver: Driver, outcome: Outcome) -> None:
        """A turn ends only when its files and its conversation are in the gateway, or else with the pod's fault."""
        await super()._settle(answer, driver, outcome)
        if self._broken:
            await asyncio.to_thread(self._agent.process.kill)
            if fault := self._agent.process.fault():
                outcome.interruption = outcome.interruption or _in_turn(fault)
            return
        try:
            await asyncio.to_thread(cast(_Collector, self._holder).collect)
        except RunError as error:
            self._execution.run.warn(error.message)


def _in_turn(fault: RunError) -> RunError:
    advice = "Send the message again. A new pod takes it." if fault.category == "integration" else fault.next
    return RunError(fault.category, fault.message, advice, fault.detail)
