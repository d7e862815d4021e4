"""Which paths a repository has, with those that a checkout may lack: ignored, sparse, or in a submodule."""

import contextlib
import os
import posixpath
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git, split_paths
from terret.base.text import read_bytes
from terret.hub.layout import folders_down_to
from terret.hub.tree import Tree

_PRIVATE = (".git", ".terret", "..")

_LONGEST_PATH = 4096


class Listing:
    def __init__(self, root: Path) -> None:
        self.tree = Tree(root)
        self._prefix = f"{self.tree.root}/"
        entries = split_paths(git(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"))
        self.paths = [entry[2:] for entry in entries]
        """Tracked and untracked files. One that was just deleted is still here."""
        self._sparse = {entry[2:] for entry in entries if entry[0] == "S"}
        self._found: dict[str, list[str]] = {}
        self._plain = {"": True}

    def exists(self, path: str) -> bool:
        return os.path.exists(self._prefix + path) or path in self._sparse or path in self._sparse_folders

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._prefix + path) or path in self._sparse_folders

    def is_link(self, path: str) -> bool:
        return os.path.islink(self._prefix + path)

    def is_sparse(self, path: str) -> bool:
        return path in self._sparse or path in self._sparse_folders

    def is_private(self, path: str) -> bool:
        """Whether git ignores this file and does not track it."""
        return path not in self._files and bool(self.ignored([path]))

    def is_opaque(self, path: str) -> bool:
        """Whether `path` is in git's state, in a submodule or behind a link, so that its absence says nothing."""
        return path.split("/")[0] in _PRIVATE or any(
            self.is_link(folder) or (folder in self._files and self.is_folder(folder))
            for folder in folders_down_to(path[:_LONGEST_PATH])[1:-1]
        )

    def named(self, name: str) -> list[str]:
        """The files and folders with this last part."""
        return self._by_name.get(name, [])

    def files_named(self, name: str) -> list[str]:
        """Outermost first. For a few names, this is cheaper than the index that `named` builds."""
        if name not in self._found:
            ending = f"/{name}"
            paths = {path for path in self.paths if path.endswith(ending) or path == name}
            self._found[name] = sorted(filter(self.exists, paths), key=lambda path: (path.count("/"), path))
        return self._found[name]

    def read_bytes(self, path: str) -> bytes:
        """As the tree does, but it looks for links on the way once a folder."""
        if self._is_plain(path.rpartition("/")[0]) and not self.is_link(path):
            with contextlib.suppress(TerretError):  # the tree words the error
                return read_bytes(Path(self._prefix + path))
        return self.tree.read_bytes(path)

    def _is_plain(self, folder: str) -> bool:
        if folder not in self._plain:
            parent, _, name = folder.rpartition("/")
            self._plain[folder] = name not in _PRIVATE and self._is_plain(parent) and not self.is_link(folder)
        return self._plain[folder]

    def ending_with(self, path: str) -> list[str]:
        found = self.named(posixpath.basename(path))
        return [other for other in found if f"/{other}".endswith(f"/{path}") and self.exists(other)]

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those that git ignores, as files or as folders."""
        paths = [path for path in paths if 0 < len(path) <= _LONGEST_PATH]
        asked = [path for path in paths if not path.startswith(("..", "/")) and not self.is_opaque(path)]
        if not asked:
            return set()
        # With `./`, git reads no name as pathspec magic.
        names = b"".join(os.fsencode(f"./{path}\0./{path}/\0") for path in asked if "\0" not in path)
        output = git(self.tree.root, "check-ignore", "-z", "--no-index", "--stdin", stdin=names, check=False)
        return {path[2:].removesuffix("/") for path in split_paths(output)}

    @cached_property
    def endings(self) -> set[str]:
        """What follows the last dot in the names of its files."""
        return {name.rpartition(".")[2] for name in self._by_name if "." in name[1:]}

    @cached_property
    def _files(self) -> set[str]:
        return set(self.paths)

    @cached_property
    def _sparse_folders(self) -> set[str]:
        return _folders_of(self._sparse)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for path in (*self.paths, *sorted(_folders_of(self.paths))):
            index.setdefault(path.rpartition("/")[2], []).append(path)
        return index


def _folders_of(paths: Collection[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return {folder for parent in parents for folder in folders_down_to(parent) if folder}
