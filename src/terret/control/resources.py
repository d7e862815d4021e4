"""Applying, reading, deleting and waiting for resources."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from terret.base.errors import RefusedError, TerretError
from terret.base.git import find_repository
from terret.control.chats import made_by_terret, on_agent
from terret.control.manifests import Manifest
from terret.control.memory import remove_orphaned_memory
from terret.control.policy import DEFAULT_POLICY
from terret.control.registry import runtime_status
from terret.control.schema import FieldError
from terret.control.store import Kind, Resource, Store, current_resource, editing
from terret.runtimes.catalogue import CATALOGUE

DRIVEN: tuple[Kind, ...] = ("AgentRun", "HarnessSession", "Schedule")
"""The kinds for which nothing happens without a controller."""
FINAL = ("Succeeded", "Failed", "Cancelled", "Skipped")
MAX_FINISHED_RUNS = 1000

_REFERENCES: dict[str, Kind] = {"agentRef": "Agent", "policyRef": "Policy", "runtimeRef": "AgentRuntime"}
_POLL_SECONDS = 0.1

Action = Literal["created", "configured", "unchanged"]


@dataclass(frozen=True)
class Applied:
    changes: list[tuple[Resource, Action]]
    warnings: list[str]


def apply_manifests(manifests: Sequence[Manifest], folder: Path) -> Applied:
    """Stores all of them or none. `folder` is the workspace of the new runs, sessions and schedules."""
    with editing() as store:
        changes = [_put(store, manifest, folder) for manifest in manifests]
        chats = [on_agent(store, resource) for resource, _ in changes if resource.kind == "Agent"]
        warnings = [warning for resource, _ in changes for warning in _warnings(store, resource, folder)]
        finished = [run for run in store.list("AgentRun") if run.status.get("phase") in FINAL]
        for run in finished[:-MAX_FINISHED_RUNS]:
            store.delete(run.kind, run.name)
    changes += [(chat, "created") for chat in chats if chat]
    placed = [label(resource) for resource, action in changes if resource.kind in DRIVEN and action == "created"]
    try:
        if placed:
            find_repository(folder)
    except TerretError as error:
        warnings.append(f"{error.message} {', '.join(placed)} will fail there: delete and apply them in a repository.")
    return Applied(changes, warnings)


def observed(resource: Resource) -> Resource:
    """With its status as of now. That of a runtime depends on files, so it is not stored."""
    return replace(resource, status=runtime_status(resource)) if resource.kind == "AgentRuntime" else resource


def remove_resource(resource: Resource) -> list[str]:
    """Returns a warning for each resource that still needs it. An Agent takes its memory and its own chat along."""
    kind, name = resource.kind, resource.name
    with editing() as store:
        store.delete(kind, name, resource.uid)
        for chat in store.list("HarnessSession") if kind == "Agent" else ():
            if made_by_terret(chat) and chat.spec.get("agentRef") == name:
                store.delete(chat.kind, chat.name)
        users = [
            user
            for other in ("Agent", *DRIVEN)
            for user in store.list(other)
            if user.status.get("phase") not in FINAL and (kind, name) in _missing(store, user)
        ]
    if kind == "Agent":
        remove_orphaned_memory()
    warnings = [f"{label(user)} still names it, and cannot run without it." for user in users]
    if (kind, name) == ("Policy", DEFAULT_POLICY):
        warnings.append("With no default policy, a run may use any approved runtime and ask for any host.")
    return warnings


def wait_for(resource: Resource, timeout: float) -> Resource:
    """Returns it once it has settled. Raises RefusedError if the time runs out, or if it is deleted."""
    deadline = time.monotonic() + timeout
    while now := current_resource(resource):
        if has_settled(now := observed(now)):
            return now
        if time.monotonic() >= deadline:
            message = f"{label(now)} is still {state_of(now)} after {timeout:g} seconds."
            raise RefusedError("wait-timeout", message, f"See `terret resource get {now.kind} {now.name}`.")
        time.sleep(_POLL_SECONDS)
    raise RefusedError("resource-deleted", f"{label(resource)} was deleted.", "Apply it again.")


def has_settled(resource: Resource) -> bool:
    state = state_of(resource)
    if resource.kind == "AgentRun":
        return state in FINAL
    if resource.kind == "HarnessSession":
        wanted = "Ready" if resource.spec["desiredState"] == "running" else "Draining"
        current = resource.status.get("observedGeneration", resource.generation) >= resource.generation
        return current and state in (wanted, "Failed")
    return resource.kind != "AgentRuntime" or state == "Ready"


def state_of(resource: Resource) -> str:
    """One word, or none for a kind that has no state."""
    if resource.kind == "AgentRuntime":
        ready = resource.status["conditions"][0]
        return "Ready" if ready["status"] == "True" else str(ready["reason"])
    if resource.kind == "Schedule":
        return "Suspended" if resource.spec["suspend"] else "Held" if "message" in resource.status else "Active"
    return str(resource.status.get("phase", ""))


def label(resource: Resource) -> str:
    return f"{resource.kind}/{resource.name}"


def _put(store: Store, manifest: Manifest, folder: Path) -> tuple[Resource, Action]:
    new = manifest.resource
    if not (old := store.get(new.kind, new.name)):
        status = {"phase": "Pending"} if new.kind in ("AgentRun", "HarnessSession") else {}
        return store.put(replace(new, status=status, folder=folder)), "created"
    if errors := list(_forbidden_changes(old, new)):
        raise manifest.origin.refusal(*errors)
    return store.put(new), "unchanged" if (old.spec, old.metadata) == (new.spec, new.metadata) else "configured"


def _forbidden_changes(old: Resource, new: Resource) -> Iterator[FieldError]:
    advice = f"Give it another name, or first run `terret resource delete {old.kind} {old.name}`."
    if old.kind == "HarnessSession" and made_by_terret(old) and old.spec.get("agentRef") == new.spec["agentRef"]:
        return  # a manifest may take over the chat that an Agent was given
    was, now = (resource.metadata.get("namespace", "default") for resource in (old, new))
    if was != now:
        problem = f"is {now}, but this name is taken in {was}, and names are unique across namespaces"
        yield FieldError(("metadata", "namespace"), problem, advice)
    fixed = {"AgentRun": list(old.spec | new.spec), "HarnessSession": ["agentRef", "runtimeRef"]}.get(old.kind, [])
    for key in fixed:
        if old.spec.get(key) != new.spec.get(key):
            yield FieldError(("spec", key), f"cannot change once {label(old)} exists", advice)


def _warnings(store: Store, resource: Resource, folder: Path) -> Iterator[str]:
    for kind, name in _missing(store, resource):
        yield f"{label(resource)} names {kind} {name}, which does not exist."
    if any(reference.get("secret") for reference in resource.spec.get("authRefs", [])):
        yield f"{label(resource)} names a Secret. Runs on this machine take the provider's key from the environment."
    if resource.kind in DRIVEN and resource.folder != folder:
        yield f"{label(resource)} stays in {resource.folder}, where it was first applied."


def _missing(store: Store, resource: Resource) -> list[tuple[Kind, str]]:
    named = [(kind, resource.spec[key]) for key, kind in _REFERENCES.items() if key in resource.spec]
    always = [("Policy", DEFAULT_POLICY), *(("AgentRuntime", name) for name in CATALOGUE)]
    return [reference for reference in named if reference not in always and not store.get(*reference)]
