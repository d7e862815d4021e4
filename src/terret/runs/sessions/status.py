"""What is said of a session: in its resource's status, which holds no word of the conversation, and to its clients."""

from typing import Any

from terret.control.store import Resource
from terret.runs.receipt import timestamp, unknown_usage
from terret.runs.redaction import redact
from terret.runs.sessions.inbox import Activity, State, failure_json
from terret.runs.sessions.session import Session
from terret.runs.sessions.stored import current_stretch

PHASES: dict[State, str] = {"Starting": "Pending", "Connected": "Ready", "Stopped": "Draining", "Failed": "Failed"}

_ACTIVITY_KEYS = {
    "requests": "requestCount",
    "errors": "errorCount",
    "last_id": "lastRequestID",
    "last_state": "lastRequestState",
    "last_started": "lastRequestStartedAt",
    "last_completed": "lastRequestCompletedAt",
}


def stored_state(resource: Resource) -> State:
    """As the controller last stored it."""
    return next((state for state, phase in PHASES.items() if phase == resource.status.get("phase")), "Starting")


def earlier_activity(resource: Resource) -> Activity:
    values = {field: resource.status[key] for field, key in _ACTIVITY_KEYS.items() if key in resource.status}
    if values.get("last_state") == "started":  # the controller was killed
        values["last_state"] = "cancelled"
    return Activity(**values)


def phase_status(resource: Resource, state: State) -> dict[str, Any]:
    ready = {"type": "Ready", "status": str(state == "Connected"), "reason": state}
    status = {"phase": PHASES[state], "conditions": [ready], "observedGeneration": resource.generation}
    return status | {"failure": None, "activeRequests": 0}


def live_status(resource: Resource, session: Session, advice: str | None = None) -> dict[str, Any]:
    """`advice` says where to read a failure whose text is withheld."""
    activity, receipt = session.inbox.activity, session.run.receipt if session.run else None
    waits = session.state == "Stopped" and resource.spec["desiredState"] == "running"  # for the next controller
    status = phase_status(resource, "Starting" if waits else session.state)
    status |= {key: getattr(activity, field) for field, key in _ACTIVITY_KEYS.items()}
    status |= {"activeRequests": activity.active, "failure": failure_json(session.failure)}
    if receipt and session.state == "Connected":
        status |= {"lastActivityTime": timestamp(), "usageAccounting": receipt["usage"]["state"]}
        status |= {"digest": receipt["recorded"]["digest"]}
    if status["failure"] and receipt and receipt["recorded"]["digest"] and receipt["failure"]:
        # What a runtime or a provider says of a failure may quote the conversation.
        advice = advice or f"See `terret runs show {session.name}`."
        status["failure"] = {
            "category": status["failure"]["category"],
            "message": "The runtime failed.",
            "next": advice,
        }
    return status


def describe(resource: Resource, session: Session | None) -> dict[str, Any]:
    run = (session and session.run) or current_stretch(resource.name)
    receipt = redact(run.receipt, run.secrets) if run else None
    stored = stored_state(resource)
    return {
        "name": resource.name,
        "agent": resource.spec.get("agentRef"),
        "state": session.state if session else "Starting" if stored == "Connected" else stored,
        "failure": failure_json(session.failure) if session else resource.status.get("failure"),
        "repository": receipt["repository"] if receipt else str(resource.folder),
        "runtime": receipt and receipt["resolved"]["runtime"],
        "model": receipt and receipt["resolved"]["model"],
        "usage": receipt["usage"] if receipt else unknown_usage(),
        "warnings": receipt["warnings"] if receipt else [],
    }
