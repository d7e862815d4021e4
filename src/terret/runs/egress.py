"""A run's proxy, and what passed through it as the receipt tells it."""

import os
from collections.abc import Callable
from urllib.parse import urlsplit

from terret.gateway.dialling import Reason
from terret.gateway.hosts import parse_host
from terret.gateway.models import Endpoint
from terret.gateway.proxy import Proxy
from terret.runs.receipt import Egress, ReachedHost, RefusedHost
from terret.runs.resolve import Resolution
from terret.runs.store import Run
from terret.runtimes.logins import login_of

_MAX_LISTED = 100


def run_proxy(run: Run, resolution: Resolution, save: Callable[[], None]) -> Proxy:
    """`save` is called when a host is first listed, so that it is known even if Terret is killed."""
    allowed, source, metered = [*resolution.hosts], resolution.model.source, []
    if resolution.subscription:
        allowed += login_of(resolution.runtime.entry).hosts
    elif isinstance(source, Endpoint):
        metered.append((urlsplit(source.url).hostname or "").removesuffix("."))
    egress = run.receipt["egress"]
    egress["allowed"] = list(dict.fromkeys([*egress["allowed"], *allowed]))

    def note(host: str, reason: Reason | None) -> None:
        if _count(run.receipt["egress"], host, reason):
            save()

    return Proxy([parse_host(host) for host in allowed], note, os.environ, metered)


def _count(egress: Egress, host: str, reason: Reason | None) -> bool:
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
