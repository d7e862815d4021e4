"""The browser of one run. Its guard and Chromium live here, outside the sandbox, behind a route of the gateway."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from urllib.parse import urlsplit

from terret.backends.network import Reach
from terret.backends.own_python import interpreter
from terret.base.errors import RunError
from terret.browser.addons import default_addons
from terret.browser.guard import Guard, Reply
from terret.browser.network import HostRoute, browser_proxy
from terret.browser.network_sandbox import SandboxRoute
from terret.browser.network_wary import WaryOwner
from terret.browser.scripts.fetching import Egress
from terret.browser.tool import Need
from terret.control.cards import Card, leave_cards
from terret.control.grants import Asker
from terret.control.owner import WAIT_SECONDS, Answer, CardOwner
from terret.gateway.hosts import parse_host
from terret.gateway.proxy import Nearby
from terret.gateway.wire import Exchange, Handler
from terret.mcp.browser import browser_server
from terret.mcp.http import served
from terret.runs.browsing import ROUTE, browsing_of
from terret.runs.egress import noting, run_proxy
from terret.runs.execution import Execution
from terret.runs.launch import Launched
from terret.runs.receipt import AskedCard
from terret.runtimes.catalogue import BUILTIN

_BUILTIN_WAIT_SECONDS = 540.0
"""It gives a call ten minutes."""
_CHAT_CLIENT_SECONDS = 5.0
"""A chat's terminal is another process, and needs a moment to say that it shows a card."""
_MAX_LISTED = 100


class RunBrowser:
    def __init__(
        self, execution: Execution, agent: Launched, save: Callable[[], None], end: Callable[[RunError], None]
    ) -> None:
        """`end` fails the run, or a chat's turn."""
        whole = execution.events.run  # a workflow's steps share their grants, and their place in the receipt
        self._execution = execution
        self._agent = agent
        self._save = save
        self._end = end
        self._record = browsing_of(whole)
        self._owner = CardOwner(
            Asker(whole.session or whole.id, whole.receipt["task"], str(whole.project)),
            self._note_card,
            wait=_BUILTIN_WAIT_SECONDS if execution.resolution.runtime.name == BUILTIN else WAIT_SECONDS,
            unattended_wait=_CHAT_CLIENT_SECONDS if whole.session else 0,
        )

    def allows(self, need: Need) -> bool:
        return self._owner.allows(need)

    async def require(self, need: Need) -> None:
        await self._owner.require(need)
        origins = self._record["origins"]
        if need.origin and need.origin not in origins and len(origins) < _MAX_LISTED:
            origins.append(need.origin)
            self._save()

    @contextlib.asynccontextmanager
    async def serving(self, otherwise: Handler | None) -> AsyncIterator[Handler]:
        """`otherwise` gets the requests for any other route."""
        run, ready, holder = self._execution.run, self._execution.ready, self._owner.asker.holder
        assert ready.browser is not None
        reach = Reach(ready.surroundings.reach.hosts, metered=ready.surroundings.reach.metered)
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(leave_cards, holder)
            wary = None if self._execution.resolution.backend.enforced else WaryOwner(self)
            nearby = HostRoute(opens_port=wary.opens_port) if wary else stack.enter_context(self._sandbox_route())
            proxy = run_proxy(run, reach, self._save, nearby)
            proxy_url = await stack.enter_async_context(browser_proxy(proxy))
            egress = Egress([*map(parse_host, reach.hosts)], noting(run, self._save), os.environ, reach.metered)
            addons = [*default_addons(egress), *([wary.addon] if wary else [])]
            guard = Guard(wary or self, proxy_url, task=holder, token=ready.browser.token, addons=addons)
            await stack.enter_async_context(guard)
            own = await stack.enter_async_context(served(browser_server(guard, self._note_reply)))

            async def handle(exchange: Exchange) -> None:
                handler = own if exchange.target.rstrip("/") == ROUTE else otherwise
                await (handler(exchange) if handler else exchange.respond(404, [], b""))

            yield handle

    def _sandbox_route(self) -> contextlib.AbstractContextManager[Nearby]:
        door_port = urlsplit(self._agent.door.url).port or 0
        return contextlib.closing(SandboxRoute(self._agent.process.open_shell, str(interpreter()), door_port))

    def _note_reply(self, tool: str, reply: Reply) -> None:
        if reply.code != "no-tool":
            self._record["calls"][tool] = self._record["calls"].get(tool, 0) + 1
            self._record["notDone"] += reply.is_error
        if reply.code == "bug":
            self._execution.run.warn(reply.text)

    def _note_card(self, card: Card, answer: Answer) -> None:
        cards = self._record["cards"]
        if not (asked := next((one for one in cards if one["id"] == card.id), None)):
            asked = AskedCard(id=card.id, kind=card.kind, origin=card.origin, answer=None)
            cards[:] = [*cards[1 - _MAX_LISTED :], asked]
        asked["answer"] = answer if answer in ("allowed", "denied") else None
        self._save()
        self._execution.events.emit("card", {"id": card.id, "answer": answer})
        if answer == "unattended":
            self._end(_unattended(card))


def _unattended(card: Card) -> RunError:
    grant = {"act": card.origin, "enrol": f"{card.origin} --enrol"}.get(card.kind, card.id)
    return RunError(
        "policy-denied",
        f"The browser needs a grant for {card.origin or 'a script'}, and nobody was there to answer card {card.id}.",
        f"To allow it, run `terret grant add {grant}`, and try again.",
    )
