"""What the parts of a run add up to: a workflow's steps, or a session's stretches."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from terret.runs.receipt import Egress, ReachedHost, RefusedHost, Usage

_FIGURES = ("inputTokens", "outputTokens", "cachedTokens", "costUsd")


def total_usage(usages: Sequence[Usage]) -> Usage:
    """A figure is unknown if it is for any part, and the state is that of the first part that was not metered."""
    total: dict[str, Any] = dict(next((usage for usage in usages if usage["state"] != "metered"), usages[0]))
    for figure in _FIGURES:
        parts = [cast(dict[str, Any], usage)[figure] for usage in usages]
        total[figure] = None if None in parts else round(sum(parts), 10)
    return cast(Usage, total)


def total_egress(parts: Sequence[Egress]) -> Egress:
    reached: Counter[str] = Counter()
    refused: Counter[tuple[str, str]] = Counter()
    for part in parts:
        reached.update({each["host"]: each["count"] for each in part["reached"]})
        refused.update({(each["host"], each["reason"]): each["count"] for each in part["refused"]})
    return Egress(
        allowed=list(dict.fromkeys(host for part in parts for host in part["allowed"])),
        reached=[ReachedHost(host=host, count=count) for host, count in reached.items()],
        refused=[RefusedHost(host=host, count=count, reason=why) for (host, why), count in refused.items()],
        omitted=sum(part["omitted"] for part in parts),
    )
