"""A Schedule in a cluster, reconciled like a CronJob. Its progress is in its status, and it owns its AgentRuns."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from terret.control.cron import Cron
from terret.control.schema import API_VERSION, FieldError
from terret.control.store import Resource
from terret.control.templates import run_template
from terret.controller.cluster.cache import Cache
from terret.controller.cluster.documents import (
    Document,
    invalid_status,
    is_finished,
    owner_reference,
    read_document,
    valid_status,
)
from terret.controller.cluster.kube import ApiError
from terret.controller.cluster.names import CONTROLLER
from terret.controller.cluster.statuses import write_status
from terret.controller.firing import decide, next_firing
from terret.controller.schedules import DEFAULT_HISTORY, progress_json, read_progress, run_name, time_text

_HISTORY = ("progress", "lastScheduleTime", "lastRunName", "lastSkippedTime")


def schedule_of(run: Document) -> Document | None:
    return next((owner for owner in run["metadata"].get("ownerReferences", []) if owner["kind"] == "Schedule"), None)


async def advance(schedules: Cache, runs: Cache, document: Document, now: datetime) -> datetime | None:
    """Returns when it is next due."""
    status = {key: document["status"].get(key) for key in _HISTORY}
    try:
        schedule = replace(read_document(document, Path("/scripts")), status=document["status"])
    except FieldError as error:
        problem = invalid_status(document["metadata"]["generation"], error, "It does not fire.")
        await write_status(schedules, document, status | problem)
        return None
    owned = [run for run in runs.documents.values() if (schedule_of(run) or {}).get("uid") == schedule.uid]
    spec, progress, upcoming = schedule.spec, read_progress(schedule, now), None
    if not spec["suspend"]:
        cron, busy = Cron(spec["schedule"], spec["timeZone"]), not all(map(is_finished, owned))
        decision = decide(cron, progress, now, busy=busy, catch_up=spec["missedRuns"] == "once")
        progress, upcoming = decision.progress, next_firing(cron, decision.progress)
        if decision.fire:
            try:
                name = await _fire(runs, document, schedule, decision.fire)
            except ApiError as error:  # such as a quota; the firing stays due
                await write_status(schedules, document, status | _refused_status(schedule.generation, error))
                raise
            status |= {"lastScheduleTime": time_text(decision.fire), "lastRunName": name}
        if decision.skip:
            status["lastSkippedTime"] = time_text(decision.skip)
    status |= {"progress": progress_json(schedule, progress), "nextScheduleTime": upcoming and time_text(upcoming)}
    await write_status(schedules, document, status | valid_status(schedule.generation))
    finished = sorted(filter(is_finished, owned), key=lambda run: run["metadata"]["name"])
    for old in finished[: -spec.get("historyLimit", DEFAULT_HISTORY)]:
        await runs.delete(old)
    return upcoming


def _refused_status(generation: int, error: ApiError) -> Document:
    """Without the API server's words, which may change with every try."""
    message = f"The cluster refuses its AgentRun, with status {error.code}."
    advice = f"Read `kubectl logs deployment/{CONTROLLER}`. It keeps trying."
    ready = {"type": "Ready", "status": "False", "reason": "Refused", "message": f"{message} {advice}"}
    failure = {"category": "integration", "message": message, "next": advice}
    return {"observedGeneration": generation, "conditions": [ready], "failure": failure}


async def _fire(runs: Cache, document: Document, schedule: Resource, firing: datetime) -> str:
    """A firing has one name, so it makes one run, even if the controller dies before it has noted that."""
    spec = run_template(document["spec"])
    plain = run_name(schedule, firing)
    for name in (plain, f"{plain}-{schedule.uid[:5]}"):
        metadata = {"name": name, "ownerReferences": [owner_reference(document)]}
        made = await runs.create({"apiVersion": API_VERSION, "kind": "AgentRun", "metadata": metadata, "spec": spec})
        if not made or (schedule_of(made) or {}).get("uid") == schedule.uid:
            break
    return name
