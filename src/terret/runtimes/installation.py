"""Installing a vendor's agent under the Terret home, and telling whether a runtime is ready."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terret.base import approvals
from terret.base.errors import RefusedError, TerretError
from terret.base.files import locked, remove_tree
from terret.base.locations import home_folder, terret_home
from terret.base.records import read_record, write_record
from terret.runtimes.entry import Entry, NodePackage
from terret.runtimes.tree_digest import tree_digest, tree_fingerprint

CONFORMANCE = "pending"
"""No conformance suite is run on an installed runtime."""
_APPROVAL = "runtime"
_RECORD = "installation.json"
_VERSION = 1

State = Literal["ready", "not-installed", "not-approved", "outdated", "changed", "node-missing"]
_PROBLEMS: dict[State, str] = {
    "not-installed": "is not installed",
    "not-approved": "is installed but not approved",
    "outdated": "is not the version that this Terret pins",
    "changed": "has files that changed after it was installed",
    "node-missing": "was installed with a Node.js that is gone",
}


@dataclass(frozen=True)
class Runtime:
    entry: Entry
    state: State
    digest: str | None = None
    folder: Path | None = None
    node: Path | None = None

    @property
    def problem(self) -> str | None:
        return _PROBLEMS.get(self.state)


def inspect_runtime(entry: Entry, thorough: bool = False) -> Runtime:
    """`thorough` reads every installed file, even if none seems to have been touched."""
    if entry.package is None:
        folder = Path(__file__).with_name("builtin")
        return Runtime(entry, "ready", tree_digest(folder), folder)
    folder = terret_home() / "runtimes" / entry.name
    record = read_record(folder / _RECORD, _VERSION)
    if not record or not (folder / "node_modules").is_dir():
        return Runtime(entry, "not-installed")
    state: State = "ready"
    if record["packageVersion"] != entry.package.version:
        state = "outdated"
    elif not Path(record["node"]).is_file():
        state = "node-missing"
    elif not _intact(folder, record["digest"], None if thorough else record["fingerprint"]):
        state = "changed"
    elif record["digest"] not in approvals.approved(_APPROVAL):
        state = "not-approved"
    return Runtime(entry, state, record["digest"], folder, Path(record["node"]))


def _intact(folder: Path, digest: str, fingerprint: str | None) -> bool:
    files = (folder / "node_modules").resolve()
    return (fingerprint is not None and tree_fingerprint(files) == fingerprint) or tree_digest(files) == digest


def install_runtime(entry: Entry) -> Runtime:
    """Installs the pinned version unless it is there, intact. No package's install script runs."""
    package = _package(entry)
    runtimes = home_folder("runtimes")
    with locked(runtimes / f"{entry.name}.lock"):
        if (present := inspect_runtime(entry, thorough=True)).state in ("ready", "not-approved"):
            return present
        node = find_node(package.min_node)
        folder, draft = runtimes / entry.name, runtimes / f"{entry.name}.partial"
        remove_tree(draft)
        try:
            _npm_install(entry.name, package, draft)
            remove_tree(folder)
            draft.rename(folder)
        finally:
            remove_tree(draft)
        files = (folder / "node_modules").resolve()
        record = {"packageVersion": package.version, "node": str(node), "fingerprint": tree_fingerprint(files)}
        write_record(folder / _RECORD, _VERSION, record | {"digest": tree_digest(files)})
    return inspect_runtime(entry)


def approve_runtime(runtime: Runtime) -> Runtime:
    assert runtime.digest is not None
    approvals.approve(_APPROVAL, runtime.digest, runtime.entry.name)
    return inspect_runtime(runtime.entry)


def remove_runtime(entry: Entry) -> None:
    """Deletes its files and withdraws its approvals."""
    _package(entry)
    runtimes = home_folder("runtimes")
    with locked(runtimes / f"{entry.name}.lock"):
        for digest, approval in approvals.approved(_APPROVAL).items():
            if approval["subject"] == entry.name:
                approvals.revoke(_APPROVAL, digest)
        remove_tree(runtimes / entry.name)


def find_node(minimum: int) -> Path:
    """The real executable behind `node`, so that a version manager's shim cannot choose another one later."""
    advice = f"Install Node.js {minimum} or later, with npm, and put it first on PATH."
    if not shutil.which("node") or not shutil.which("npm"):
        raise RefusedError("node-missing", "Node.js and npm are not both on PATH.", advice)
    done = subprocess.run(
        ["node", "-p", "process.versions.node + ' ' + process.execPath"], capture_output=True, text=True
    )
    version, _, path = done.stdout.strip().partition(" ")
    major = version.partition(".")[0]
    if not major.isdecimal() or int(major) < minimum:
        raise RefusedError("node-missing", f"The Node.js on PATH is {version or 'broken'}.", advice)
    return Path(path).resolve()


def _package(entry: Entry) -> NodePackage:
    if entry.package is None:
        raise TerretError("builtin-runtime", f"{entry.name} is part of Terret.", "See `terret runtime list`.")
    return entry.package


def _npm_install(name: str, package: NodePackage, folder: Path) -> None:
    folder.mkdir()
    lock = (Path(__file__).with_name("locks") / f"{name}.json").read_text()
    manifest = {"name": name, "private": True, "dependencies": json.loads(lock)["packages"][""]["dependencies"]}
    (folder / "package.json").write_text(json.dumps(manifest))
    (folder / "package-lock.json").write_text(lock)
    done = subprocess.run(
        ["npm", "ci", "--ignore-scripts", "--include=optional", "--no-audit", "--no-fund", "--loglevel=error"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        detail = done.stderr.decode(errors="replace").strip()[:1000]
        raise RefusedError(
            "install-failed",
            f"npm could not install {package.name}:\n{detail}",
            "Check the network and npm's registry.",
        )
