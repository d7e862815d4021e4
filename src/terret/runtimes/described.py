"""Whether a user's own runtime is ready. Its digest covers its name, its description and its files."""

import os
from dataclasses import replace
from pathlib import Path

from terret.backends.kubernetes.settings import in_cluster
from terret.backends.sandbox import Backend, Image, Mount
from terret.base import approvals
from terret.base.digests import digest_file, digest_json
from terret.base.errors import RunError
from terret.base.locations import home_folder, terret_home
from terret.base.records import read_record, write_record
from terret.runtimes.description import FILES_FOLDER, Spec, described_entry
from terret.runtimes.kept import APPROVAL, runtime_folder, withdraw_approvals
from terret.runtimes.registered import ACP, ONE_SHOT, SESSION, Registered
from terret.runtimes.tree_digest import tree_digest, tree_fingerprint

_FOLDERS = "folders.json"
_VERSION = 1
_DEFAULT_PORT = 8080


def inspect_described(name: str, spec: Spec, thorough: bool = False) -> Registered:
    """The spec's `files` must be absolute. `thorough` reads them all, even if none seems to have been touched."""
    entry = described_entry(name, spec)
    runtime = Registered(
        entry,
        "not-installed",
        name=name,
        kind="image" if "image" in spec else "command",
        owner=entry.owner,
        files=tuple(Mount(Path(os.path.realpath(p)), FILES_FOLDER / Path(p).name) for p in spec.get("files", [])),
        session_port=spec.get("session", {}).get("port", _DEFAULT_PORT) if entry.contract == SESSION else None,
    )
    if in_cluster():
        return _in_cluster(runtime, spec)
    if "image" in spec:
        fault = ("is an image, which needs a cluster", "To run it on this machine, describe it with `command`.")
        return replace(runtime, state="no-cluster", digest=spec["image"].rpartition("@")[2], fault=fault)
    advice = "Correct `files` in its manifest, and apply that again."
    if wide := next((mount.source for mount in runtime.files if _is_private(mount.source)), None):
        return replace(runtime, fault=(f"names {wide}, which would show it your home or Terret's", advice))
    try:
        known = {} if thorough else read_record(runtime_folder(name) / _FOLDERS, _VERSION)
        files = {mount.target.name: _digest(mount.source, known) for mount in runtime.files}
    except OSError as error:
        return replace(runtime, fault=(f"needs {error.filename}, which cannot be read ({error.strerror})", advice))
    digest = digest_json({"name": name, "spec": {**spec, "files": files}})
    approved = approvals.digests_of(APPROVAL, name)
    if digest in approved:
        return replace(runtime, state="ready", digest=digest)
    problem = "has a description or files that changed after it was approved" if approved else "is not approved"
    fault = (problem, f"Run `terret runtime add {name}`.")
    return replace(runtime, state="changed" if approved else "not-approved", digest=digest, fault=fault)


def _in_cluster(runtime: Registered, spec: Spec) -> Registered:
    """To apply an image, which is always pinned, is to approve it."""
    advice = f"Build it into an image that follows contract {ONE_SHOT} or {SESSION}, and name that in `image`."
    if "image" not in spec:
        return replace(runtime, fault=("is a command, which a cluster does not run", advice))
    if runtime.entry.contract == ACP:
        return replace(runtime, fault=(f"is an image that speaks {ACP}, which a cluster does not run", advice))
    image = Image(spec["image"], spec.get("resources", {}))
    return replace(runtime, state="ready", digest=spec["image"].rpartition("@")[2], image=image)


def described_command(runtime: Registered, backend: Backend) -> tuple[list[str], list[Mount]]:
    """Its setup gives all the words of its command, since they may hold placeholders."""
    if not backend.enforced and (runtime.files or runtime.entry.contract != ACP):
        message = f"{runtime.entry.title} expects files at paths that only the sandbox can give."
        raise RunError("policy-denied", message, "Leave out --no-sandbox.")
    return [], list(runtime.files)


def approve_described(runtime: Registered) -> None:
    """Approves this digest in place of any earlier one, and notes what spares later runs from reading every file."""
    assert runtime.digest is not None
    folders = [mount.source for mount in runtime.files if mount.source.is_dir()]
    known = {str(folder): [tree_fingerprint(folder), tree_digest(folder)] for folder in folders}
    write_record(home_folder("runtimes", runtime.name) / _FOLDERS, _VERSION, known)
    withdraw_approvals(runtime.name)
    approvals.approve(APPROVAL, runtime.digest, runtime.name)


def _digest(path: Path, known: dict[str, list[str]]) -> object:
    if path.is_dir():
        fingerprint, digest = known.get(str(path), ["", ""])
        return digest if fingerprint and fingerprint == tree_fingerprint(path) else tree_digest(path)
    if path.exists() and not path.is_file():
        raise OSError(0, "it is neither a file nor a folder", str(path))
    return [digest_file(path), os.access(path, os.X_OK)]


def _is_private(path: Path) -> bool:
    return path.is_relative_to(terret_home()) or any(
        p.is_relative_to(path) for p in (Path.home().resolve(), terret_home())
    )
