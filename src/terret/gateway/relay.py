"""Passing one call to the model and its answer back, and finding out how it went."""

import contextlib
from dataclasses import replace

from terret.base.errors import RunError
from terret.gateway import failures
from terret.gateway.answers import error_body
from terret.gateway.calls import Call
from terret.gateway.demand import estimate_input
from terret.gateway.models import Endpoint, Model
from terret.gateway.redaction import Redactor
from terret.gateway.source import Cut, Reply, Unreachable
from terret.gateway.usage import Meter, Usage
from terret.gateway.wire import Exchange

JSON_TYPE = (b"content-type", b"application/json")
_MAX_ERROR_BYTES = 1024 * 1024


class Relay:
    """Its attributes hold the truth at every moment, since the agent or the run may end it at any."""

    def __init__(self, model: Model, call: Call, exchange: Exchange) -> None:
        self.call = call
        self.sent = False
        self.meter: Meter | None = None
        """Set once the model has accepted the request."""
        self.key_refused = False
        self._model = model
        self._exchange = exchange
        self._redactor = Redactor(model.secrets)
        self._failure: RunError | None = None
        self._error_reply: tuple[int, list[tuple[bytes, bytes]], bytes] | None = None
        self._declined = False

    @property
    def failure(self) -> RunError | None:
        if self.meter and self.meter.error is not None:
            return failures.stream_failure(self._model, self.meter.error)
        return self._failure

    @property
    def complete(self) -> bool:
        return self.meter is not None and self.meter.finished

    def usage(self) -> tuple[Usage | None, bool]:
        """What the request used, and whether the provider said so. None for a whole answer without usage."""
        if self._declined or not self.sent:
            return Usage(), True
        reported = self.meter.usage if self.meter else None
        if self.complete and (reported or self.failure is None):
            return reported, reported is not None
        so_far = reported or Usage(estimate_input(self.call))
        return replace(so_far, output=max(so_far.output, self.meter.events if self.meter else 0)), False

    def charge(self, reserved: Usage) -> tuple[Usage, bool]:
        """Like `usage`, for the budget. Where the provider may have gone on unseen, all that was reserved counts."""
        usage, exact = self.usage()
        if usage and exact:
            return usage, True
        if usage and self.meter and self.meter.error is not None:
            return replace(usage, output=min(reserved.output, self.meter.size // 3)), False
        return reserved, False

    async def pass_back(self, reply: Reply) -> None:
        headers = [(name, self._redactor.whole(value)) for name, value in reply.headers]
        if not 200 <= reply.status < 300:
            await self._read_error(reply, headers)
            return
        self.meter = meter = Meter(self.call.route.api, reply.event_stream)
        await self._exchange.start(200, headers)
        try:
            async for chunk in reply.chunks:
                meter.feed(chunk)
                chunk = self._redactor.feed(chunk)
                await self._exchange.write(chunk if meter.error is None else self._redactor.error(chunk))
        except BaseException:
            meter.break_off()
            raise
        meter.close()
        if not meter.finished:
            self._failure = (failures.cut_failure if reply.event_stream else failures.garbled_failure)(self._model)

    def break_off(self, error: Unreachable | Cut) -> None:
        if isinstance(error, Unreachable) and isinstance(self._model.source, Endpoint):
            self.sent = False
            self._failure = failures.unreachable_failure(self._model, self._model.source, str(error))
        elif not self.complete:
            self._failure = failures.cut_failure(self._model)

    async def finish(self) -> None:
        """Ends the response. A cut answer is left unfinished, so that the agent sees the cut too."""
        if self._error_reply:
            await self._exchange.respond(*self._error_reply)
        elif self.meter is None and self._failure:
            await self._exchange.respond(502, [JSON_TYPE], error_body(self.call.route.api, 502, self._failure.message))
        elif self.meter and (self.meter.finished or self.meter.error is not None):
            await self._exchange.write(self._redactor.flush())
            await self._exchange.finish()

    async def _read_error(self, reply: Reply, headers: list[tuple[bytes, bytes]]) -> None:
        self._declined = True
        data = bytearray()
        with contextlib.suppress(Cut):
            async for chunk in reply.chunks:
                data += self._redactor.feed(chunk)
                if len(data) > _MAX_ERROR_BYTES:
                    break
            else:
                data += self._redactor.flush()
        body = self._redactor.error(bytes(data))
        self.key_refused = failures.refuses_key(reply.status, body)
        self._failure = failures.status_failure(self._model, reply.status, body)
        if reply.status >= 400:
            self._error_reply = (reply.status, headers, body)
