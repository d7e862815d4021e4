"""What a copy of the repository holds: tracked and untracked files, those of submodules too, and nothing ignored."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from terret.base.git import Repository, find_repository, git, split_paths
from terret.base.locations import terret_home
from terret.base.state import STATE_FOLDER, refuse_foreign_state

_GITLINK = "160000"


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    """Regular files and links that exist, from the root."""
    tracked: set[str] = field(default_factory=set)
    submodules: list[str] = field(default_factory=list)
    known_objects: set[str] = field(default_factory=set)
    """Blobs that `object_folders` hold already."""
    object_folders: list[Path] = field(default_factory=list)


def list_repository(repository: Repository) -> Listing:
    refuse_foreign_state(repository.root)
    listing = Listing()
    _add(listing, repository, "")
    private = tuple(f"{folder}/" for folder in private_folders(repository.root))
    listing.files = sorted(path for path in listing.files if not path.startswith(private))
    return listing


def private_folders(root: Path) -> list[str]:
    """Terret's own folders in a repository. A CI job may well keep the Terret home there."""
    home = terret_home()
    return [STATE_FOLDER, *([str(home.relative_to(root))] if home.is_relative_to(root) else [])]


def _add(listing: Listing, repository: Repository, prefix: str) -> None:
    root = repository.root
    _add_object_folder(listing.object_folders, repository.common_dir / "objects")
    paths: dict[str, None] = {}
    nested = set()
    for entry in split_paths(git(root, "ls-files", "-z", "--stage")):
        description, _, path = entry.partition("\t")
        mode, blob, _ = description.split(" ")
        listing.tracked.add(prefix + path)
        if mode == _GITLINK:
            nested.add(path)
        else:
            paths[path] = None
            listing.known_objects.add(blob)
    listing.submodules += [prefix + path for path in nested]
    for path in split_paths(git(root, "ls-files", "-z", "--others", "--exclude-standard")):
        if path.endswith("/"):
            nested.add(path[:-1])
        else:
            paths[path] = None
    real_folders = _RealFolders(str(root))
    listing.files += [prefix + path for path in paths if real_folders.holds_file(path)]
    for path in sorted(nested):
        if real_folders.has(path) and (root / path / ".git").exists():
            inner = find_repository(root / path)
            # Another worktree of this repository, kept inside it, is not part of the project.
            if inner.root == root / path and inner.common_dir != repository.common_dir:
                _add(listing, inner, f"{prefix}{path}/")


def _add_object_folder(folders: list[Path], folder: Path) -> None:
    if folder in folders or not folder.is_dir():
        return
    folders.append(folder)
    alternates = folder / "info/alternates"
    for line in alternates.read_bytes().splitlines() if alternates.is_file() else []:
        if line and not line.startswith(b"#"):
            _add_object_folder(folders, (folder / os.fsdecode(line)).resolve())


class _RealFolders:
    """The index may still list files under a folder that has since become a link to somewhere else."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._known = {"": True}

    def has(self, folder: str) -> bool:
        if folder not in self._known:
            self._known[folder] = self.has(folder.rpartition("/")[0]) and stat.S_ISDIR(self._mode(folder))
        return self._known[folder]

    def holds_file(self, path: str) -> bool:
        return self.has(path.rpartition("/")[0]) and stat.S_IFMT(self._mode(path)) in (stat.S_IFREG, stat.S_IFLNK)

    def _mode(self, path: str) -> int:
        try:
            return os.lstat(f"{self._root}/{path}").st_mode
        except (FileNotFoundError, NotADirectoryError):
            return 0
