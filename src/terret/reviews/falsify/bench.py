"""Running a test command on any version of the files, each time on a fresh copy in a fresh sandbox."""

import contextlib
import fcntl
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.backends.local import local_backend
from terret.backends.sandbox import Backend, Process
from terret.backends.sandbox_settings import SandboxSettings, sandbox_settings
from terret.backends.snapshot import restore_snapshot
from terret.backends.surroundings import Surroundings, mount_points
from terret.backends.workspace import Copy, Workspace, create_workspace, furnish
from terret.base.errors import RunError
from terret.base.files import remove_tree
from terret.base.git import find_repository
from terret.base.locations import home_folder, terret_home
from terret.base.locks import locked
from terret.base.settings import load_settings
from terret.reviews.falsify.bytecode import lend_bytecode
from terret.reviews.falsify.logs import read_log
from terret.reviews.falsify.outcomes import Result, merged
from terret.reviews.falsify.recorder import Recorder
from terret.reviews.falsify.trees import Trees

DEFAULT_TIMEOUT_SECONDS = 1800
_POLL_SECONDS = 0.02
_MAX_LOG_BYTES = 1 << 30


@dataclass(frozen=True)
class Execution:
    exit_code: int | None
    """None if the command was stopped."""
    stopped: str | None
    """Why: it ran out of time, or passed a limit."""
    duration_ms: int
    results: list[Result]
    """Empty if the runner gives none for single tests."""
    load_error: str | None
    """The first line of the log that tells of a failed import or build."""
    tail: str


@dataclass(frozen=True)
class Bench:
    workspace: Workspace
    trees: Trees
    backend: Backend
    settings: SandboxSettings
    scratch: Path
    timeout: float
    cancel: threading.Event

    def run(self, tree: str, command: Sequence[str]) -> Execution:
        """Several threads may call this at once. Raises RunError once `cancel` is set."""
        copy = Copy(Path(tempfile.mkdtemp(dir=self.scratch)))
        try:
            self._fill(copy, tree)
            surroundings = Surroundings(self.workspace, copy, self.backend, self.settings)
            if surroundings.root == self.workspace.root:  # bytecode holds the path of its source
                lend_bytecode(self.workspace.root, copy.files)
            return self._execute(surroundings, command)
        finally:
            remove_tree(copy.place)

    def _fill(self, copy: Copy, tree: str) -> None:
        if tree == self.trees.start:
            with contextlib.suppress(FileNotFoundError):  # The copy that the snapshot was taken of serves once.
                Copy(self.scratch / "first").files.rename(copy.files)
        if not copy.files.exists():
            copy.files.mkdir()
            restore_snapshot(self.trees.snapshot(tree), copy.files, copy.git_dir, None)
        furnish(self.workspace, copy, self.backend, mount_points(self.workspace, self.settings))

    def _execute(self, surroundings: Surroundings, command: Sequence[str]) -> Execution:
        with (
            open(surroundings.copy.place / "log", "a+b") as log,
            contextlib.closing(Recorder(surroundings)) as recorder,
        ):
            process = self.backend.start(recorder.launch(command), (subprocess.DEVNULL, log, log))
            started, stopped = time.monotonic(), None
            try:
                while process.popen.poll() is None and not (stopped := self._overrun(process, started, log.fileno())):
                    if self.cancel.is_set():
                        raise RunError("timeout", "The check was cancelled.", "Start it again.")
                    recorder.listen(_POLL_SECONDS)
            finally:
                process.kill()
            duration_ms = round((time.monotonic() - started) * 1000)
            log.seek(0)
            said = read_log(log)
            results = merged([*recorder.results(), *said.results])
        code = None if stopped else process.popen.returncode
        return Execution(code, stopped, duration_ms, results, said.load_error, said.tail)

    def _overrun(self, process: Process, started: float, log: int) -> str | None:
        if time.monotonic() - started > self.timeout:
            return f"did not finish within {self.timeout:g} seconds"
        if os.fstat(log).st_size > _MAX_LOG_BYTES:
            return "printed more than 1 GiB"
        return f"used more than {limit}" if (limit := process.overrun()) else None


@contextlib.contextmanager
def open_bench(
    folder: Path,
    *,
    sandboxed: bool = True,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    cancel: threading.Event | None = None,
    workspace: Workspace | None = None,
) -> Iterator[Bench]:
    """Commands will run in `folder`. Without a run's `workspace`, the files start as the working tree is now."""
    repository = find_repository(folder)
    backend = local_backend(sandboxed)
    settings = sandbox_settings(load_settings(repository.main_root), repository.root)
    with _scratch() as scratch:
        if workspace is None:
            inside = folder.resolve().relative_to(repository.root)
            workspace = create_workspace(repository, inside, scratch / "workspace", Copy(scratch / "first"))
        trees = Trees(workspace, scratch / "trees")
        yield Bench(workspace, trees, backend, settings, scratch, timeout, cancel or threading.Event())


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """A folder that its owner holds a lock on. One that a killed owner left is removed by the next."""
    parent = home_folder("falsify")
    with locked(parent / "lock"):
        _remove_unheld(parent)
        folder, hold = Path(tempfile.mkdtemp(dir=parent)), contextlib.ExitStack()
        hold.enter_context(_held(folder))
    with hold:
        try:
            yield folder
        finally:
            remove_tree(folder)


def remove_abandoned_benches() -> None:
    if (parent := terret_home() / "falsify").is_dir():
        with locked(parent / "lock"):
            _remove_unheld(parent)


def _remove_unheld(parent: Path) -> None:
    for folder in filter(Path.is_dir, parent.iterdir()):
        with contextlib.suppress(OSError), _held(folder):
            remove_tree(folder)


@contextlib.contextmanager
def _held(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
