"""One turn of an agent: the gateway and the ACP driver, side by side on one event loop."""

import asyncio
import contextlib
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from terret.backends.sandbox import Door, Process
from terret.base.errors import RunError
from terret.gateway.evidence import Evidence
from terret.gateway.server import TOOLS_ROUTE, Gateway
from terret.runs.briefing import PATIENCE_SECONDS
from terret.runs.conversation import recap
from terret.runs.events import EventStream
from terret.runs.prepare import Preparation
from terret.runs.receipt import SentContext, Usage
from terret.runs.redaction import redact
from terret.runs.request import Plan
from terret.runs.resolve import Resolution
from terret.runs.run_tools import RunTools
from terret.runs.store import Run
from terret.runs.watch import POLL_SECONDS, Watch
from terret.runtimes.acp_driver import AcpDriver, AgentError, SessionOptions
from terret.runtimes.acp_transport import PipeTransport
from terret.runtimes.entry import Setup

if TYPE_CHECKING:
    from terret.context.compiler import Bundle

_STARTUP_SECONDS = 180
_GRACE_SECONDS = 2.0
"""How long an agent gets to save its conversation before it is killed."""


@dataclass
class Outcome:
    prompted: bool = False
    stop_reason: str | None = None
    error: str = ""
    """What the agent said of its own failure."""
    exit_code: int | None = None
    """Set if the agent's process ended by itself, during the turn."""
    interruption: RunError | None = None
    evidence: Evidence = field(default_factory=Evidence)


