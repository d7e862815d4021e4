"""Custom resources as the API server gives them, and what the controller and the gateway both make of them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from terret.control.manifests import checked_resource, fault_text
from terret.control.resources import FINAL
from terret.control.schema import API_VERSION, FieldError
from terret.control.store import Kind, Resource
from terret.runs.supplies.scripts import ADVICE, SCRIPT

Document = dict[str, Any]
Key = tuple[Kind, str]

CLAIM = "claimedAt"
"""The key of an AgentRun's status that the gateway sets before it starts the run, and that nobody removes."""
ECHO = "terret.dev/gateway-state"
"""A session's annotation: the generation and the desiredState of the last change that came from the gateway."""


def plural(kind: Kind) -> str:
    return "policies" if kind == "Policy" else f"{kind.lower()}s"


def is_finished(document: Document) -> bool:
    return document["kind"] == "AgentRun" and document.get("status", {}).get("phase") in FINAL


def owner_reference(owner: Document) -> Document:
    names = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": API_VERSION, "kind": owner["kind"], **names, "controller": True}


def read_document(document: Document, scripts: Path) -> Resource:
    """Checks it as `resource apply` would, and that it names no file of the gateway. Raises FieldError."""
    metadata = document["metadata"]
    own = {key: metadata[key] for key in ("name", "labels", "annotations") if key in metadata}
    manifest = {"apiVersion": API_VERSION, "kind": document["kind"], "metadata": own, "spec": document.get("spec", {})}
    try:
        resource = checked_resource(document["kind"], manifest, scripts)
    except FieldError:
        raise
    except Exception as error:  # one resource must not hold up all that are handed over with it
        raise FieldError(("spec",), f"cannot be read: {error!r}", "Please report this bug.") from None
    model = resource.spec.get("model", "")
    if model.startswith("script:") and not SCRIPT.fullmatch(model.replace(f"script:{scripts}/", "script:")):
        raise FieldError(("spec", "model"), "names a file, and a cluster has none", ADVICE)
    if resource.spec.get("files"):
        advice = "Give their text in `homeFiles`, or build an image."
        raise FieldError(("spec", "files"), "names files, and a cluster has none", advice)
    stamps = {"uid": metadata["uid"], "generation": metadata["generation"], "created_at": metadata["creationTimestamp"]}
    return replace(resource, **stamps)


def valid_status(generation: int) -> Document:
    return {"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True", "reason": "Valid"}]}


def invalid_status(generation: int, error: FieldError, effect: str = "") -> Document:
    message = f"{fault_text(error)} {effect}".strip()
    ready = {"type": "Ready", "status": "False", "reason": "Invalid", "message": f"{message} {error.next}"}
    failure = {"category": "startup", "message": message, "next": error.next}
    return {"observedGeneration": generation, "conditions": [ready], "failure": failure}
