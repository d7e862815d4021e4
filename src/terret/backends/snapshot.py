"""The state of the files that a run started from, as a git tree that the agent can neither see nor change.

It records raw bytes: no line-ending conversion and no filter runs, so a patch against it fits the user's files.
Blobs that the repository has already are borrowed from it, and the repository is never written.
"""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.backends.listing import Listing
from terret.base.git import git, git_line, split_paths

PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_RAW_BYTES = "* -text -filter -ident !eol !working-tree-encoding !diff\n"


@dataclass(frozen=True)
class Snapshot:
    tree: str
    objects: Path
    """Holds the trees, and the blobs that are not borrowed."""
    borrowed: tuple[Path, ...]
    times: Mapping[str, int]
    """When the tracked files that differ from their blobs were modified. A copy has no filters, such as that of
    LFS, so only this time tells its git that they are unchanged."""

    @property
    def object_format(self) -> str:
        return "sha256" if len(self.tree) == 64 else "sha1"


def make_git_dir(folder: Path, object_format: str, alternates: Iterable[Path] = (), config: str = "") -> None:
    """Writes an empty git folder, with no hooks and no remotes."""
    for name in ("objects/info", "refs", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    extension = "" if object_format == "sha1" else f"[extensions]\nobjectformat = {object_format}\n"
    (folder / "config").write_text(f"[core]\nrepositoryformatversion = {int(bool(extension))}\n{config}{extension}")
    (folder / "objects/info/alternates").write_bytes(b"".join(os.fsencode(path) + b"\n" for path in alternates))


def make_raw_git_dir(folder: Path, object_format: str = "sha1", alternates: Iterable[Path] = ()) -> dict[str, str]:
    """Writes a git folder that treats all files as raw bytes, and returns the environment that selects it."""
    make_git_dir(folder, object_format, alternates, "compression = 1\nexcludesFile = /dev/null\n")
    (folder / "info/attributes").write_text(_RAW_BYTES)
    return PLAIN_GIT | {"GIT_DIR": str(folder), "GIT_WORK_TREE": "."}


def take_snapshot(copy: Path, listing: Listing, object_format: str, objects: Path, git_dir: Path) -> Snapshot:
    """Leaves an index in `git_dir`, which spares the patch's capture from reading unchanged files again."""
    env = make_raw_git_dir(git_dir, object_format)
    git(copy, "update-index", "--add", "--info-only", "-z", "--stdin", stdin=join_paths(listing.files), env=env)
    unknown = []
    for entry in split_paths(git(copy, "ls-files", "-z", "--stage", env=env)):
        description, _, path = entry.partition("\t")
        if description.split(" ")[1] not in listing.known_objects:
            unknown.append(path)
    if unknown:
        only_these = env | {"GIT_INDEX_FILE": str(git_dir / "unknown")}
        git(copy, "update-index", "--add", "-z", "--stdin", stdin=join_paths(unknown), env=only_these)
    tree = git_line(copy, "write-tree", "--missing-ok", env=env)
    shutil.move(git_dir / "objects", objects)
    times = {path: int((copy / path).lstat().st_mtime) for path in unknown if path in listing.tracked}
    return Snapshot(tree, objects, tuple(listing.object_folders), times)


def restore_snapshot(snapshot: Snapshot, copy: Path, git_dir: Path, patch: Path | None) -> None:
    """Writes the snapshot's files, with `patch` applied, into the empty folder `copy`."""
    env = make_raw_git_dir(git_dir, snapshot.object_format, [snapshot.objects, *snapshot.borrowed])
    git(copy, "read-tree", "--reset", "-u", snapshot.tree, env=env)
    for path, time in snapshot.times.items():
        os.utime(copy / path, (time, time), follow_symlinks=False)
    if patch is not None and patch.stat().st_size:
        git(copy, "apply", "--whitespace=nowarn", str(patch), env=env)
    shutil.rmtree(git_dir / "objects")


def join_paths(paths: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
