"""An AgentRun's status: the part of the receipt that tells how it went."""

from typing import Any

from terret.base.errors import RunError, TerretError
from terret.control.store import Resource
from terret.controller.address import log_file
from terret.runs.receipt import Failure, Receipt, timestamp
from terret.runs.record import recover_runs
from terret.runs.store import read_run

PREPARING = "It is being prepared."
STOPPED = "The controller stopped before the run finished."

_MAX_RESULT_CHARACTERS = 8000
OWN_ENVIRONMENT = (
    "The controller reads keys from its own environment: set it there and restart the controller, "
    "then delete the AgentRun and apply it again."
)


def status_of(receipt: Receipt, interrupted: bool = False) -> dict[str, Any]:
    result, failure = receipt["result"], receipt["failure"]
    if len(result) > _MAX_RESULT_CHARACTERS:
        result = f"{result[:_MAX_RESULT_CHARACTERS]}\n[Cut. The rest is in `terret runs show {receipt['id']}`.]"
    if interrupted and receipt["phase"] == "Cancelled":
        advice = (
            f"Go on with `terret run --continue {receipt['id']} PROMPT`, or delete the AgentRun and apply it again."
        )
        failure = Failure(category="timeout", message=STOPPED, next=advice)
    elif failure and failure["category"] == "model" and "needs a key" in failure["message"]:
        failure = Failure(category="model", message=failure["message"], next=OWN_ENVIRONMENT)
    elif failure:
        advice = failure["next"].replace("`terret run --continue`", f"`terret run --continue {receipt['id']} PROMPT`")
        failure = failure.copy()
        failure["next"] = advice
    return {
        "phase": receipt["phase"],
        "message": None,
        "completedAt": receipt["finishedAt"],
        "result": result or None,
        "failure": failure,
        "requested": receipt["requested"],
        "resolved": receipt["resolved"],
        "recorded": receipt["recorded"],
        "usage": receipt["usage"],
    }


def has_reached_agent(resource: Resource) -> bool:
    return resource.status.get("phase") == "Running" and resource.status.get("message") != PREPARING


def failed_status(error: RunError) -> dict[str, Any]:
    failure = Failure(category=error.category, message=error.message, next=error.next)
    return {"phase": "Failed", "completedAt": timestamp(), "failure": failure, "message": None}


def abandoned_status(resource: Resource) -> dict[str, Any]:
    """For an AgentRun that is Running though its process is gone. It is never run again."""
    recover_runs()
    try:
        return status_of(read_run(resource.status["runId"]).receipt)
    except (TerretError, KeyError):
        advice = f"Read {log_file()}, then delete the AgentRun and apply it again."
        error = RunError("startup", "Its process ended and left no receipt.", advice)
        return failed_status(error) | {"runId": None}
