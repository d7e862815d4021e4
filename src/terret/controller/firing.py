"""When a schedule fires: a pure function of its spec, what it has dealt with so far, and the time."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from terret.control.cron import Cron

GRACE = timedelta(minutes=5)
"""A firing that cannot start within this time is a missed one."""
_KEPT_STRETCHES = 8


@dataclass(frozen=True)
class Progress:
    since: datetime
    """Only firings after this are due. It follows a clock that is set back, so that a wrong date stalls nothing."""
    handled: tuple[tuple[datetime, datetime], ...] = ()
    """The first and last firing of each unbroken stretch. These never fire again, whatever the clock does."""


@dataclass(frozen=True)
class Decision:
    progress: Progress
    fire: datetime | None = None
    skip: datetime | None = None


def decide(cron: Cron, progress: Progress, now: datetime, *, busy: bool, catch_up: bool) -> Decision:
    """Several due firings count as one, the last. While an earlier run is `busy`, it stays due."""
    progress = replace(progress, since=min(progress.since, now))
    due = cron.last_between(progress.since, now)
    if due is None or busy:
        return Decision(progress)
    if any(first <= due <= last for first, last in progress.handled):
        return Decision(replace(progress, since=due))
    progress = Progress(due, _with_firing(cron, progress.handled, due))
    return Decision(progress, fire=due) if catch_up or now - due <= GRACE else Decision(progress, skip=due)


def next_firing(cron: Cron, progress: Progress) -> datetime | None:
    """It lies in the past while a firing waits for an earlier run."""
    firing = cron.next_after(progress.since)
    for first, last in sorted(progress.handled):
        if firing and first <= firing <= last:
            firing = cron.next_after(last)
    return firing


def _with_firing(
    cron: Cron, handled: tuple[tuple[datetime, datetime], ...], firing: datetime
) -> tuple[tuple[datetime, datetime], ...]:
    if handled and cron.next_after(handled[-1][1]) == firing:
        return (*handled[:-1], (handled[-1][0], firing))
    return (*handled, (firing, firing))[-_KEPT_STRETCHES:]
