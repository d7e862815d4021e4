"""Versions of a workspace's files, as git trees in a private store. The repository is only read."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from terret.backends.snapshot import Snapshot, make_raw_git_dir
from terret.backends.workspace import Workspace
from terret.base.errors import TerretError
from terret.base.git import git, git_line, split_blobs, split_paths

GITLINK = "160000"
ABSENT = "000000"
_Entry = tuple[str, str]
"""A mode and an object."""


class Trees:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._root, self._snapshot, self._folder = workspace.root, workspace.snapshot, folder
        stores = [self._snapshot.objects, *self._snapshot.borrowed]
        self._env = make_raw_git_dir(folder, self._snapshot.object_format, stores)
        self.start = self._snapshot.tree
        """The workspace's own files, uncommitted and untracked ones included."""

    def at(self, revision: str) -> str:
        """A commit's files. Submodules, and unchanged files that pass through a filter, stay as the user has them."""
        name = f"{revision}^{{tree}}"
        if not (tree := git_line(self._root, "rev-parse", "-q", "--verify", "--end-of-options", name, check=False)):
            raise TerretError("unknown-revision", f"{revision!r} is no commit of this repository.", "Check its name.")
        entries = self._differences(self.start, tree)
        submodules = tuple(f"{path}/" for path, (mode, _) in entries.items() if mode == GITLINK)
        entries = {path: entry for path, entry in entries.items() if not f"{path}/".startswith(submodules)}
        filtered = [p for p in entries if p in self._snapshot.times and os.path.isfile(self._root / p)]
        for start in range(0, len(filtered), 500):
            paths = filtered[start : start + 500]
            for path, blob in zip(paths, git_line(self._root, "hash-object", "--", *paths).split(), strict=True):
                if entries[path][1] == blob:
                    del entries[path]
        return self._edited(self.start, entries)

    def patched(self, tree: str, patch: Path) -> str:
        if not patch.stat().st_size:
            return tree
        return self._through_index(tree, "apply", "--cached", "--whitespace=nowarn", stdin=patch.read_bytes())

    def mixed(self, tree: str, donor: str, paths: Iterable[str]) -> str:
        """`tree`, with these paths as `donor` has them, or lacks them."""
        entries = self._differences(tree, donor)
        return self._edited(tree, {path: entries[path] for path in paths if path in entries})

    def written(self, tree: str, files: Mapping[str, bytes]) -> str:
        blobs = {path: self._git("hash-object", "-w", "--stdin", stdin=content) for path, content in files.items()}
        return self._edited(tree, {path: ("100644", blob.decode().strip()) for path, blob in blobs.items()})

    def changed(self, old: str, new: str) -> list[str]:
        return list(self._differences(old, new))

    def paths(self, tree: str) -> list[str]:
        return split_paths(self._git("ls-tree", "-r", "-z", "--name-only", tree))

    def read(self, tree: str, paths: Iterable[str], *, follow_links: bool = False) -> dict[str, bytes]:
        """The content of those paths that are files of the tree. No link is followed out of it."""
        wanted = [path for path in paths if "\n" not in path]
        if not wanted:
            return {}
        names = os.fsencode("".join(f"{tree}:{path}\n" for path in wanted))
        blobs = split_blobs(self._git("cat-file", "--batch", *["--follow-symlinks"] * follow_links, stdin=names))
        return {path: content for path, content in zip(wanted, blobs, strict=True) if content is not None}

    def snapshot(self, tree: str) -> Snapshot:
        """What a copy is restored from. All its files are new, so no build cache takes one for up to date."""
        borrowed = (self._folder / "objects", *self._snapshot.borrowed)
        return replace(self._snapshot, tree=tree, borrowed=borrowed, times={})

    def _differences(self, old: str, new: str) -> dict[str, _Entry]:
        fields = split_paths(self._git("diff-tree", "-r", "-z", "--no-renames", old, new))
        return {path: (line.split()[1], line.split()[3]) for line, path in zip(fields[::2], fields[1::2], strict=True)}

    def _edited(self, tree: str, entries: Mapping[str, _Entry]) -> str:
        if not entries:
            return tree
        removals_first = sorted(entries.items(), key=lambda item: item[1][0] != ABSENT)
        lines = os.fsencode("".join(f"{mode} {blob}\t{path}\0" for path, (mode, blob) in removals_first))
        return self._through_index(tree, "update-index", "-z", "--index-info", stdin=lines)

    def _through_index(self, tree: str, *edit: str, stdin: bytes) -> str:
        index = self._folder / f"index-{os.urandom(8).hex()}"
        env = self._env | {"GIT_INDEX_FILE": str(index)}
        git(self._folder, "read-tree", tree, env=env)
        git(self._folder, *edit, stdin=stdin, env=env)
        edited = git_line(self._folder, "write-tree", "--missing-ok", env=env)
        index.unlink()
        return edited

    def _git(self, *args: str, stdin: bytes = b"") -> bytes:
        return git(self._folder, *args, stdin=stdin, env=self._env)
