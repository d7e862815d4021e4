"""Writing to the cluster what the gateway reports."""

from collections.abc import Mapping
from typing import Any

from terret.control.chats import MADE_BY_TERRET
from terret.control.schema import API_VERSION
from terret.control.store import Kind
from terret.controller.cluster.cache import Cache
from terret.controller.cluster.documents import CLAIM, ECHO, Document, owner_reference


async def write_report(caches: Mapping[Kind, Cache], document: Document, report: Document) -> None:
    cache, generation = caches[document["kind"]], document["metadata"]["generation"]
    if (state := report.get("desiredState")) and report["generation"] == generation:
        echo = {"annotations": {ECHO: f"{generation + 1} {state}"}}
        await cache.patch(document, {"metadata": echo, "spec": {"desiredState": state}})
        return  # the change brings it here again
    if "chat" in report and status_changes(document, report["status"]):
        await _give_chat(caches["HarnessSession"], document, report)
    await write_status(cache, document, report["status"])


async def write_status(cache: Cache, document: Document, status: Document) -> None:
    if changes := status_changes(document, status):
        await cache.patch(document, {"status": changes}, "status")


def status_changes(document: Document, status: Document) -> Document:
    return {key: value for key, value in _difference(document["status"], status).items() if key != CLAIM}


def _difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> Document:
    """As a merge patch, to which a null and an absent key are the same."""
    patch: Document = {}
    for key in {*old, *new}:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            patch |= {key: inner} if (inner := _difference(was, now)) else {}
        elif was != now:
            patch[key] = _difference({}, now) if isinstance(now, dict) else now
    return patch


async def _give_chat(sessions: Cache, agent: Document, report: Document) -> None:
    """Once for each change of the Agent, so that a session that a user deleted stays deleted."""
    chat = report["chat"]
    if not (session := sessions.documents.get(chat["metadata"]["name"])) and "chat" in report["status"]:
        metadata = chat["metadata"] | {"ownerReferences": [owner_reference(agent)]}
        await sessions.create(chat | {"apiVersion": API_VERSION, "kind": "HarnessSession", "metadata": metadata})
    while session and _follows(session, chat["spec"]):
        await sessions.patch(session, {"spec": {"runtimeRef": chat["spec"]["runtimeRef"]}})
        session = await sessions.caught_up(chat["metadata"]["name"])


def _follows(session: Document, wanted: Document) -> bool:
    own = MADE_BY_TERRET in session["metadata"]["labels"] and session["spec"].get("agentRef") == wanted["agentRef"]
    return own and session["spec"].get("runtimeRef") != wanted["runtimeRef"]
