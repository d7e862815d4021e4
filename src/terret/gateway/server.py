"""The gateway of one run."""

import asyncio
import contextlib
import hmac
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from urllib.parse import parse_qs

from terret.base.errors import RunError
from terret.gateway.answers import error_body
from terret.gateway.apis import TOOLS_ROUTE
from terret.gateway.calls import Call, Rejection, Route, asking_for_usage, find_route, read_call
from terret.gateway.demand import demand_of, with_cap
from terret.gateway.evidence import Budget, Evidence, WatchedSkill
from terret.gateway.ledger import Ledger, Reservation
from terret.gateway.models import Endpoint, Model, check_budget, price_of, require_key
from terret.gateway.policy import check_call, shown
from terret.gateway.proxy import Proxy, is_for_proxy
from terret.gateway.relay import JSON_TYPE, Relay
from terret.gateway.scripted import ScriptedModel
from terret.gateway.shapes import member
from terret.gateway.source import Cut, Source, Unreachable
from terret.gateway.wire import Exchange, Handler, serve
from terret.gateway.witness import Witness

MAX_REQUESTS = 2000
MAX_SCRIPTED_REQUESTS = 200
_MAX_IN_FLIGHT = 32
_NO_BUDGET = Budget()


class Gateway:
    """Serves `model` to whoever holds `token`, and records what passes.

    `on_change` is called on the event loop after each settled request, and when `fatal` is set. `workspace` is the
    runtime's working folder, for scripted calls of tools that want absolute paths. `proxy` answers requests for
    other hosts. Without `inference`, the model is not served at all.
    """

    def __init__(
        self,
        model: Model,
        token: str,
        budget: Budget = _NO_BUDGET,
        skills: Sequence[WatchedSkill] = (),
        on_change: Callable[[Evidence], None] | None = None,
        *,
        workspace: str | None = None,
        proxy: Proxy | None = None,
        inference: bool = True,
        max_requests: int | None = None,
    ) -> None:
        if not token:
            raise ValueError("A gateway needs a token.")
        if inference:
            require_key(model)
        check_budget(model, budget)
        price = None if budget.max_cost is None else price_of(model)
        self._model = model
        self._token = token.encode()
        self._workspace = workspace
        self._proxy = proxy
        self._inference = inference
        self._max_requests = max_requests
        self._ledger = Ledger(budget, price)
        self._witness = Witness(model.name, skills, on_change)
        self._needs_price = price is None and not model.scripted
        if not self._needs_price:
            self._witness.set_price(price)
        self._pricing: asyncio.Task[None] | None = None
        self._slots = asyncio.Semaphore(_MAX_IN_FLIGHT)
        self._tool_slots = asyncio.Semaphore(_MAX_IN_FLIGHT)
        self._received = 0
        self._first_main: Relay | None = None

    @property
    def evidence(self) -> Evidence:
        """Final once `serving` has ended."""
        return self._witness.evidence

    def begin_turn(self) -> None:
        """In a chat, failures and the limit on requests end a turn, not the session. The budget stays spent."""
        self._received = 0
        self._witness.forget_failures()

    def end(self, error: RunError) -> None:
        """Ends the run, or a chat's turn, for a reason that arose behind one of the tools' routes."""
        self._witness.end(error)

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket, tools: Handler | None = None) -> AsyncIterator[None]:
        """Serves on a listening TCP socket, which stays the caller's. At the end, requests are cut and settled.

        `tools` answers /mcp and the routes below it, for a client that has the token.
        """
        source: Source
        if isinstance(self._model.source, Endpoint):
            from terret.gateway.upstream import Upstream

            source = Upstream(self._model.source)
        else:
            source = ScriptedModel(self._model.source, self._workspace)
        try:
            async with serve(listener, partial(self._handle, source, tools)):
                yield
        finally:
            await source.close()
            if self._pricing:
                await self._pricing

    async def _handle(self, source: Source, tools: Handler | None, exchange: Exchange) -> None:
        if self._proxy and is_for_proxy(exchange):
            await self._proxy.handle(exchange)
            return
        route = find_route(exchange.target)
        try:
            if tools and f"{exchange.target}/".startswith(f"{TOOLS_ROUTE}/") and self._authorized(exchange):
                async with self._tool_slots:
                    await tools(exchange)
                return
            route = self._admit(route, exchange)
            async with self._slots:
                await self._forward(source, await self._read(route, exchange), exchange)
            return
        except Rejection as rejection:
            status, message = rejection.status, rejection.message
        except RecursionError:
            status, message = 400, "The body is nested too deeply."
        except RunError as error:
            self._witness.end(error)
            status, message = 400, f"Terret ended the run. {error.message}"
        if route:
            self._witness.announce()
        body = error_body(route.api if route else "openai", status, message)
        await exchange.respond(status, [JSON_TYPE, (b"x-should-retry", b"false")], body)

    def _admit(self, route: Route | None, exchange: Exchange) -> Route:
        """The checks that need no body."""
        if route and exchange.header(b"upgrade").lower() == b"websocket":
            raise Rejection(426, "Terret's gateway speaks plain HTTP.")  # on this status Codex falls back at once
        if route is None or exchange.method != "POST":
            raise Rejection(404, "Terret's gateway serves only the inference routes.")
        if not self._authorized(exchange):
            raise Rejection(401, "The key is not this run's token.")
        if not self._inference:
            raise Rejection(403, "This run uses the runtime's own login, so Terret's gateway serves no model.")
        self._received += 1
        if self._max_requests and self._received > self._max_requests:
            message = f"The agent used up its {self._max_requests} requests to the model."
            self._witness.end(RunError("budget", message, "Raise maxTurns."))
        if self._received > (MAX_SCRIPTED_REQUESTS if self._model.scripted else MAX_REQUESTS):
            self._witness.end(_too_many_requests(self._model))
        self._check_running()
        if self._model.api not in (None, route.api):
            message = f"Terret refused a request in the {route.api} API, which {self._model.spec} does not speak."
            self._witness.warn(message)
            raise Rejection(404, message)
        return route

    def _authorized(self, exchange: Exchange) -> bool:
        scheme, _, bearer = exchange.header(b"authorization").partition(b" ")
        offers = [bearer if scheme.lower() == b"bearer" else b""]
        offers += [exchange.header(name) for name in (b"x-api-key", b"x-goog-api-key", b"api-key")]
        offers += [key.encode() for key in parse_qs(exchange.target.partition("?")[2]).get("key", [])]
        return any(hmac.compare_digest(offer, self._token) for offer in offers)

    def _check_running(self) -> None:
        if fatal := self._witness.fatal:
            raise Rejection(400, f"Terret ended the run. {fatal.message}")

    async def _read(self, route: Route, exchange: Exchange) -> Call:
        call = None
        try:
            call = read_call(route, await exchange.read_body(), exchange.header(b"content-encoding").decode("latin-1"))
            also_named = member(call.body, "model")
            for name in (call.model, *([] if also_named is None else [also_named])):
                if name != self._model.name and not (route.model and name == f"models/{self._model.name}"):
                    # Agents ask other models for titles and do without, so this is not the run's failure.
                    call = None
                    raise Rejection(400, f"Terret refused a request for {shown(name)}, which is not the run's model.")
            check_call(call)
        except Rejection as rejection:
            self._witness.warn(rejection.message)
            if call and (call.main or member(call.body, "tools")):
                advice = "Turn that feature off in the runtime: the provider may not fetch or act for an agent."
                self._witness.fail(RunError("policy-denied", rejection.message, advice), self._witness.round)
            raise
        return asking_for_usage(call)

    async def _forward(self, source: Source, call: Call, exchange: Exchange) -> None:
        self._check_running()
        reservation = None
        if self._ledger.limited and not call.route.counts_tokens:
            reservation = await self._ledger.reserve(demand_of(call))
        began_in_round = self._witness.round
        relay = Relay(self._model, call, exchange)
        try:
            self._check_running()
            if reservation and reservation.cap:
                relay.call = with_cap(call, reservation.cap)
            relay.sent = True
            headers = [(name, value) for name, value in exchange.headers if self._token not in value]
            async with source.send(relay.call, headers) as reply:
                if self._first_main is None and call.main and reply.status < 300:
                    self._first_main = relay
                self._load_price()
                await relay.pass_back(reply)
        except (Unreachable, Cut) as error:
            relay.break_off(error)
        except RunError:
            relay.sent = False
            raise
        finally:
            self._settle(relay, reservation, began_in_round)
        await relay.finish()

    def _settle(self, relay: Relay, reservation: Reservation | None, began_in_round: int) -> None:
        witness, call, failure = self._witness, relay.call, relay.failure
        if relay.key_refused and failure:
            witness.end(failure)
        if call.route.counts_tokens:
            witness.announce()
            return
        if relay.sent:
            self._record(relay)
        if failure and call.main:
            witness.fail(failure, began_in_round)
        elif failure and not relay.key_refused:
            witness.warn(f"A side call failed. {failure.message}")
        elif call.main and relay.complete:
            witness.succeed()
        if reservation and (spent := self._ledger.settle(reservation, *relay.charge(reservation.worst))):
            witness.end(spent)
        witness.announce()

    def _record(self, relay: Relay) -> None:
        usage, exact = relay.usage()
        self._witness.record(usage, exact)
        if not exact:
            self._load_price()
            problem = "An answer was cut short, so the usage is an estimate." if usage else "An answer had no usage."
            charged = " The most that it could have used counts against the budget." if self._ledger.limited else ""
            self._witness.warn(problem + charged)
        if relay.meter and relay.call.main:
            self._witness.sightings.look(relay.call.body, first=relay is self._first_main)

    def _load_price(self) -> None:
        """Not before the first answer: until then another thread may be importing pydantic, as the prices do."""
        if self._needs_price:
            self._needs_price = False
            self._pricing = asyncio.create_task(self._apply_price())

    async def _apply_price(self) -> None:
        price = await asyncio.to_thread(price_of, self._model)
        self._witness.set_price(price)
        if price and self.evidence.requests:
            self._witness.announce()


def _too_many_requests(model: Model) -> RunError:
    if model.scripted:
        return RunError(
            "model",
            f"{model.spec} was still going after {MAX_SCRIPTED_REQUESTS} requests.",
            "Give each rule that calls a tool a `when`, and end the script with a `say`.",
        )
    return RunError(
        "budget",
        f"The agent made more than {MAX_REQUESTS:,} requests in one run.",
        "Split the task, or go on with `terret run --continue`.",
    )