@dataclass
class Turn:
    run: Run
    plan: Plan
    resolution: Resolution
    ready: Preparation
    setup: Setup
    process: Process
    events: EventStream
    watch: Watch
    briefing: "Future[Bundle] | None"
    outcome: Outcome = field(default_factory=Outcome)
    _tools: RunTools | None = None
    _servers: list[dict[str, object]] = field(default_factory=list)
    _answering: bool = False

    def hold(self, door: Door, token: str) -> Outcome:
        asyncio.run(self._hold(door, token))
        return self.outcome

    async def _hold(self, door: Door, token: str) -> None:
        listener = door.listener()
        if listener is None:
            self.outcome.exit_code = await self._exit_code()
            return
        gateway = Gateway(
            self.resolution.model,
            token,
            self.resolution.budget,
            [*self.ready.delivery.watched.values()],
            on_change=self._note_evidence,
            workspace=str(self.ready.surroundings.cwd),
        )
        # A role that lists its tools gets those alone.
        if self.ready.permissions.tools is None:
            holds_token = [name for name, value in self.setup.env.items() if token in value]
            self._tools = RunTools(self.run, self.process, self.resolution.backend, holds_token)
            headers = [{"name": "Authorization", "value": f"Bearer {token}"}]
            self._servers = [{"type": "http", "name": "terret", "url": door.url + TOOLS_ROUTE, "headers": headers}]
        transport = await PipeTransport.open(self.process.popen)
        driver = AcpDriver(transport, self.events.emit)
        try:
            async with contextlib.AsyncExitStack() as stack:
                handler = await stack.enter_async_context(self._tools.serving()) if self._tools else None
                await stack.enter_async_context(gateway.serving(listener, handler))
                await self._supervise(driver, gateway)
                self.outcome.error = self.outcome.error or ("" if self.outcome.stop_reason else transport.noise.strip())
                transport.end_input()
                await self._exit_code()
                self.process.kill()
        finally:
            self.run.receipt["result"] = driver.result.strip()
            self.outcome.evidence = gateway.evidence
            self._note_evidence(gateway.evidence)
            await driver.close()

    async def _supervise(self, driver: AcpDriver, gateway: Gateway) -> None:
        outcome, started = self.outcome, time.monotonic()
        talk = asyncio.create_task(self._talk(driver))
        while not outcome.interruption:
            if (await asyncio.wait([talk], timeout=POLL_SECONDS))[0]:
                return talk.result()
            outcome.interruption = gateway.evidence.fatal or self.watch.reason_to_stop(self.process)
            if not outcome.prompted and time.monotonic() - started > _STARTUP_SECONDS:
                message = f"{self.resolution.runtime.entry.title} did not answer within {_STARTUP_SECONDS} seconds."
                outcome.interruption = RunError("startup", message, "Run `terret doctor`.")
        if self._answering and not self.watch.over_limit:
            await driver.cancel()
            await asyncio.wait([talk], timeout=_GRACE_SECONDS)
        if not talk.done() and (self._answering or self.watch.over_limit or not outcome.prompted):
            self.process.kill()
        talk.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await talk
        return None

    async def _talk(self, driver: AcpDriver) -> None:
        try:
            await driver.initialize()
            prompt = await self._open_session(driver)
            if self.setup.mode:
                await driver.set_mode(self.setup.mode)
            self.run.details["sessionId"] = driver.session_id or ""
            next_prompt: str | None = "\n\n".join(filter(None, [prompt, await self._context()]))
            self.outcome.prompted = True
            while next_prompt:
                self._answering, self.outcome.stop_reason = True, None
                self.outcome.stop_reason = await driver.prompt(redact(next_prompt, self.run.secrets))
                self._answering = False
                next_prompt = await self._job_report()
        except AgentError as error:
            self.outcome.error = str(error)
            if not self.outcome.error:
                self.outcome.exit_code = await self._exit_code()

    async def _job_report(self) -> str | None:
        if self._tools is None or self.outcome.stop_reason != "end_turn" or self.outcome.interruption:
            return None
        if report := await self._tools.next_report():
            self.events.step("jobs", "Telling the agent about its background jobs")
        return report

    async def _context(self) -> str:
        """A run goes on without its context, with a warning, if that fails or takes too long."""
        if self.briefing is None:
            return ""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.briefing.done() and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        try:
            bundle = self.briefing.result(0)
        except Exception as error:
            why = "the repository is still being indexed" if isinstance(error, TimeoutError) else error
            self.run.warn(f"No context was sent with the task: {why}")
            return ""
        self.run.briefing = bundle
        files = list(bundle.files)
        self.run.receipt["context"] = SentContext(
            name=bundle.name, estimatedTokens=bundle.estimated_tokens, files=files
        )
        return bundle.text

    async def _open_session(self, driver: AcpDriver) -> str:
        """Returns the prompt, which retells an earlier run whose conversation could not be loaded."""
        prompt = self.plan.request.prompt
        meta = {**self.setup.session_meta, "systemPrompt": {"append": self.ready.instructions}}
        options = SessionOptions(cwd=str(self.ready.surroundings.cwd), mcpServers=self._servers, _meta=meta)
        if self.ready.session_id:
            with contextlib.suppress(AgentError):
                await driver.load_session(self.ready.session_id, options)
                return prompt
        await driver.new_session(options)
        if (earlier := self.plan.earlier) is None:
            return prompt
        self.run.warn(f"The conversation of run {earlier.id} could not be loaded; the agent got its task and answer.")
        return recap(earlier, prompt)

    async def _exit_code(self) -> int | None:
        deadline = time.monotonic() + _GRACE_SECONDS
        while self.process.popen.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        return self.process.popen.returncode

    def _note_evidence(self, evidence: Evidence) -> None:
        """Saves at once, so that what was spent is known even if Terret is killed."""
        receipt = self.run.receipt
        receipt["usage"] = Usage(
            state="metered" if evidence.metered else "unavailable",
            inputTokens=evidence.input_tokens,
            outputTokens=evidence.output_tokens,
            cachedTokens=evidence.cached_tokens,
            costUsd=evidence.cost_usd,
        )
        receipt["observed"]["models"] = list(evidence.models)
        for skill in receipt["observed"]["skills"]:
            skill["state"] = evidence.skills.get(skill["name"], "unseen")
        for warning in evidence.warnings:
            self.run.warn(warning)
        self.run.save()
        self.events.emit("usage", dict(receipt["usage"]))
