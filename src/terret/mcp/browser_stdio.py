"""Serving the guarded browser to an agent that the user started, on standard input and output."""

import asyncio
import os
from collections.abc import Callable, Sequence

from mcp.server.stdio import stdio_server

from terret.browser.addons import default_addons
from terret.browser.guard import Guard
from terret.browser.network import HostRoute, browser_proxy
from terret.browser.network_wary import WaryOwner
from terret.browser.scripts.fetching import Egress
from terret.control.cards import Card, leave_cards
from terret.control.grants import Asker
from terret.control.owner import Answer, CardOwner
from terret.gateway.hosts import HostPattern
from terret.mcp.browser import browser_server


def serve_browser(developer: bool, private: Sequence[HostPattern], show: Callable[[Card], None]) -> None:
    """It starts without Chromium too, and each call then says what to install."""
    holder, shown = f"mcp-{os.urandom(3).hex()}", set()

    def on_card(card: Card, _: Answer) -> None:
        if card.id not in shown:
            shown.add(card.id)
            show(card)

    try:
        asyncio.run(_serve(CardOwner(Asker(holder), on_card), developer, private))
    finally:
        leave_cards(holder)


async def _serve(owner: CardOwner, developer: bool, private: Sequence[HostPattern]) -> None:
    wary = WaryOwner(owner)
    addons = [*default_addons(Egress([HostPattern("*")], environ=os.environ)), wary.addon]
    async with (
        browser_proxy(HostRoute(private, wary.opens_port)) as proxy_url,
        Guard(wary, proxy_url, developer=developer, task=owner.asker.holder, addons=addons) as guard,
        stdio_server() as (reader, writer),
    ):
        server = browser_server(guard)
        await server.run(reader, writer, server.create_initialization_options())
