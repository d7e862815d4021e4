"""Finding or making the session that `terret chat` asks a cluster for, and giving it its user's files."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from terret.base.errors import RefusedError, TerretError
from terret.control.chats import RUNTIME, agent_chat_name, made_by_terret, new_chat
from terret.control.schema import API_VERSION
from terret.control.store import Resource, get_resource
from terret.controller.cluster.names import CONTROLLER
from terret.runs.cluster.arrival import claim_upload
from terret.runs.cluster.remote import Remote
from terret.runs.manage import patch_digest, patch_of
from terret.runs.sessions.cluster_files import SessionFiles
from terret.runs.sessions.stored import held
from terret.runs.sessions.work import paused
from terret.runs.store import session_stretches

NEEDS_FILES = "needs-files"
ADVICE = {
    "no-model": "Give the Agent a `model`, or pass --model.",
    "unknown-resource": "See `kubectl get agents.terret.dev,harnesssessions`.",
}
"""By an error's code, where its own advice is for a single machine."""

_ARRIVAL_SECONDS = 3
"""For what the user may have applied a moment ago."""
HANDOVER_SECONDS = 45
_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class Wish:
    agent: str | None
    """An Agent or a HarnessSession."""
    own: str | None
    """The name of the repository's own session, for a wish with no agent."""
    sender: str | None
    """None outside a repository."""
    source: str | None
    upload: str | None
    model: str | None
    script: str | None
    runtime: str | None


def chosen_runtime(session: Resource) -> str | None:
    return session.annotations.get(RUNTIME) or session.spec.get("runtimeRef")


def ready_session(wish: Wish) -> tuple[Resource, str | None]:
    """The session, which may still be stopped, and the model that it is to keep.

    One that Terret made and that has had no turn takes the sender's files, and asks for them if they did not come.
    """
    name, agent = _named(wish)
    session = get_resource("HarnessSession", name)
    if session and agent and session.spec.get("agentRef") != agent.name:
        message = f"Session {name} belongs to another Agent than {agent.name}."
        raise TerretError("usage", message, f"Open it by its own name, {name}, or delete it.")
    unused = not session or (name != wish.agent and made_by_terret(session) and not session.status.get("requestCount"))
    moves = wish.sender and unused and not (session and SessionFiles(session).sender == wish.sender)
    if moves and not wish.upload:
        raise RefusedError(NEEDS_FILES, f"Session {name} has no files yet.", "Upload them, and ask again.")
    files = SessionFiles(session := session or _create(name, agent, wish.upload))
    if moves and wish.upload:
        with paused(name) if session_stretches(name) else held(name):
            files.take_upload(wish.upload, wish.sender, wish.source or "the files that were sent")
    return session, wish.model if wish.script is None else files.keep_script(wish.script)


def move_on(session: Resource, digest: str, upload: str, sender: str) -> None:
    """Its changes are applied to the sender's files, and it goes on from those."""
    files = SessionFiles(session)
    if files.sender != sender:
        raise RefusedError("other-repository", f"Session {session.name} works on other files.", "Leave it as it is.")
    with paused(session.name) as run:
        if patch_digest(patch_of(run)) != digest:
            message = "The patch is applied, but the session has changed more since, and so it keeps all its changes."
            raise RefusedError("stale-digest", message, "Undo the patch with git, and /apply again.")
        claim_upload(upload, session.uid)
        run.receipt["patch"]["state"] = "applied"  # first, since a waiting patch needs the earlier files
        run.save()
        files.take_upload(upload, sender, files.source)


def _named(wish: Wish) -> tuple[str, Resource | None]:
    if (target := wish.agent) is None:
        if not (wish.own and wish.sender):
            raise TerretError("usage", "No session is named.", "Name an Agent, or chat inside a repository.")
        return wish.own, None
    found = _awaited(lambda: get_resource("Agent", target) or get_resource("HarnessSession", target), _ARRIVAL_SECONDS)
    if found is None:
        message = f"The cluster has no Agent or session {target!r}."
        raise TerretError("unknown-resource", message, ADVICE["unknown-resource"])
    return (agent_chat_name(target), found) if found.kind == "Agent" else (target, None)


def _create(name: str, agent: Resource | None, upload: str | None) -> Resource:
    """It begins stopped, so that no pod starts before it has its files and its model."""
    chat = new_chat(name, agent, None)
    spec = chat.spec | {"desiredState": "stopped"} | ({"workspace": {"upload": upload}} if upload else {})
    metadata = {"name": name, **chat.metadata}
    if agent:
        metadata["ownerReferences"] = [
            {"apiVersion": API_VERSION, "kind": "Agent", "name": agent.name, "uid": agent.uid}
        ]
    document = {"apiVersion": API_VERSION, "kind": "HarnessSession", "metadata": metadata, "spec": spec}
    with Remote() as cluster:
        try:
            cluster.kubernetes("POST", cluster.resources("harnesssessions"), json=document)
        except TerretError as error:
            if error.code != "conflict":
                raise
    if session := _awaited(lambda: get_resource("HarnessSession", name), HANDOVER_SECONDS):
        return session
    advice = f"Check `kubectl get deployment {CONTROLLER}`, and `kubectl describe harnesssession {name}`."
    raise RefusedError("no-controller", f"The cluster's controller has not taken up session {name}.", advice)


def _awaited(look: Callable[[], _T | None], seconds: float) -> _T | None:
    deadline = time.monotonic() + seconds
    while (found := look()) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return found
