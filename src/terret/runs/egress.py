"""A run's proxy, and what passed through it as the receipt tells it."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from terret.backends.network import Reach
from terret.backends.sandbox import Door
from terret.gateway.hosts import parse_host
from terret.gateway.models import Endpoint
from terret.runs.receipt import Egress, ReachedHost, RefusedHost
from terret.runs.resolve import Resolution
from terret.runs.store import Run
from terret.runtimes.logins import login_of

if TYPE_CHECKING:
    from terret.gateway.proxy import Nearby, Proxy

_MAX_LISTED = 100


def reach_of(resolution: Resolution) -> Reach:
    if resolution.subscription:
        return Reach(resolution.hosts, vendor=login_of(resolution.runtime.entry).hosts)
    if isinstance(source := resolution.model.source, Endpoint):
        return Reach(resolution.hosts, metered=((urlsplit(source.url).hostname or "").removesuffix("."),))
    return Reach(resolution.hosts)


def run_proxy(run: Run, reach: Reach, save: Callable[[], None], nearby: "Nearby | None" = None) -> "Proxy":
    """`save` is called when a host is first listed, so that it is known even if Terret is killed."""
    from terret.gateway.proxy import Proxy

    allowed, egress = [*reach.hosts, *reach.vendor], run.receipt["egress"]
    egress["allowed"] = list(dict.fromkeys([*egress["allowed"], *allowed]))
    return Proxy([parse_host(host) for host in allowed], noting(run, save), os.environ, reach.metered, nearby)


def noting(run: Run, save: Callable[[], None]) -> Callable[[str, str | None], None]:
    """Puts a connection, with the reason if it was refused, into the receipt."""

    def note(host: str, reason: str | None) -> None:
        if _count(run.receipt["egress"], host, reason):
            save()

    return note


@contextlib.contextmanager
def proxy_alone(run: Run, reach: Reach, door: Door | None) -> Iterator[None]:
    """Serves a check's door from a thread: the allowed hosts, with no model and no subscription."""
    if (listener := door.listener() if door else None) is None:
        yield
        return
    import asyncio

    from terret.gateway.wire import serve

    proxy, done = run_proxy(run, Reach(reach.hosts, metered=reach.metered), run.save), threading.Event()

    async def serve_until_done(listener: socket.socket) -> None:
        async with serve(listener, proxy.handle):
            await asyncio.to_thread(done.wait)

    (server := threading.Thread(target=asyncio.run, args=(serve_until_done(listener),))).start()
    try:
        yield
    finally:
        done.set()
        server.join()


def _count(egress: Egress, host: str, reason: str | None) -> bool:
    """Returns whether the connection needed a new line."""
    lines: list[ReachedHost | RefusedHost] = [*(egress["refused"] if reason else egress["reached"])]
    for line in lines:
        if (line["host"], line.get("reason")) == (host, reason):
            line["count"] += 1
            return False
    if len(lines) >= _MAX_LISTED:
        egress["omitted"] += 1
        return False
    if reason:
        egress["refused"].append(RefusedHost(host=host, reason=reason, count=1))
    else:
        egress["reached"].append(ReachedHost(host=host, count=1))
    return True
