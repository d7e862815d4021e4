"""Installing a vendor's agent under the Terret home, and telling whether a runtime is ready."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from terret.backends.kubernetes.settings import IMAGE_RUNTIMES, in_cluster
from terret.base import approvals
from terret.base.digests import digest_file
from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.base.locks import locked
from terret.base.records import read_record, write_record
from terret.runtimes.entry import Entry, NodePackage, Package
from terret.runtimes.kept import APPROVAL, forget_runtime, runtime_folder
from terret.runtimes.packages import files_folder, install_package, lock_file
from terret.runtimes.tree_digest import tree_digest, tree_fingerprint

RECORD = "installation.json"
_VERSION = 1

State = Literal[
    "ready", "not-installed", "not-approved", "outdated", "changed", "node-missing", "python-missing", "no-cluster"
]
_PROBLEMS: dict[State, str] = {
    "not-installed": "is not installed",
    "not-approved": "is installed but not approved",
    "outdated": "is not the version that this Terret pins",
    "changed": "has files that changed after it was installed",
    "node-missing": "was installed with a Node.js that is gone",
    "python-missing": "was installed with a Python that is gone",
}


@dataclass(frozen=True)
class Runtime:
    entry: Entry
    state: State
    digest: str | None = None
    folder: Path | None = None
    node: Path | None = None
    python: Path | None = None

    @property
    def problem(self) -> str | None:
        return _PROBLEMS.get(self.state)


def inspect_runtime(entry: Entry, thorough: bool = False) -> Runtime:
    """`thorough` reads every installed file, even if none seems to have been touched."""
    if entry.package is None:
        folder = Path(__file__).with_name("builtin")
        return Runtime(entry, "ready", tree_digest(folder, bytecode=False), folder)
    in_image = in_cluster()  # to choose the image was to approve it, and its files cannot change
    folder = IMAGE_RUNTIMES / entry.name if in_image else runtime_folder(entry.name)
    record = read_record(folder / RECORD, _VERSION)
    files = files_folder(entry.package, folder)
    if not record or not files.is_dir():
        return Runtime(entry, "not-installed")
    state: State = "ready"
    node, python = (Path(record[key]) if key in record else None for key in ("node", "python"))
    if record.get("lock") != digest_file(lock_file(entry.name, entry.package)):
        state = "outdated"
    elif node and not node.is_file():
        state = "node-missing"
    elif python and not python.is_file():
        state = "python-missing"
    elif not in_image and not _intact(files.resolve(), folder / RECORD, record, thorough):
        state = "changed"
    elif not in_image and record["digest"] not in approvals.approved(APPROVAL):
        state = "not-approved"
    return Runtime(entry, state, record["digest"], folder, node, python)


def _intact(files: Path, path: Path, record: dict[str, Any], thorough: bool) -> bool:
    """Files that were only touched, as by a restored backup, are read once and not by every later run.

    So are files that were changed.
    """
    fingerprint = tree_fingerprint(files)
    if fingerprint == record.get("changedFingerprint") and not thorough:
        return False
    touched = fingerprint != record["fingerprint"]
    intact = not (touched or thorough) or tree_digest(files) == record["digest"]
    if touched:
        with suppress(OSError):
            write_record(path, _VERSION, record | {"fingerprint" if intact else "changedFingerprint": fingerprint})
    return intact


def install_runtime(entry: Entry) -> Runtime:
    """Installs the pinned version unless it is there, intact. No package's install script runs."""
    package = _package(entry)
    runtimes = home_folder("runtimes")
    with locked(runtimes / f"{entry.name}+lock"):
        if (present := inspect_runtime(entry, thorough=True)).state in ("ready", "not-approved"):
            return present
        folder, draft = runtimes / entry.name, runtimes / f"{entry.name}+partial"
        remove_tree(draft)
        try:
            draft.mkdir()
            interpreter = install_package(entry.name, package, draft)
            remove_tree(folder)
            draft.rename(folder)
        finally:
            remove_tree(draft)
        files = files_folder(package, folder).resolve()
        record = {
            "lock": digest_file(lock_file(entry.name, package)),
            "node" if isinstance(package, NodePackage) else "python": str(interpreter),
            "fingerprint": tree_fingerprint(files),
            "digest": tree_digest(files),
        }
        write_record(folder / RECORD, _VERSION, record)
    return inspect_runtime(entry)


def approve_runtime(runtime: Runtime) -> Runtime:
    assert runtime.digest is not None
    approvals.approve(APPROVAL, runtime.digest, runtime.entry.name)
    return inspect_runtime(runtime.entry)


def remove_runtime(entry: Entry) -> None:
    """Deletes its files and withdraws its approvals."""
    _package(entry)
    with locked(home_folder("runtimes") / f"{entry.name}+lock"):
        forget_runtime(entry.name)


def _package(entry: Entry) -> Package:
    if entry.package is None:
        raise TerretError("builtin-runtime", f"{entry.name} is part of Terret.", "See `terret runtime list`.")
    return entry.package
