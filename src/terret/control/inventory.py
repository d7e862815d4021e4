"""What an operator decides by: each runtime's facts, and what each policy makes of it."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import yaml

from terret.backends.sandbox_settings import sandbox_limits
from terret.base.git import find_project
from terret.base.settings import load_settings
from terret.control.governance import OPEN_POLICY
from terret.control.manifests import as_yaml
from terret.control.policy import DEFAULT_POLICY, Policy
from terret.control.registry import image_of
from terret.control.schema import API_VERSION
from terret.control.store import get_resource, list_resources, require_resource
from terret.runtimes.registered import Registered


def runtime_document(runtime: Registered) -> dict[str, object]:
    entry = runtime.entry
    return {
        "name": runtime.name,
        "kind": runtime.kind,
        "ready": runtime.problem is None,
        "state": runtime.state,
        "package": entry.package and entry.package.name,
        "version": entry.package and entry.package.version,
        "digest": runtime.digest,
        "contract": entry.contract,
        "owner": runtime.owner,
        "conformance": runtime.conformance,
        "checks": [asdict(check) for check in runtime.checks],
        "claims": list(runtime.claims),
        "modelApis": list(entry.apis),
    }


def what_starts(runtime: Registered) -> Iterator[tuple[str, str]]:
    """What approval would let a run start, as labelled lines."""
    if package := runtime.entry.package:
        yield "package", f"{package.name} {package.version}"
    if runtime.kind == "command":
        spec = require_resource("AgentRuntime", runtime.name).spec
        yield "command", shlex.join(spec["command"])
        yield from (("env", f"{name}={value}") for name, value in spec.get("env", {}).items())
        if home_files := spec.get("homeFiles"):
            yield "home files", ", ".join(home_files)
        yield from (("can read", str(mount.source)) for mount in runtime.files)


def sandbox_profile(root: Path | None) -> dict[str, object]:
    """The limits of a run in this repository. No `memoryMib` means half of the machine's memory."""
    limits = sandbox_limits(load_settings(root and find_project(root)))
    return {"sandbox": {"memoryMib": limits.memory_mib, "processes": limits.processes}}


def image_profile(runtime: Registered) -> dict[str, object]:
    """The `requests` and `limits` that an image's manifest declares."""
    return dict(require_resource("AgentRuntime", runtime.name).spec.get("resources", {}))


def policies_in_force() -> dict[str, Policy]:
    """By name, the default first. While that one is not stored, it is the open policy, whose own name is None."""
    return {DEFAULT_POLICY: OPEN_POLICY} | {p.name: Policy(p.name, p.spec) for p in list_resources("Policy")}


def policy_yaml(name: str) -> str:
    """For a default that is not stored, the manifest that would say the same."""
    if stored := get_resource("Policy", name):
        return as_yaml(stored)
    manifest = {"apiVersion": API_VERSION, "kind": "Policy", "metadata": {"name": name}, "spec": OPEN_POLICY.spec}
    return yaml.safe_dump(manifest, sort_keys=False).rstrip("\n")


def policy_objection(policy: Policy, runtime: Registered) -> str | None:
    """Why the policy would refuse every run on this runtime. A run's model, hosts and tools are judged at admission."""
    if not policy.permits_runtime(runtime.name):
        return "It does not list this runtime."
    if not policy.permits_digest(runtime.name, runtime.digest):
        return "It does not list this digest."
    if (image := image_of(runtime)) and not policy.permits_image(image):
        return "It does not permit this image."
    return None
