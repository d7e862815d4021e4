"""Reading skills from git objects. Nothing is checked out, so no hook, filter or submodule runs."""

import os
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from terret.base.errors import RefusedError, TerretError
from terret.base.git import GitError, git, split_paths
from terret.skills.folder import MAX_SKILL_BYTES, MAX_SKILL_ENTRIES, SkillFolder, read_skill_folder
from terret.skills.lock_format import INNER_PATH

_MAX_SOURCE_ENTRIES = 200_000
_FOLDERS_PER_CALL = 200
_READING = {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
}
_FETCHING = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_HTTP_LOW_SPEED_LIMIT": "100",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
}
_LINK, _SUBMODULE, _FOLDER, _EXECUTABLE = "120000", "160000", "040000", "100755"


def fetch_commit(location: str, revision: str, into: Path) -> str:
    """Fetches `revision`, or the default branch, into the empty folder `into`, and returns the commit."""
    git(into, "init", "--quiet", "--bare", "--template=")
    fetch = ("--git-dir=.", "-c", "core.hooksPath=/dev/null", "fetch", "--quiet", "--no-recurse-submodules")
    try:
        git(into, *fetch, "--no-tags", "--no-auto-gc", "--depth=1", "--", location, revision or "HEAD", env=_FETCHING)
        return _commit(into, "FETCH_HEAD")
    except GitError as error:
        detail = error.detail.partition("\n")[0].removeprefix("fatal: ")
    # Some servers give out only whole branches, and none takes a shortened commit.
    if revision and set(revision) <= set("0123456789abcdef"):
        git(into, *fetch, "--tags", "--", location, "+refs/heads/*:refs/heads/*", env=_FETCHING, check=False)
        if commit := _commit(into, revision):
            return commit
    next = "Check the address, the revision and your access to it."
    raise RefusedError("fetch-failed", f"{location} cannot be fetched: {detail}", next)


def head_commit(folder: Path) -> str:
    """The commit that is checked out around `folder`, or nothing."""
    return _read(folder, "rev-parse", "--quiet", "--verify", "HEAD^{commit}", check=False).decode().strip()


def _commit(bare: Path, revision: str) -> str:
    words = ("--git-dir=.", "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
    return _read(bare, *words, check=False).decode().strip()


def _read(folder: Path, *words: str, stdin: bytes = b"", check: bool = True) -> bytes:
    return git(folder, *words, stdin=stdin, env=_READING, check=check)


@dataclass(frozen=True)
class _Entry:
    path: str
    mode: str
    object: str
    size: int


@dataclass(frozen=True)
class GitTree:
    """What lies under `top` in a commit. Paths start at `repository`, which may be a folder of a work tree."""

    repository: Path
    commit: str
    top: str
    scratch: Path
    bare: bool = True

    @property
    def paths(self) -> list[str]:
        return [entry.path for entry in self._entries]

    def author(self) -> str:
        headers = self._git("cat-file", "commit", self.commit).decode(errors="replace").split("\n")
        return next((line[7:].partition(" <")[0] for line in headers if line.startswith("author ")), "")

    def read_skill(self, path: str, label: str) -> SkillFolder:
        """The skill in the folder `path`, under the same rules as a folder on disk. Errors call it `label`."""
        prefix = f"{path}/" if path else ""
        entries = [replace(e, path=e.path.removeprefix(prefix)) for e in self._entries if e.path.startswith(prefix)]
        _check(entries, label)
        blobs = self._git("cat-file", "--batch", stdin="".join(f"{entry.object}\n" for entry in entries).encode())
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            try:
                _unpack(entries, blobs, Path(folder))
                return replace(read_skill_folder(Path(folder)), path=None)
            except (FileExistsError, NotADirectoryError, ValueError):
                raise _refuse(label, "has names that clash, or a link that is no path") from None
            except TerretError as error:
                raise TerretError(error.code, error.message.replace(folder, label), error.next) from None

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        return _read(self.repository, *(["--git-dir=."] if self.bare else []), *words, stdin=stdin)

    @cached_property
    def _entries(self) -> list[_Entry]:
        # A few objects that refer to each other can stand for billions of files, so this counts as it descends.
        entries, waiting, count = [], [f"{self.top or '.'}/"], 0
        while waiting:
            folders, waiting = waiting[:_FOLDERS_PER_CALL], waiting[_FOLDERS_PER_CALL:]
            lines = split_paths(self._git("ls-tree", "-l", "-z", self.commit, "--", *folders))
            if (count := count + len(lines)) > _MAX_SOURCE_ENTRIES:
                problem = f"{self.top or 'The source'} holds more than {_MAX_SOURCE_ENTRIES:,} files and folders."
                raise TerretError("bad-source", problem, "Name the skill's folder after a `#`.")
            for line in lines:
                about, _, path = line.partition("\t")
                mode, _, name, size = about.split()
                if mode == _FOLDER and INNER_PATH.fullmatch(path):
                    waiting.append(f"{path}/")
                else:
                    entries.append(_Entry(path, mode, name, int(size) if size.isdigit() else 0))
        return entries


def _check(entries: list[_Entry], label: str) -> None:
    if len(entries) > MAX_SKILL_ENTRIES or sum(entry.size for entry in entries) > MAX_SKILL_BYTES:
        raise _refuse(label, f"holds more than {MAX_SKILL_ENTRIES:,} files or {MAX_SKILL_BYTES:,} bytes")
    for entry in entries:
        if not INNER_PATH.fullmatch(entry.path):
            raise _refuse(label, f"holds the name {entry.path!a}, which is no plain path")
        if entry.mode == _SUBMODULE:
            raise _refuse(label, f"holds the submodule {entry.path}, which Terret does not fetch")


def _unpack(entries: list[_Entry], blobs: bytes, folder: Path) -> None:
    # All folders are made first and each name only once, so nothing can be written through a link.
    for entry in entries:
        (folder / entry.path).parent.mkdir(parents=True, exist_ok=True)
    end = -1
    for entry in entries:
        start = blobs.index(b"\n", end + 1) + 1
        end = start + entry.size
        if entry.mode == _LINK:
            os.symlink(blobs[start:end], folder / entry.path)
            continue
        with open(folder / entry.path, "xb") as file:
            file.write(blobs[start:end])
            os.fchmod(file.fileno(), 0o755 if entry.mode == _EXECUTABLE else 0o644)


def _refuse(label: str, problem: str) -> TerretError:
    return TerretError("bad-skill", f"{label} {problem}.", "Copy the skill's own files to a folder, and add that.")
