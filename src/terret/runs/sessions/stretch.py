"""One live stretch of a session: the gateway and a driver on one event loop, taking turns until it is told to end."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import Any, Protocol

from terret.base.digests import digest_bytes
from terret.base.errors import RefusedError, RunError
from terret.runs.events import Event
from terret.runs.execution import Execution
from terret.runs.launch import Launched
from terret.runs.memory import keep_notes
from terret.runs.outcome import Outcome, failure_of
from terret.runs.receipt import Usage, timestamp
from terret.runs.redaction import redact
from terret.runs.services import Services
from terret.runs.sessions.budget import Allowance
from terret.runs.sessions.drivers import Driver, Opener, open_driver
from terret.runs.sessions.inbox import Inbox, Turn, failure_json
from terret.runs.sessions.transcript import Ending, Exchange, add_exchange, read_transcript, retelling
from terret.runs.store import Run
from terret.runs.totals import total_usage
from terret.runs.turn import exit_code, late_start
from terret.runs.watch import CancelledRunError
from terret.runtimes.acp_driver import AgentError
from terret.runtimes.chat_driver import HangupError

RETOLD = "The runtime could not load the conversation, so it is told the latest messages and answers."

_TICK_SECONDS = 0.5
_RARE_TICKS = 4
"""Only one in so many may delay a turn that has just begun, or measures an idle sandbox against its limits."""
_CANCEL_SECONDS = 10.0
"""How long a runtime gets to end a cancelled turn before it is replaced."""


class Holder(Protocol):
    inbox: Inbox

    def connected(self, run: Run) -> None: ...

    def should_pause(self) -> bool: ...

    def report(self) -> None: ...


class Stretch:
    def __init__(
        self, holder: Holder, execution: Execution, agent: Launched, earlier: Run | None, allowance: Allowance
    ) -> None:
        self._holder = holder
        self._inbox = holder.inbox
        self._execution = execution
        self._agent = agent
        self._earlier = earlier
        self._allowance = allowance
        self._total: Usage | None = None
        self._outcome = Outcome()
        self._broken = False
        self._unsaved = False
        self._opening = ""
        """What goes before the next prompt, until the runtime has taken one."""
        self._instructions = digest_bytes(agent.setup.preamble.encode(errors="replace"))
        self._next_tick = self._turn_began = 0.0
        self._ticks = 0
        self._warned = 0

    def hold(self) -> None:
        try:
            asyncio.run(self._hold())
        finally:
            self._inbox.wake = lambda: None

    def failure(self, last_lines: str) -> RunError | None:
        """Why the stretch ended, unless it was meant to."""
        if isinstance(self._outcome.interruption, CancelledRunError):
            self._inbox.close()
            return None
        if self._outcome.interruption or self._broken or not self._outcome.prompted:
            return _for_chat(failure_of(self._execution, self._outcome, last_lines))
        return None

    async def _hold(self) -> None:
        agent, loop = self._agent, asyncio.get_running_loop()
        if (listener := agent.door.listener()) is None:
            self._outcome.exit_code = await exit_code(agent)
            return
        self._woken = asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has just ended
                loop.call_soon_threadsafe(self._woken.set)

        self._inbox.wake = wake
        services = self._services = Services(self._execution, agent, self._note_usage)
        async with services.serving(listener), open_driver(self._execution, agent) as (driver, opener):
            if await self._connect(opener):
                await self._converse(driver)
            if self._broken:
                self._outcome.exit_code = await exit_code(agent)

    async def _connect(self, opener: Opener) -> bool:
        run, outcome, started = self._execution.run, self._outcome, time.monotonic()
        opening = asyncio.create_task(self._open(opener))
        while not opening.done():
            await self._wait(opening)
            outcome.interruption = late_start(self._execution, started) or outcome.interruption
            if outcome.interruption:
                opening.cancel()
                return False
        try:
            loaded = opening.result()
        except AgentError as error:
            outcome.error, self._broken = str(error), True
            return False
        except RunError as error:
            outcome.interruption = error
            return False
        self._prepare_opening(loaded)
        outcome.prompted = True
        self._services.note_evidence(self._services.gateway.evidence)
        self._holder.connected(run)
        return True

    def _prepare_opening(self, loaded: bool) -> None:
        """A conversation that loads may have had no message yet, or only instructions that have changed since."""
        run, exchanges = self._execution.run, read_transcript(self._inbox.name)
        told = self._earlier.details.get("told") if self._earlier and loaded and exchanges else None
        parts = [self._agent.setup.preamble] * (told != self._instructions)
        if told:
            run.details["told"] = told
        elif any(one["result"] or one["state"] == "succeeded" for one in exchanges):
            parts.append(retelling(exchanges))
            run.warn(RETOLD)
        self._opening = "\n\n".join(filter(None, parts))

    async def _open(self, opener: Opener) -> bool:
        await self._services.connected()
        return await opener()

    async def _converse(self, driver: Driver) -> None:
        jobs: asyncio.Task[None] | None = None
        try:
            while not (self._outcome.interruption or self._broken or self._holder.should_pause()):
                if turn := self._inbox.take():
                    if jobs:
                        jobs.cancel()
                    await self._take(turn, driver)
                    jobs = asyncio.create_task(self._report_jobs())
                else:
                    await self._wait()
                    self._broken = self._agent.process.popen.poll() is not None
        finally:
            if jobs:
                jobs.cancel()

    async def _report_jobs(self) -> None:
        """A job that ends between turns starts a turn of its own."""
        if self._services.tools and (report := await self._services.tools.next_report(patience=None)):
            with contextlib.suppress(RefusedError):
                self._inbox.send(report, lambda _: None, "jobs")

    async def _take(self, turn: Turn, driver: Driver) -> None:
        execution, gateway = self._execution, self._services.gateway
        if turn.origin == "user":  # an agent's own jobs earn it no new allowance of requests
            gateway.begin_turn()
        execution.watch.start_clock("The turn")
        self._turn_began = time.monotonic()
        text = redact(turn.text, execution.run.secrets)
        outcome, requests = Outcome(prompted=True), gateway.evidence.requests
        answer = asyncio.create_task(driver.prompt("\n\n".join(filter(None, [self._opening, text]))))
        while not (answer.done() or turn.cancelled or outcome.interruption or self._outcome.interruption):
            outcome.interruption = await self._wait(answer) or (None if answer.done() else gateway.evidence.fatal)
        await self._settle(answer, driver, outcome)
        outcome.evidence = gateway.evidence
        if outcome.stop_reason == "end_turn" or outcome.evidence.requests > requests:
            self._opening = ""
            if execution.run.details.get("told") != self._instructions:
                execution.run.details["told"] = self._instructions
                execution.run.save()
        self._finish(turn, text, redact(driver.result.strip(), execution.run.secrets), outcome)

    async def _settle(self, answer: asyncio.Task[str], driver: Driver, outcome: Outcome) -> None:
        if not answer.done() and not self._execution.watch.over_limit:
            await driver.cancel()
            await asyncio.wait([answer], timeout=_CANCEL_SECONDS)
        if not answer.done():
            answer.cancel()
            self._outcome.error, self._broken = "It did not end a cancelled turn.", True
            return
        try:
            outcome.stop_reason = answer.result()
        except AgentError as error:
            outcome.error = str(error)
            if not outcome.error or isinstance(error, HangupError):
                outcome.exit_code = await exit_code(self._agent)
                self._broken = not outcome.error or outcome.exit_code is not None

    def _finish(self, turn: Turn, text: str, result: str, outcome: Outcome) -> None:
        run, stopped = self._execution.run, isinstance(self._outcome.interruption, CancelledRunError)
        state: Ending = "cancelled"
        failure = None
        if outcome.stop_reason == "end_turn" or not (turn.cancelled or stopped):
            outcome.interruption = outcome.interruption or (None if stopped else self._outcome.interruption)
            # In a chat it is no fault to answer without the model, as for one of the agent's own commands.
            # Nor is the estimate for an answer that a cancel cut short.
            known = outcome.evidence.input_tokens is not None
            outcome.evidence = replace(outcome.evidence, requests=1, metered=known)
            failure = self._allowance.reworded(_for_chat(failure_of(self._execution, outcome, "")))
            state = "failed" if failure else "succeeded"
        if state == "succeeded" and self._execution.ready.memory:
            result, self._unsaved = keep_notes(run, self._execution.ready.memory, result), True
        if failure:
            failure = RunError(failure.category, redact(failure.message, run.secrets), failure.next, failure.detail)
        for warning in run.receipt["warnings"][self._warned :]:
            self._inbox.publish(Event("warning", {"text": redact(warning, run.secrets)}))
        self._warned = len(run.receipt["warnings"])
        exchange = Exchange(id=turn.id, at=timestamp(), origin=turn.origin, prompt=text, result=result, state=state)
        exchange["parts"], exchange["failure"] = self._inbox.parts_of(turn), failure_json(failure)
        add_exchange(self._inbox.name, exchange)
        self._inbox.finish(state, result, failure)

    async def _wait(self, work: asyncio.Future[Any] | None = None) -> RunError | None:
        """Waits for `work`, a client or the next tick. Returns the timeout of a turn that is over its time."""
        if work:
            work.add_done_callback(wake := lambda _: self._woken.set())
        timer = asyncio.get_running_loop().call_later(max(0.0, self._next_tick - time.monotonic()), self._woken.set)
        await self._woken.wait()
        self._woken.clear()
        timer.cancel()
        if work:
            work.remove_done_callback(wake)
        return self._tick() if self._inbox.closed or time.monotonic() >= self._next_tick else None

    def _tick(self) -> RunError | None:
        """All that is too slow to do for each turn."""
        self._next_tick, watch = time.monotonic() + _TICK_SECONDS, self._execution.watch
        self._ticks += 1
        may_skip = self._ticks % _RARE_TICKS and not watch.cancelled()
        if may_skip and self._inbox.current and time.monotonic() - self._turn_began < _TICK_SECONDS:
            return None
        if self._unsaved:
            self._unsaved = False
            self._execution.run.save()
        self._holder.report()
        if self._inbox.current is None:
            if may_skip:
                return None
            watch.start_clock("The session")
        reason = watch.reason_to_stop(self._agent.process)
        if isinstance(reason, CancelledRunError) or watch.over_limit:
            self._outcome.interruption = self._outcome.interruption or reason
            return None
        return reason

    def _note_usage(self) -> None:
        """The receipt's usage is that of the whole session."""
        receipt, earlier = self._execution.run.receipt, self._earlier
        self._execution.run.details["spent"] = self._allowance.spent(self._services.gateway.evidence)
        if earlier and receipt["usage"] is not self._total:
            receipt["usage"] = self._total = _sum(earlier.receipt["usage"], receipt["usage"])
        self._unsaved = True


def _sum(earlier: Usage, latest: Usage) -> Usage:
    if earlier["inputTokens"] == 0 or latest["inputTokens"] == 0:  # no request, and so no price either
        return Usage(**(latest if earlier["inputTokens"] == 0 else earlier))
    return total_usage([earlier, latest])


def _for_chat(error: RunError | None) -> RunError | None:
    if error is None or isinstance(error, CancelledRunError) or "terret run --continue" not in error.next:
        return error
    return RunError(error.category, error.message, "Send another message to go on.")
