"""Every runtime that has a name: those of the catalogue, and the applied AgentRuntimes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.control.store import Resource, get_resource, list_resources
from terret.runtimes.catalogue import CATALOGUE, catalogue_entry
from terret.runtimes.described import inspect_described
from terret.runtimes.description import described_entry, locate
from terret.runtimes.entry import Entry
from terret.runtimes.registered import Registered, from_catalogue


def runtime_names() -> list[str]:
    return list(dict.fromkeys([*CATALOGUE, *(resource.name for resource in list_resources("AgentRuntime"))]))


def all_runtimes() -> list[Registered]:
    return [find_runtime(name) for name in runtime_names()]


def find_runtime(name: str, thorough: bool = False) -> Registered:
    """`thorough` reads every file of it, even if none seems to have been touched."""
    if name in CATALOGUE:
        return from_catalogue(CATALOGUE[name], name, thorough)
    if resource := get_resource("AgentRuntime", name):
        return _from_resource(resource, thorough)
    raise TerretError("unknown-runtime", f"There is no runtime {name!r}.", f"Use one of: {', '.join(runtime_names())}.")


def find_entry(name: str) -> Entry | None:
    """Reads none of the runtime's files."""
    if name in CATALOGUE or not (resource := get_resource("AgentRuntime", name)):
        return CATALOGUE.get(name)
    return (
        CATALOGUE.get(resource.spec["catalogue"])
        if "catalogue" in resource.spec
        else described_entry(name, resource.spec)
    )


def image_of(runtime: Registered) -> str | None:
    """The image that its manifest names, even where nothing can start it."""
    resource = get_resource("AgentRuntime", runtime.name) if runtime.kind == "image" else None
    return resource.spec["image"] if resource else None


def runtime_status(resource: Resource) -> dict[str, Any]:
    """An AgentRuntime's status. It is not stored, since files can change at any time."""
    runtime = _from_resource(resource, thorough=False)
    ready = {
        "type": "Ready",
        "status": str(runtime.problem is None),
        "reason": runtime.state.title().replace("-", ""),
        "message": f"It {runtime.problem}. {runtime.advice}" if runtime.problem else "It is approved.",
    }
    return {
        "conditions": [ready],
        "digest": runtime.digest,
        "conformance": runtime.conformance,
        "claims": list(runtime.claims),
    }


def _from_resource(resource: Resource, thorough: bool) -> Registered:
    spec = resource.spec
    if "catalogue" not in spec:
        return inspect_described(resource.name, locate(spec, resource.folder or Path("/")), thorough)
    runtime = from_catalogue(catalogue_entry(spec["catalogue"]), resource.name, thorough)
    return replace(runtime, owner=spec.get("supportOwner") or runtime.owner)
