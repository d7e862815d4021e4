"""From a HarnessSession to the request for its stretches, and to all that its admission depends on."""

import contextlib
import functools
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from terret.backends.kubernetes.settings import in_cluster
from terret.base.errors import TerretError
from terret.base.git import find_repository
from terret.base.locations import terret_home
from terret.base.settings import load_settings
from terret.control.chat_browser import wants_browser
from terret.control.chats import MODEL, OFFERED_MODEL, RUNTIME
from terret.control.governance import load_governance
from terret.control.registry import find_runtime
from terret.control.store import Resource, get_resource
from terret.runs.request import RunRequest
from terret.runtimes.catalogue import BUILTIN

_INSPECTION_SECONDS = 60


def session_request(session: Resource, model_variables: Mapping[str, str] | None = None) -> RunRequest:
    assert session.folder is not None
    chosen, agent_name = session.annotations, session.spec.get("agentRef")
    runtime = chosen.get(RUNTIME) or session.spec.get("runtimeRef")
    agent = get_resource("Agent", agent_name) if agent_name else None
    return RunRequest(
        prompt=f"Chat session {session.name}",
        folder=session.folder,
        session=session.name,
        agent=agent_name,
        runtime=None if agent and runtime == agent.spec.get("runtimeRef", BUILTIN) else runtime,
        model=chosen.get(MODEL),
        offered_model=chosen.get(OFFERED_MODEL),
        model_variables=model_variables,
        browser=wants_browser(session),
        context=False,
        verify="",
    )


def admission_inputs(request: RunRequest) -> list[object]:
    """When these differ from those that a session started with, it has to be admitted again."""
    inputs: list[object] = [request]
    with contextlib.suppress(TerretError, OSError):  # what is missing makes the list shorter
        governance = load_governance(request.agent)
        settings: dict[str, Any] = load_settings(None if in_cluster() else _project(request.folder))
        inputs += [governance.defaults, governance.policy, settings]
        name = request.runtime or governance.default_runtime(settings.get("runtime")) or BUILTIN
        described, approvals = get_resource("AgentRuntime", name), terret_home() / "approvals.json"
        inputs += [described and described.spec]
        approved_at = approvals.stat().st_mtime_ns if approvals.exists() else None
        inputs += _runtime_state(name, repr(inputs[-1]), approved_at, time.monotonic() // _INSPECTION_SECONDS)
    return inputs


@functools.lru_cache(maxsize=64)
def _runtime_state(name: str, *_until_these_change: object) -> tuple[str | None, str | None]:
    """Looking at every file of a runtime takes as long as a quick turn."""
    runtime = find_runtime(name)
    return runtime.problem, None if name == BUILTIN else runtime.digest


@functools.lru_cache(maxsize=256)
def _project(folder: Path) -> Path:
    return find_repository(folder).main_root
