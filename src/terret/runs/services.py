"""What a launched agent finds behind its door: the gateway and the run's tools. Their evidence goes to the receipt."""

import contextlib
import socket
from collections.abc import AsyncIterator

from terret.gateway.evidence import Evidence
from terret.gateway.server import Gateway
from terret.runs.execution import Execution
from terret.runs.launch import Launched
from terret.runs.receipt import Usage
from terret.runs.run_tools import RunTools


class Services:
    def __init__(self, execution: Execution, agent: Launched) -> None:
        self._execution = execution
        resolution, ready, token = execution.resolution, execution.ready, agent.wiring.token
        self.gateway = Gateway(
            resolution.model,
            token,
            resolution.budget,
            [*ready.delivery.watched.values()],
            on_change=self._note_evidence,
            workspace=str(ready.surroundings.cwd),
        )
        holds_token = [name for name, value in agent.setup.env.items() if token in value]
        self.tools = RunTools(execution.run, agent.process, resolution.backend, holds_token) if ready.servers else None

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        try:
            async with contextlib.AsyncExitStack() as stack:
                handler = await stack.enter_async_context(self.tools.serving()) if self.tools else None
                await stack.enter_async_context(self.gateway.serving(listener, handler))
                yield
        finally:
            self._note_evidence(self.gateway.evidence)

    def _note_evidence(self, evidence: Evidence) -> None:
        """Saves at once, so that what was spent is known even if Terret is killed."""
        run = self._execution.run
        receipt = run.receipt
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
            run.warn(warning)
        run.save()
        self._execution.events.emit("usage", dict(receipt["usage"]))
