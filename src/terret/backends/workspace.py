"""A run's workspace: what is kept to rebuild it, and the copies that are made from that."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.backends.dependencies import Dependency, find_dependencies
from terret.backends.history import give_history, save_history
from terret.backends.listing import list_repository
from terret.backends.sandbox import Backend, Mount
from terret.backends.snapshot import PLAIN_GIT, Snapshot, join_paths, restore_snapshot, take_snapshot
from terret.base.errors import RunError
from terret.base.files import crosses_link
from terret.base.git import Repository, git
from terret.base.records import read_record, write_record

_RECORD = "workspace.json"
_VERSION = 1


@dataclass(frozen=True)
class Workspace:
    store: Path
    """The folder that holds the snapshot and the saved history."""
    root: Path
    """The repository's own path, at which a copy appears."""
    folder: Path
    """The working folder, relative to the root."""
    snapshot: Snapshot
    dependencies: tuple[Dependency, ...]
    empty_folders: tuple[str, ...]

    def object_mounts(self) -> list[Mount]:
        """The repository's objects. One kept elsewhere keeps its path, by which the others may refer to it."""
        return [
            Mount(folder, Path(f"/terret/objects/{number}") if folder.is_relative_to(self.root) else folder)
            for number, folder in enumerate(self.snapshot.borrowed)
        ]

    def save(self) -> None:
        record = {
            "root": str(self.root),
            "folder": str(self.folder),
            "tree": self.snapshot.tree,
            "borrowed": [str(folder) for folder in self.snapshot.borrowed],
            "times": self.snapshot.times,
            "dependencies": {dependency.path: dependency.kind for dependency in self.dependencies},
            "emptyFolders": self.empty_folders,
        }
        write_record(self.store / _RECORD, _VERSION, record)


@dataclass(frozen=True)
class Copy:
    """One copy of a workspace's files, with the private data that the capture of its patch needs."""

    place: Path

    @property
    def files(self) -> Path:
        return self.place / "files"

    @property
    def git_dir(self) -> Path:
        return self.place / "git"

    @property
    def held(self) -> Path:
        """Files that were taken out for the run, and go back in before the patch is taken."""
        return self.place / "held"


def load_workspace(store: Path) -> Workspace | None:
    if not (record := read_record(store / _RECORD, _VERSION)):
        return None
    return Workspace(
        store,
        Path(record["root"]),
        Path(record["folder"]),
        Snapshot(record["tree"], store / "objects", tuple(map(Path, record["borrowed"])), record["times"]),
        tuple(Dependency(path, kind) for path, kind in record["dependencies"].items()),
        tuple(record["emptyFolders"]),
    )


def create_workspace(repository: Repository, folder: Path, store: Path, copy: Copy) -> Workspace:
    """Copies the repository as it is now, uncommitted and untracked files included, and takes its snapshot."""
    listing = list_repository(repository)
    _refuse_ignored_folder(repository.root, folder, listing.files)
    dependencies = find_dependencies(repository.root, listing, folder)
    if left_out := tuple(f"{dependency.path}/" for dependency in dependencies):
        listing.files = [path for path in listing.files if not path.startswith(left_out)]
    store.mkdir(parents=True)
    copy.files.mkdir(parents=True)
    object_format = save_history(repository, store / "history")
    _copy_files(repository.root, listing.files, copy.files)
    snapshot = take_snapshot(copy.files, listing, object_format, store / "objects", copy.git_dir)
    workspace = Workspace(store, repository.root, folder, snapshot, tuple(dependencies), tuple(listing.submodules))
    workspace.save()
    return workspace


def restore_copy(workspace: Workspace, copy: Copy, patch: Path | None) -> None:
    """Makes a fresh copy from the snapshot and a patch."""
    copy.files.mkdir(parents=True)
    restore_snapshot(workspace.snapshot, copy.files, copy.git_dir, patch)


def furnish(workspace: Workspace, copy: Copy, backend: Backend, ignored: Sequence[str]) -> None:
    """Adds what is no part of the snapshot: `.git`, and folders that hold no file. `ignored` are mount points."""
    object_folders = [backend.seen(mount) for mount in workspace.object_mounts()]
    give_history(workspace.store / "history", copy.files, object_folders, ignored)
    for folder in (*workspace.empty_folders, str(workspace.folder)):
        if not crosses_link(copy.files, folder) and not (copy.files / folder).exists():
            (copy.files / folder).mkdir(parents=True)


def hold_back(copy: Copy, paths: Sequence[str]) -> None:
    """Takes files out of a furnished copy. Neither its `git status` nor the patch shows them as deleted."""
    for path in paths:
        (copy.held / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(copy.files / path, copy.held / path)
    if paths:
        pathspecs = (f":(literal){path}" for path in paths)
        tracked = git(copy.files, "ls-files", "-z", "--", *pathspecs, env=PLAIN_GIT)
        git(copy.files, "update-index", "--skip-worktree", "-z", "--stdin", stdin=tracked, env=PLAIN_GIT, check=False)


def _refuse_ignored_folder(root: Path, folder: Path, files: Sequence[str]) -> None:
    if folder == Path() or any(path.startswith(f"{folder}/") for path in files):
        return
    if git(root, "check-ignore", "--", f"./{folder}/", check=False):
        message = f"git ignores {folder}, so the agent would find it empty and its work there would be lost."
        raise RunError("startup", message, "Run `git init` in that folder, or start from another one.")


def _copy_files(root: Path, files: Sequence[str], target: Path) -> None:
    """A pipe between two `tar` processes is twice as fast as copying from Python, and keeps modification times."""
    if not files:
        return
    names = target.with_name("names")
    names.write_bytes(join_paths([f"./{path}" for path in files]))
    pack = ["tar", "-c", "-b", "128", "-f", "-", "-C", str(root), "--no-recursion", "--null", "-T", str(names)]
    unpack = ["tar", "-x", "-b", "128", "-B", "-f", "-", "-C", str(target), "--no-same-owner"]
    env = {"PATH": os.environ.get("PATH", os.defpath), "COPYFILE_DISABLE": "1"}
    with open(target.with_name("errors"), "w+b") as errors:
        with subprocess.Popen(pack, stdout=subprocess.PIPE, stderr=errors, env=env) as packer:
            unpacked = subprocess.run(unpack, stdin=packer.stdout, stderr=errors, env=env)
        # Exit code 1 is a file that changed while it was read. The snapshot is taken of the copy, so that is harmless.
        if unpacked.returncode or packer.returncode not in (0, 1):
            errors.seek(0)
            detail = errors.read(600).decode(errors="replace").strip()
            raise RunError(
                "startup",
                f"The repository could not be copied: {detail}",
                "Fix or ignore that file, or free some disk.",
            )
