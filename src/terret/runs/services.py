"""What a launched agent finds behind its door: the gateway and the run's tools. Their evidence goes to the receipt."""

import contextlib
import socket
from collections.abc import AsyncIterator, Callable

from terret.base.own_ports import own_port
from terret.base.slow_imports import deferred_validators
from terret.gateway.evidence import Evidence
from terret.gateway.server import Gateway
from terret.runs.connections import OWN_SERVER
from terret.runs.egress import run_proxy
from terret.runs.execution import Execution
from terret.runs.launch import Launched
from terret.runs.receipt import Usage
from terret.runs.relays import Relays
from terret.runs.run_tools import RunTools
from terret.runs.subscription import record_unmetered


class Services:
    def __init__(self, execution: Execution, agent: Launched, save: Callable[[], None] | None = None) -> None:
        """`save` stands in for saving the run after each model request."""
        self._execution = execution
        self._save = save or execution.run.save
        resolution, ready, token = execution.resolution, execution.ready, agent.wiring.token
        self.gateway = Gateway(
            resolution.model,
            token,
            resolution.budget,
            [*ready.delivery.watched.values()],
            on_change=self.note_evidence,
            workspace=str(ready.surroundings.cwd),
            proxy=run_proxy(execution.run, ready.surroundings.reach, self._save),
            inference=not resolution.subscription,
            max_requests=stand_in.max_requests if (stand_in := execution.plan.request.stand_in) else None,
        )
        holds_token = [name for name, value in agent.setup.env.items() if token in value]
        run, process = execution.run, agent.process
        self.tools = RunTools(run, process, resolution.backend, holds_token) if OWN_SERVER in ready.servers else None
        self._relays = Relays(run, ready.connections, process, holds_token) if ready.connections else None
        self._browser = None
        if ready.browser:
            with deferred_validators():
                from terret.runs.run_browser import RunBrowser

            self._browser = RunBrowser(execution, agent, self._save, self.gateway.end)

    async def connected(self) -> None:
        """Await it before the agent's session opens. Raises RunError if an MCP server did not start."""
        if self._relays:
            await self._relays.connected()

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        try:
            async with contextlib.AsyncExitStack() as stack:
                handler = await stack.enter_async_context(self.tools.serving()) if self.tools else None
                if self._relays:
                    handler = await stack.enter_async_context(self._relays.serving(handler))
                if self._browser:
                    handler = await stack.enter_async_context(self._browser.serving(handler))
                if not self._execution.resolution.backend.enforced:  # then the door is a port of this machine
                    stack.enter_context(own_port(listener.getsockname()[1]))
                await stack.enter_async_context(self.gateway.serving(listener, handler))
                yield
        finally:
            self.note_evidence(self.gateway.evidence)

    def note_evidence(self, evidence: Evidence) -> None:
        """Saves at once, so that what was spent is known even if Terret is killed."""
        run = self._execution.run
        receipt = run.receipt
        receipt["usage"] = Usage(
            state="metered" if evidence.metered else "unavailable",
            inputTokens=evidence.input_tokens,
            outputTokens=evidence.output_tokens,
            cachedTokens=evidence.cached_tokens,
            costUsd=evidence.cost_usd,
            reason=None,
        )
        if self._execution.resolution.subscription:
            record_unmetered(self._execution)
        receipt["observed"]["models"] = list(evidence.models)
        for skill in receipt["observed"]["skills"]:
            skill["state"] = evidence.skills.get(skill["name"], "unseen")
        for warning in evidence.warnings:
            run.warn(warning)
        self._save()
        self._execution.events.emit("usage", dict(receipt["usage"]))
