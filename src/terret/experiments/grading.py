"""What a grader is given and what it returns. All that it runs, runs in a fresh sandbox with no way out."""

import contextlib
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Protocol

from terret.backends.bubblewrap import Bubblewrap
from terret.backends.dependencies import Dependency
from terret.backends.sandbox_settings import SandboxSettings
from terret.backends.snapshot import make_raw_git_dir
from terret.backends.surroundings import Surroundings, mount_points
from terret.backends.workspace import Copy, Workspace, create_workspace, furnish, restore_copy
from terret.base.errors import RunError, TerretError
from terret.base.files import crosses_link, remove_tree
from terret.base.git import find_repository, git
from terret.base.terminal import strip_escapes
from terret.base.text import read_text
from terret.experiments.files import Files, lay_over, write_repository
from terret.runs.receipt import Receipt
from terret.runs.watch import POLL_SECONDS

_KEPT_BYTES = 64 * 1024
_MAX_OUTPUT_BYTES = 256 * 1024 * 1024


class GraderError(Exception):
    """The grader could not judge. That says nothing of the agent."""


class Stopped(Exception):
    """The trial was cut short from outside, and so has no result."""


@dataclass(frozen=True)
class Check:
    id: str
    passed: bool
    weight: float
    detail: str = ""


@dataclass(frozen=True)
class Grade:
    score: float
    checks: tuple[Check, ...] = ()


class GradedTask(Protocol):
    """What grading needs of a `Task`."""

    @property
    def id(self) -> str: ...
    @property
    def root(self) -> Path: ...
    @property
    def dependencies(self) -> tuple[Dependency, ...]: ...
    @property
    def solution(self) -> str | None: ...
    @property
    def expected_files(self) -> tuple[str, ...]: ...
    def files(self) -> Files: ...


class Grader(Protocol):
    def grade(self, submission: "Submission") -> Grade:
        """Raises GraderError."""

    def identity(self) -> object:
        """JSON that changes whenever the grading could."""


@dataclass(frozen=True)
class Ran:
    code: int | None
    """None if it was stopped for its time, memory or output."""
    stdout: str
    stderr: str

    @property
    def summary(self) -> str:
        ending = "It ran out of time, memory or room." if self.code is None else f"Exit code {self.code}."
        tails = ("\n".join(text.rstrip().splitlines()[-20:])[-1500:] for text in (self.stdout, self.stderr))
        return "\n".join(filter(None, [ending, *tails]))


@dataclass(frozen=True)
class Bench:
    surroundings: Surroundings
    cancel: threading.Event

    @property
    def files(self) -> Path:
        return self.surroundings.copy.files

    def read_only(self) -> "Bench":
        return replace(self, surroundings=replace(self.surroundings, read_only=True))

    def read(self, path: str) -> str | None:
        """None unless it is a text file that no link leads to."""
        with contextlib.suppress(TerretError):
            return None if crosses_link(self.files, path) else read_text(self.files / path)
        return None

    def run(self, command: str, timeout: float) -> Ran:
        place = self.surroundings.copy.place
        remove_tree(place / "launch")
        launch = self.surroundings.launch(["/bin/sh", "-c", command], {})
        deadline, code = time.monotonic() + timeout, None
        with tempfile.TemporaryFile(dir=place) as stdout, tempfile.TemporaryFile(dir=place) as stderr:
            process = self.surroundings.backend.start(launch, (subprocess.DEVNULL, stdout, stderr))
            try:
                while code is None and time.monotonic() < deadline and not process.overrun():
                    if self.cancel.is_set():
                        raise Stopped
                    if sum(os.fstat(file.fileno()).st_size for file in (stdout, stderr)) > _MAX_OUTPUT_BYTES:
                        break
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        code = process.popen.wait(POLL_SECONDS)
            finally:
                process.kill()
            return Ran(code, _end_of(stdout), _end_of(stderr))


@dataclass(frozen=True, kw_only=True)
class Submission:
    task: GradedTask
    workspace: Workspace
    settings: SandboxSettings
    scratch: Path
    cancel: threading.Event
    patch: Path | None = None
    receipt: Receipt | None = None
    """None if no agent ran."""

    @property
    def result(self) -> str:
        return self.receipt["result"] if self.receipt else ""

    @property
    def changed_files(self) -> list[str]:
        return self.receipt["changedFiles"] if self.receipt else []

    def scope(self, weight: float) -> Check:
        expected = self.task.expected_files
        strays = [
            path for path in self.changed_files if not any(path == p or fnmatchcase(path, p) for p in expected or ["*"])
        ]
        return Check("scope", not strays, weight, f"Not expected to change: {', '.join(strays[:20])}" if strays else "")

    @contextlib.contextmanager
    def bench(self, hidden: Files | None = None, protected: Sequence[str] = ()) -> Iterator[Bench]:
        """A fresh copy with the patch, less its changes to `protected`, and with `hidden` laid over it."""
        workspace, copy = self.workspace, Copy(self.scratch / os.urandom(4).hex())
        try:
            restore_copy(workspace, copy, None)
            if self.patch and self.patch.stat().st_size:
                env = make_raw_git_dir(copy.git_dir)
                undone = (f"--exclude={pattern}" for pattern in protected)
                git(copy.files, "apply", "--whitespace=nowarn", *undone, str(self.patch), env=env)
            lay_over(copy.files, hidden or {})
            backend = Bubblewrap()
            furnish(workspace, copy, backend, mount_points(workspace, self.settings))
            yield Bench(Surroundings(workspace, copy, backend, self.settings), self.cancel)
        finally:
            remove_tree(copy.place)

    def instead(self, files: Files) -> "Submission":
        """The same task, with these files in place of the agent's work."""
        workspace = workspace_of(self.task, files, self.scratch / os.urandom(4).hex())
        return replace(self, workspace=workspace, patch=None, receipt=None)


def require_sandbox() -> None:
    """For trials that run elsewhere, and would otherwise be paid for before it shows that none can be graded."""
    try:
        Bubblewrap()
    except RunError as error:
        message = f"Trials are graded on this machine. {error.message}"
        raise TerretError(error.code, message, "`terret doctor` says how to mend that.") from None


def workspace_of(task: GradedTask, files: Files, folder: Path) -> Workspace:
    write_repository(folder / "repository", files)
    repository = find_repository(folder / "repository")
    workspace = create_workspace(repository, Path(), folder / "workspace", Copy(folder / "copy"))
    return replace(workspace, root=task.root, dependencies=task.dependencies)


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES))
    return strip_escapes(file.read().decode(errors="replace"))
