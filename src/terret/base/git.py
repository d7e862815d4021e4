"""Running git, and finding the repository that a folder belongs to."""

import io
import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import DiskFullError, RefusedError, TerretError

# Set by git for its hooks, where they would point every command at the wrong repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")
_NO_ROOM = (": No space left on device", ": Disk quota exceeded", "Out of diskspace")


class GitError(RefusedError):
    def __init__(self, command: str, detail: str) -> None:
        super().__init__("git-failed", f"git {command} failed: {detail}", "Fix what git reports, then try again.")
        self.detail = detail


@dataclass(frozen=True)
class Repository:
    root: Path
    """The top of this worktree."""
    git_dir: Path
    common_dir: Path
    """The git folder that all worktrees of the repository share."""

    @property
    def main_root(self) -> Path:
        """The main worktree, which names the project whichever worktree is in use."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.root


def git(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, check: bool = True
) -> bytes:
    """Runs git in `folder` and returns its output. With `check` off, a failure returns what it printed on stdout."""
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})}
    try:
        done = subprocess.run(
            ["git", "-C", folder, "-c", "core.fsmonitor=false", *args],
            input=stdin,
            capture_output=True,
            env=environment,
        )
    except FileNotFoundError:
        raise TerretError("git-missing", "git is not installed.", "Install git 2.31 or later.") from None
    if check and done.returncode:
        detail = done.stderr.decode(errors="replace").strip()
        command = next((arg for arg in args if not arg.startswith("-") and "=" not in arg), args[0])
        if full := next((line for line in detail.splitlines() if line.endswith(_NO_ROOM)), None):
            raise DiskFullError(f"The disk is full, so git {command} failed: {full}.")
        raise GitError(command, detail)
    return done.stdout


def git_line(folder: Path, *args: str, env: Mapping[str, str] | None = None, check: bool = True) -> str:
    return os.fsdecode(git(folder, *args, env=env, check=check)).removesuffix("\n")


def split_paths(output: bytes) -> list[str]:
    """The entries that a git command printed under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def split_blobs(output: bytes) -> Iterator[bytes | None]:
    """What `git cat-file --batch` printed, for each name in turn. None where it is missing, or no blob."""
    stream = io.BytesIO(output)
    while header := stream.readline().split():
        content = stream.read(int(header[-1]) + 1)[:-1] if header[-1].isdigit() else None
        yield content if header[1] == b"blob" else None


def find_repository(folder: Path) -> Repository:
    try:
        lines = git_line(
            folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"
        )
    except GitError as error:
        if "not a git repository" not in error.detail and "must be run in a work tree" not in error.detail:
            raise
        raise TerretError(
            "not-a-repository",
            f"{folder} is not inside a git repository.",
            "Go to your project's folder, or run `git init` here. No commit is needed.",
        ) from None
    return Repository(*(Path(line).resolve() for line in lines.split("\n")))


def find_project(folder: Path) -> Path | None:
    """The main worktree of the repository around `folder`, if there is one."""
    try:
        return find_repository(folder).main_root
    except TerretError:
        return None
