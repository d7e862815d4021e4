"""One turn of an agent: the gateway and the ACP driver, side by side on one event loop."""

import asyncio
import contextlib
import time
from concurrent.futures import Future
from typing import TYPE_CHECKING

from terret.base.errors import RunError
from terret.runs.briefing import PATIENCE_SECONDS, briefing_text
from terret.runs.conversation import preamble_due, recap
from terret.runs.execution import Execution
from terret.runs.launch import Launched
from terret.runs.memory import keep_notes
from terret.runs.outcome import Outcome
from terret.runs.redaction import redact
from terret.runs.sent import note_sent
from terret.runs.services import Services
from terret.runs.watch import POLL_SECONDS
from terret.runtimes.acp_driver import AcpDriver, AgentError, SessionOptions
from terret.runtimes.acp_transport import PipeTransport

if TYPE_CHECKING:
    from terret.context.compiler import Bundle

STARTUP_SECONDS = 180
GRACE_SECONDS = 2.0
"""How long an agent gets to save its conversation before it is killed."""


async def open_session(execution: Execution, agent: Launched, driver: AcpDriver) -> bool:
    """Returns whether the earlier conversation, if there is one, was loaded."""
    setup, loaded = agent.setup, False
    await driver.initialize()
    options = SessionOptions(cwd=str(agent.wiring.cwd), mcpServers=setup.servers, _meta=setup.session_meta)
    if execution.ready.session_id:
        with contextlib.suppress(AgentError):
            await driver.load_session(execution.ready.session_id, options)
            loaded = True
    if not loaded:
        await driver.new_session(options)
    if setup.mode:
        await driver.set_mode(setup.mode)
    execution.run.details["sessionId"] = driver.session_id or ""
    return loaded


def late_start(execution: Execution, started: float) -> RunError | None:
    """For a runtime that has not opened its session yet. `started` is a monotonic time."""
    if time.monotonic() - started <= STARTUP_SECONDS:
        return None
    message = f"{execution.resolution.runtime.entry.title} did not answer within {STARTUP_SECONDS} seconds."
    return RunError("startup", message, "Run `terret doctor`.")


async def exit_code(agent: Launched) -> int | None:
    """Gives the agent a moment to end by itself."""
    deadline = time.monotonic() + GRACE_SECONDS
    while agent.process.popen.poll() is None and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
    return agent.process.popen.returncode


class Turn:
    def __init__(self, execution: Execution, agent: Launched, briefing: "Future[Bundle] | None") -> None:
        self._execution = execution
        self._agent = agent
        self._briefing = briefing
        self._outcome = Outcome()
        self._answering = False

    def hold(self) -> Outcome:
        asyncio.run(self._hold())
        return self._outcome

    async def _hold(self) -> None:
        execution, agent, outcome = self._execution, self._agent, self._outcome
        listener = agent.door.listener()
        if listener is None:
            outcome.exit_code = await exit_code(agent)
            return
        services = Services(execution, agent)
        transport = await PipeTransport.open(agent.process.popen)
        driver = AcpDriver(
            transport,
            execution.events.emit,
            tools=agent.wiring.tools,
            notices=agent.setup.notices,
            warn=execution.run.warn,
            detail=execution.events.tool_detail if execution.tool_details else None,
        )
        try:
            async with services.serving(listener):
                await self._supervise(driver, services)
                outcome.error = outcome.error or ("" if outcome.stop_reason else transport.noise.strip())
                transport.end_input()
                await exit_code(agent)
                agent.process.kill()
        finally:
            execution.run.receipt["result"] = driver.result.strip()
            outcome.evidence = services.gateway.evidence
            await driver.close()

    async def _supervise(self, driver: AcpDriver, services: Services) -> None:
        outcome, watch, process, started = self._outcome, self._execution.watch, self._agent.process, time.monotonic()
        talk = asyncio.create_task(self._talk(driver, services))
        while not outcome.interruption:
            if (await asyncio.wait([talk], timeout=POLL_SECONDS))[0]:
                return talk.result()
            outcome.interruption = services.gateway.evidence.fatal or watch.reason_to_stop(process)
            if not outcome.prompted:
                outcome.interruption = late_start(self._execution, started) or outcome.interruption
        if self._answering and not watch.over_limit:
            await driver.cancel()
            await asyncio.wait([talk], timeout=GRACE_SECONDS)
        if not talk.done() and (self._answering or watch.over_limit or not outcome.prompted):
            process.kill()
        talk.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await talk
        return None

    async def _talk(self, driver: AcpDriver, services: Services) -> None:
        outcome = self._outcome
        try:
            await services.connected()
            prompt: str | None = await self._first_prompt(await open_session(self._execution, self._agent, driver))
            outcome.prompted = True
            while prompt:
                self._answering, outcome.stop_reason = True, None
                outcome.stop_reason = await driver.prompt(redact(prompt, self._execution.run.secrets))
                self._answering = False
                prompt = await self._next_prompt(driver, services)
        except RunError as error:
            outcome.interruption = outcome.interruption or error
        except AgentError as error:
            outcome.error = str(error)
            if not outcome.error:
                outcome.exit_code = await exit_code(self._agent)

    async def _first_prompt(self, loaded: bool) -> str:
        """It retells an earlier run whose conversation could not be loaded."""
        run, plan = self._execution.run, self._execution.plan
        prompt, context = plan.request.prompt, ""
        if plan.earlier and not loaded:
            run.warn(
                f"The conversation of run {plan.earlier.id} could not be loaded; the agent got its task and answer."
            )
            prompt = recap(plan.earlier, prompt)
        if self._briefing:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not self._briefing.done() and time.monotonic() < deadline:
                await asyncio.sleep(0.005)
            context = briefing_text(run, self._briefing)
        preamble = preamble_due(run, plan.earlier if loaded else None, self._agent.setup.preamble)
        message = "\n\n".join(filter(None, [prompt, context]))
        told_already = self._agent.setup.preamble and not preamble
        note_sent(run, () if told_already else self._execution.ready.pieces, message)
        return "\n\n".join(filter(None, [preamble, message]))

    async def _next_prompt(self, driver: AcpDriver, services: Services) -> str | None:
        if self._outcome.stop_reason != "end_turn" or self._outcome.interruption:
            return None
        if services.tools and (report := await services.tools.next_report()):
            self._execution.events.step("jobs", "Telling the agent about its background jobs")
            keep_notes(self._execution.run, self._execution.ready.memory, driver.result)
            return report
        follow_up = self._execution.plan.request.follow_up
        if follow_up is None or services.gateway.evidence.last_error:
            return None
        return follow_up(self._execution.run, driver.result)
