"""Agents as a form sees them: making and changing one, and what its policy says of each runtime."""

import re
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import yaml

from terret.base.errors import RefusedError, RunError, TerretError
from terret.control.admission import Application, admit
from terret.control.chats import MODEL, RUNTIME, forget_choices
from terret.control.governance import Governance, load_governance
from terret.control.manifests import read_manifests
from terret.control.registry import all_runtimes, find_entry, image_of
from terret.control.resources import apply_manifests
from terret.control.schema import API_VERSION
from terret.control.store import Resource, get_resource, require_resource
from terret.gateway.models import Model, resolve_model
from terret.runtimes.catalogue import BUILTIN
from terret.runtimes.registered import ONE_SHOT, SESSION, Registered

_CHOICES = {"model": MODEL, "runtimeRef": RUNTIME}
_editing = threading.Lock()


class Verdict(TypedDict):
    name: str
    denied: dict[str, str] | None
    """The `message` and `next` with which admission would refuse it."""
    accounting: str | None
    """Why its usage may go uncounted."""


def create_agent(name: str, spec: Mapping[str, Any], folder: Path) -> list[str]:
    """Returns the warnings of `terret resource apply`, whose checks it passes."""
    with _editing:
        if get_resource("Agent", name):
            raise RefusedError("name-taken", f"There is an Agent {name} already.", "Choose another name.")
        return _apply({"name": name}, spec, folder)


def change_agent(name: str, changes: Mapping[str, Any], folder: Path) -> list[str]:
    """Replaces these keys of its spec; None removes one. Its chat takes up a new model or runtime."""
    with _editing:
        agent = require_resource("Agent", name)
        warnings = _apply({"name": name, **agent.metadata}, spec := {**agent.spec, **changes}, folder)
        forget_choices(name, [choice for key, choice in _CHOICES.items() if spec.get(key) != agent.spec.get(key)])
    return warnings


def chat_obstacle(agent: Resource) -> str | None:
    """Why the Agent's default runtime can hold no session."""
    name = agent.spec.get("runtimeRef", BUILTIN)
    if (entry := find_entry(name)) is None:
        return f"Its runtime, {name}, does not exist."
    if entry.contract == ONE_SHOT:
        return f"Its runtime, {name}, is one-shot ({ONE_SHOT}): it does one task and ends, and cannot hold a session."
    return None


def runtime_verdicts(name: str, fallback_model: str | None, folder: Path) -> list[Verdict]:
    """Admission's answer if each runtime were the Agent's default. Readiness is a matter of the runtime itself."""
    governance = load_governance(name)
    return [
        Verdict(
            name=runtime.name,
            denied=_denial(governance, runtime, governance.default_model(runtime.name) or fallback_model, folder),
            accounting=_accounting_gap(governance, runtime),
        )
        for runtime in all_runtimes()
    ]


def _apply(metadata: dict[str, Any], spec: Mapping[str, Any], folder: Path) -> list[str]:
    given = {key: value for key, value in spec.items() if value is not None}
    document = {"apiVersion": API_VERSION, "kind": "Agent", "metadata": metadata, "spec": given}
    try:
        return apply_manifests(read_manifests(yaml.safe_dump(document), "Agent", folder), folder).warnings
    except RecursionError:
        raise TerretError("invalid-manifest", "The spec is nested too deeply.", "Send a flatter one.") from None
    except TerretError as error:  # nobody has seen the file whose lines it names
        raise TerretError(error.code, re.sub(r"(?m)^Agent(:\d+)+: ", "", error.message), error.next) from None


def _denial(governance: Governance, runtime: Registered, spec: str | None, folder: Path) -> dict[str, str] | None:
    model = _resolved(spec, folder)
    if model is None:  # what is left to judge is the runtime alone
        rules = {key: value for key, value in governance.policy.spec.items() if key != "models"}
        governance = replace(governance, policy=replace(governance.policy, spec=rules))
        model = replace(resolve_model("openai:any", {}, folder), api=None)
    asked = Application(
        runtime=runtime,
        model=model,
        image=image_of(runtime),
        persona=bool(governance.defaults.get("systemPrompt", "").strip()),
        session=runtime.entry.contract == SESSION,
    )
    try:
        admit(governance, asked)
    except RunError as error:
        if error.category == "policy-denied":
            return {"message": error.message, "next": error.next}
    return None


def _resolved(spec: str | None, folder: Path) -> Model | None:
    try:
        return resolve_model(spec, {}, folder) if spec else None
    except TerretError:
        return None


def _accounting_gap(governance: Governance, runtime: Registered) -> str | None:
    if exemption := governance.policy.exception(runtime.name):
        lead = "Usage is not metered" if exemption.subscription else "Usage may go unmetered"
        return f"{lead}, by an exception in Policy {governance.policy.name}: {exemption.reason}"
    for check in runtime.checks:
        if check.name == "metering" and check.status != "passed":
            return f"Its metering is unproven ({check.detail}), so the usage of a run may be unavailable."
    return None
