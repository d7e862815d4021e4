"""Turning each Schedule's firings into AgentRuns."""

import asyncio
import logging
from datetime import UTC, datetime
from typing import Any

from terret.control.cron import Cron
from terret.control.store import Resource, Store, editing, list_resources
from terret.control.templates import run_template
from terret.controller.client import Message
from terret.controller.firing import Progress, decide, next_firing
from terret.controller.part import Part
from terret.runs.receipt import UNFINISHED
from terret.runs.store import finished_runs_beyond

MAX_UNAPPLIED = 100
"""An unapplied patch is never dropped unasked, so a schedule that has left this many makes no more."""

DEFAULT_HISTORY = 10
_NAME_ROOM = 80
_log = logging.getLogger(__name__)


class Schedules(Part):
    _names: tuple[str, ...] = ()

    async def reconcile(self) -> None:
        if await asyncio.to_thread(self._advance_all):
            self.wake()

    def status(self) -> Message:
        return {"schedules": list(self._names)}

    def _advance_all(self) -> bool:
        schedules = list_resources("Schedule")
        self._names = tuple(schedule.name for schedule in schedules if not schedule.spec.get("suspend"))
        return advance_schedules(datetime.now(UTC))


def advance_schedules(now: datetime) -> bool:
    """Returns whether it made or deleted an AgentRun. A firing and its AgentRun are stored together or not at all."""
    with editing() as store:
        owned: dict[str, list[Resource]] = {}
        for run in store.list("AgentRun"):
            if owner := run.status.get("schedule"):
                owned.setdefault(owner["uid"], []).append(run)
        fired = [_advance(store, schedule, owned.pop(schedule.uid, []), now) for schedule in store.list("Schedule")]
        for orphan in (run for runs in owned.values() for run in runs):
            store.delete(orphan.kind, orphan.name)
    return any(fired) or bool(owned)


def _advance(store: Store, schedule: Resource, runs: list[Resource], now: datetime) -> bool:
    finished = [run for run in runs if run.status.get("phase") not in UNFINISHED]
    try:
        changes = _next_status(store, schedule, now, runs) | {"failure": None}
        for old in finished[: -schedule.spec.get("historyLimit", DEFAULT_HISTORY)]:
            store.delete(old.kind, old.name)
    except Exception as error:  # such as a time zone that the system has lost; the other schedules go on
        advice = "Correct the Schedule, and apply it again."
        changes = {"failure": {"category": "integration", "message": f"It cannot fire: {error!r}", "next": advice}}
    if any(schedule.status.get(key) != value for key, value in changes.items()):
        store.update_status(schedule, changes)
    return "lastRunName" in changes


def _next_status(store: Store, schedule: Resource, now: datetime, runs: list[Resource]) -> dict[str, Any]:
    spec = schedule.spec
    progress = read_progress(schedule, now)
    changes: dict[str, Any] = {"observedGeneration": schedule.generation, "nextScheduleTime": None}
    if not spec["suspend"]:
        cron, catch_up = Cron(spec["schedule"], spec["timeZone"]), spec["missedRuns"] == "once"
        busy = any(run.status.get("phase") in UNFINISHED for run in runs)
        decision = decide(cron, progress, now, busy=busy, catch_up=catch_up)
        if decision.fire or "message" in schedule.status:
            changes |= _backlog(schedule, runs)
        if changes.get("message"):
            decision = decide(cron, progress, now, busy=True, catch_up=catch_up)
        progress = decision.progress
        if decision.fire:
            name = _make_run(store, schedule, decision.fire)
            changes |= {"lastScheduleTime": time_text(decision.fire), "lastRunName": name}
            _log.info("Schedule %s fired for %s.", schedule.name, time_text(decision.fire))
        if decision.skip:
            changes["lastSkippedTime"] = time_text(decision.skip)
            _log.info("Schedule %s missed %s, and skips it.", schedule.name, time_text(decision.skip))
        changes["nextScheduleTime"] = (upcoming := next_firing(cron, progress)) and time_text(upcoming)
    return changes | {"progress": progress_json(schedule, progress)}


def _backlog(schedule: Resource, runs: list[Resource]) -> dict[str, Any]:
    """Its runs whose patch waits, also those whose AgentRun is gone, and a message if they are too many."""
    pending = {run.id for run in finished_runs_beyond(0, "", patch_pending=True)}
    own = [*schedule.status.get("unappliedRuns", []), *(run.status.get("runId") for run in runs)]
    waiting = [run_id for run_id in dict.fromkeys(own) if run_id in pending]
    message = (
        f"It does not fire while {MAX_UNAPPLIED} of its patches wait. "
        "Use `terret runs apply` or `terret runs discard` on those in unappliedRuns."
    )
    held = len(waiting) >= MAX_UNAPPLIED
    if held and "message" not in schedule.status:
        _log.warning("Schedule %s: %s", schedule.name, message)
    return {"unappliedRuns": waiting or None, "message": message if held else None}


def read_progress(schedule: Resource, now: datetime) -> Progress:
    """A schedule that was resumed, or given other times, has missed nothing."""
    read = datetime.fromisoformat
    if (stored := schedule.status.get("progress")) is None:
        return Progress(read(schedule.created_at) if schedule.generation == 1 else now)
    handled = tuple((read(first), read(last)) for first, last in stored["handled"])
    return Progress(read(stored["since"]) if stored["timing"] == _timing(schedule) else now, handled)


def progress_json(schedule: Resource, progress: Progress) -> dict[str, Any]:
    handled = [[time_text(first), time_text(last)] for first, last in progress.handled]
    return {"timing": _timing(schedule), "since": time_text(progress.since), "handled": handled}


def _timing(schedule: Resource) -> str:
    spec = schedule.spec
    return "suspended" if spec["suspend"] else f"{spec['schedule']} {spec['timeZone']}"


def run_name(schedule: Resource, firing: datetime) -> str:
    return f"{schedule.name[:_NAME_ROOM]}-{firing:%Y%m%d-%H%M}"


def _make_run(store: Store, schedule: Resource, firing: datetime) -> str:
    name = run_name(schedule, firing)
    names = (name + f"-{number}" * (number > 1) for number in range(1, 1000))
    name = next(free for free in names if store.get("AgentRun", free) is None)
    status = {"phase": "Pending", "schedule": {"name": schedule.name, "uid": schedule.uid, "time": time_text(firing)}}
    store.put(Resource("AgentRun", name, run_template(schedule.spec), status, folder=schedule.folder))
    return name


def time_text(instant: datetime) -> str:
    return instant.isoformat(timespec="seconds").replace("+00:00", "Z")
