"""Which HarnessSession a chat uses, and the rule that gives an Agent its own."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import find_repository
from terret.control.store import Resource, Store, editing, get_resource
from terret.runtimes.catalogue import BUILTIN, CATALOGUE
from terret.runtimes.registered import ONE_SHOT

MADE_BY_TERRET = "terret.dev/chat"
"""The label of a session that no manifest declared. It follows its Agent's runtime."""
MODEL, RUNTIME = "terret.dev/model", "terret.dev/runtime"
"""The annotations that keep `terret chat --model` and `--runtime`."""
OFFERED_MODEL = "terret.dev/offered-model"
"""The annotation that keeps `terret studio --model`."""

_IDLE_TIMEOUT = "30m"


def agent_chat_name(agent: str) -> str:
    return f"{agent}-chat"


def repository_chat_name(root: Path) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", root.name.lower()))[:40].strip("-") or "repository"
    return f"{words}-{hashlib.sha256(bytes(root)).hexdigest()[:4]}-chat"


def new_chat(name: str, agent: Resource | None, folder: Path | None) -> Resource:
    binding = {"agentRef": agent.name, "runtimeRef": agent.spec.get("runtimeRef", BUILTIN)} if agent else {}
    spec = binding | {"desiredState": "running", "idleTimeout": _IDLE_TIMEOUT}
    labels = {"labels": {MADE_BY_TERRET: "true"}}
    return Resource("HarnessSession", name, spec, {"phase": "Pending"}, folder=folder, metadata=labels)


def made_by_terret(session: Resource) -> bool:
    return MADE_BY_TERRET in session.metadata.get("labels", {})


def holds_sessions(runtime: str, described: Resource | None) -> bool:
    """`described` is the AgentRuntime of that name, if there is one."""
    return described.spec["contractVersion"] != ONE_SHOT if described else runtime in CATALOGUE


def on_agent(store: Store, agent: Resource) -> Resource | None:
    """Returns the session that an Agent gets when it is applied with a runtime that can hold one."""
    name, runtime = agent_chat_name(agent.name), agent.spec.get("runtimeRef")
    if session := store.get("HarnessSession", name):
        if made_by_terret(session) and session.spec.get("agentRef") == agent.name:
            store.put(replace(session, spec=session.spec | {"runtimeRef": runtime or BUILTIN}))
        return None
    if runtime and holds_sessions(runtime, store.get("AgentRuntime", runtime)):
        return store.put(new_chat(name, agent, agent.folder))
    return None


def find_session(target: str | None, folder: Path) -> Resource:
    """The session of an Agent, the one of that name, or with no target that of the repository."""
    name, _ = _named(target, folder)
    if session := get_resource("HarnessSession", name):
        return session
    raise TerretError("unknown-resource", f"There is no session {name}.", "See `terret resource get HarnessSession`.")


def choose_session(target: str | None, folder: Path) -> Resource:
    """As `find_session`, but makes one that is missing. One that has had no turn yet moves to this repository."""
    name, agent = _named(target, folder)
    session = get_resource("HarnessSession", name)
    if session and agent and session.spec.get("agentRef") != agent.name:
        message = f"Session {name} belongs to another Agent than {agent.name}."
        raise TerretError("usage", message, f"Open it with `terret chat {name}`, or delete it.")
    if session and not (agent and made_by_terret(session) and not session.status.get("requestCount")):
        return session
    root = _root(folder) or (agent and agent.folder) or folder
    if session and session.folder and _root(session.folder) == root:
        return session
    with editing() as store:
        if session and session.folder != root:
            store.delete("HarnessSession", name, session.uid)
        return store.get("HarnessSession", name) or store.put(new_chat(name, agent, root))


def remember_choices(session: Resource, model: str | None, runtime: str | None) -> None:
    """Stores `session`'s annotations again, with these choices over them."""
    if runtime and not made_by_terret(session) and runtime != session.spec["runtimeRef"]:
        message = f"Session {session.name} is bound to runtime {session.spec['runtimeRef']}."
        raise TerretError("usage", message, "Leave out --runtime, or declare another HarnessSession.")
    chosen = {key: value for key, value in ((MODEL, model), (RUNTIME, runtime)) if value}
    with editing() as store:
        if now := store.current(session):
            _annotate(store, now, session.annotations | chosen)


def offer_model(name: str, model: str | None) -> None:
    """The session, if there is one, uses `model` while nothing else names one. None takes the offer back."""
    set_annotation(name, OFFERED_MODEL, model)


def set_annotation(name: str, key: str, value: str | None) -> None:
    """On the session of that name, if there is one. None removes it."""
    with editing() as store:
        if session := store.get("HarnessSession", name):
            others = {other: text for other, text in session.annotations.items() if other != key}
            _annotate(store, session, others | ({key: value} if value else {}))


def forget_choices(agent: str, keys: Collection[str]) -> None:
    """The Agent's own session follows the Agent again in these of MODEL and RUNTIME."""
    with editing() as store:
        session = store.get("HarnessSession", agent_chat_name(agent))
        if session and made_by_terret(session) and session.spec.get("agentRef") == agent:
            _annotate(store, session, {key: value for key, value in session.annotations.items() if key not in keys})


def _annotate(store: Store, session: Resource, annotations: dict[str, str]) -> None:
    if annotations != session.annotations:
        store.put(replace(session, metadata=session.metadata | {"annotations": annotations}))


def _named(target: str | None, folder: Path) -> tuple[str, Resource | None]:
    if target is None:
        return repository_chat_name(find_repository(folder).root), None
    if target.isascii() and (agent := get_resource("Agent", target)):
        return agent_chat_name(target), agent
    if target.isascii() and get_resource("HarnessSession", target):
        return target, None
    advice = "See `terret resource get Agent`, or leave the name out to chat in this repository."
    raise TerretError("unknown-resource", f"There is no Agent or session {target!r}.", advice)


def _root(folder: Path) -> Path | None:
    try:
        return find_repository(folder).root
    except (TerretError, OSError):
        return None
