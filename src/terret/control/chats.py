"""Which HarnessSession a chat uses, and the rule that gives an Agent its own."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

from terret.control.store import Resource, Store
from terret.runtimes.catalogue import BUILTIN, CATALOGUE

MADE_BY_TERRET = "terret/chat"
"""The label of a session that no manifest declared. It follows its Agent's runtime."""
MODEL, RUNTIME = "terret/model", "terret/runtime"
"""The annotations that keep `terret chat --model` and `--runtime`."""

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


def on_agent(store: Store, agent: Resource) -> Resource | None:
    """Returns the session that an Agent gets when it is applied with a runtime that can hold one."""
    name, runtime = agent_chat_name(agent.name), agent.spec.get("runtimeRef")
    if session := store.get("HarnessSession", name):
        if made_by_terret(session) and session.spec.get("agentRef") == agent.name:
            store.put(replace(session, spec=session.spec | {"runtimeRef": runtime or BUILTIN}))
        return None
    if runtime and _holds_sessions(store, runtime):
        return store.put(new_chat(name, agent, agent.folder))
    return None


def _holds_sessions(store: Store, runtime: str) -> bool:
    if described := store.get("AgentRuntime", runtime):
        return bool(described.spec["contractVersion"] != "v1alpha1")
    return runtime in CATALOGUE
