"""A running session in the gateway's pod. Each of its stretches has a pod of its own, on the session's one claim."""

import contextlib
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.capture import capture_patch
from terret.backends.choice import choose_backend
from terret.backends.kubernetes.process import PodProcess
from terret.backends.kubernetes.session import SessionBackend, SessionOwner, clear_away
from terret.backends.workspace import Copy, load_workspace
from terret.base.errors import RunError
from terret.base.files import remove_tree
from terret.runs.cluster.arrival import as_sent
from terret.runs.execution import Execution
from terret.runs.request import RunRequest
from terret.runs.sessions.adapter_launch import session_port
from terret.runs.sessions.cluster_files import SessionFiles, state_folder
from terret.runs.sessions.inbox import Activity
from terret.runs.sessions.session import Session
from terret.runs.store import Run
from terret.runs.supplies.models import with_model

if TYPE_CHECKING:
    from terret.runs.sessions.stretch import Stretch

_PAUSES = (0, 2, 5, 15, 30, 60)
"""Before each further start that follows a fault of the cluster, in seconds."""


class ClusterSession(Session):
    def __init__(
        self,
        files: SessionFiles,
        request: RunRequest,
        idle_seconds: float | None,
        activity: Activity,
        on_change: Callable[[Session], None],
    ) -> None:
        super().__init__(request, idle_seconds, activity, on_change)
        self.owner = SessionOwner(self.name, files.resource.uid)
        self._files = files
        self._pod: PodProcess | None = None
        self._collecting = threading.Lock()
        self._placed = False
        self._faults = 0

    def connected(self, run: Run) -> None:
        self._faults = 0
        super().connected(run)

    def collect(self) -> None:
        """Brings the gateway's copy up to date with the pod's. Raises RunError."""
        with self._collecting:
            if self._pod:
                self._pod.collect()

    def capture_live(self, run: Run, patch: Path) -> bool:
        """False if the pod ended meanwhile, and so may have written to the copy while it was read."""
        copy, duplicate = run.agent_copy, Copy(patch.with_name("copy"))
        remove_tree(duplicate.place)
        with self._collecting:
            if not (pod := self._pod) or pod.popen.poll() is not None:
                return False
            pod.collect()
            for part in (part for part in (copy.files, copy.git_dir, copy.held) if part.exists()):
                shutil.copytree(part, duplicate.place / part.name, symlinks=True)
        if pod.popen.poll() is not None or not (workspace := load_workspace(run.workspace)):
            return False
        capture_patch(workspace, duplicate, choose_backend(True, run.id, 0), run.details["mountPoints"], patch)
        return True

    def _stretch(self) -> bool:
        """A pod that was deleted or evicted is no fault of the runtime's, even if no turn was under way."""
        try:
            return super()._stretch()
        except RunError as error:
            if self._stop.is_set():
                return False
            if error.category != "integration" or self._faults == len(_PAUSES):
                raise
        self._enter("Starting")
        self._faults += 1
        return not self._stop.wait(_PAUSES[self._faults - 1])

    @contextlib.contextmanager
    def _supplied(self, request: RunRequest) -> Iterator[RunRequest]:
        files, model = self._files, request.model
        if files.has_script(model):
            request = replace(with_model(replace(request, model=None)), model=model)
        else:
            request = with_model(request)
        files.provide(self._stop)
        with as_sent(files.sent, request) if files.uploaded else contextlib.nullcontext(request) as supplied:
            yield replace(supplied, sent=None)  # it goes on from its own last stretch

    def _execute(self, execution: Execution, earlier: Run | None) -> None:
        kept = {execution.run.agent_copy.files: self._files.copy_folder(execution)}
        if session_port(execution):
            kept |= [state_folder(execution)]
        backend = SessionBackend(execution.run.id, execution.plan.timeout, self.owner, kept, self._started)
        self._placed = True
        try:
            super()._execute(replace(execution, resolution=replace(execution.resolution, backend=backend)), earlier)
        finally:
            with self._collecting:
                self._pod = None

    def _started(self, pod: PodProcess) -> None:
        self._pod = pod

    def _stretch_type(self) -> "type[Stretch]":
        from terret.runs.sessions.cluster_stretch import PodStretch

        return PodStretch

    def _wind_up(self) -> None:
        if self._placed:
            with contextlib.suppress(RunError):  # the next start, or the next gateway, tries again
                clear_away(self.owner)
