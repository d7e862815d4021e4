"""What the gateway says of one resource: its status, and what should follow from it in the cluster."""

import json
from collections.abc import Mapping
from functools import lru_cache

from terret.control.chats import agent_chat_name, holds_sessions, new_chat
from terret.control.registry import runtime_status
from terret.control.resources import FINAL
from terret.control.store import Resource
from terret.controller.address import log_file
from terret.controller.cluster.documents import Document, valid_status
from terret.controller.cluster.names import GATEWAY
from terret.controller.run_status import OWN_ENVIRONMENT, STOPPED
from terret.runs.supplies.keys import DEFAULT_SECRET

AGAIN = "delete the AgentRun and apply it again."


def report(resource: Resource, runtimes: Mapping[str, Resource]) -> Document:
    handed = resource.metadata.get("cluster", {})
    generation, spec = handed.get("generation", 0), resource.spec
    found: Document = {"kind": resource.kind, "name": resource.name, "uid": resource.uid, "generation": generation}
    status = valid_status(generation)
    if resource.kind == "AgentRun":
        status = _run_status(resource.status)
    elif resource.kind == "AgentRuntime":
        status |= _runtime_status(resource.name, json.dumps(spec))
    elif resource.kind == "HarnessSession":
        behind = resource.status.get("observedGeneration") != resource.generation
        status = resource.status | {"observedGeneration": generation - behind}
        if spec["desiredState"] != handed.get("desiredState"):
            found["desiredState"] = spec["desiredState"]
    elif resource.kind == "Agent":
        chat, runtime = new_chat(agent_chat_name(resource.name), resource, None), spec.get("runtimeRef", "")
        found["chat"] = {"metadata": {"name": chat.name, **chat.metadata}, "spec": chat.spec}
        if holds_sessions(runtime, runtimes.get(runtime)):
            status["chat"] = chat.name
    return found | {"status": status}


def _run_status(status: Document) -> Document:
    if status["phase"] not in FINAL:  # else each request to the model would be a write to the cluster
        return {key: status[key] for key in ("phase", "message", "runId", "startedAt") if key in status}
    if not (failure := status.get("failure")):
        return status
    if failure["message"] == STOPPED:
        failure = failure | {"message": "The gateway stopped before the run finished."}
    if failure["next"] == OWN_ENVIRONMENT:
        advice = f"Put it into the Secret {DEFAULT_SECRET}, or one of the Agent's authRefs; then {AGAIN}"
        failure = failure | {"next": advice}
    elif failure["next"].startswith("Go on with `terret run --continue"):
        failure = failure | {"next": f"To try again, {AGAIN}"}
    elif str(log_file()) in failure["next"]:
        failure = failure | {"next": f"Read `kubectl logs deployment/{GATEWAY}`, then {AGAIN}"}
    return status | {"failure": failure}


@lru_cache(maxsize=256)
def _runtime_status(name: str, spec: str) -> Document:
    """In a cluster it depends on no file."""
    return runtime_status(Resource("AgentRuntime", name, json.loads(spec)))
