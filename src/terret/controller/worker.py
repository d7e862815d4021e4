"""The process that executes one AgentRun. It stops its run when standard input closes, as at the controller's death."""

import os
import signal
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from terret.base.errors import RunError, TerretError
from terret.control.store import Resource, editing, update_status
from terret.controller.run_status import PREPARING, failed_status, status_of
from terret.runs.events import Event
from terret.runs.pipeline import perform_run
from terret.runs.receipt import timestamp
from terret.runs.request import RunRequest
from terret.runs.store import new_run_id, read_run
from terret.runs.templates import request_for


class Worker:
    def __init__(self) -> None:
        self.stop = threading.Event()

    def work(self, name: str, uid: str) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stop.set())
        threading.Thread(target=self._await_end_of_input, daemon=True).start()
        if not self.stop.wait(0.001) and (resource := self._claim(name, uid)):
            update_status(resource, self.perform(resource))

    def run_id(self, resource: Resource) -> str:
        return new_run_id()

    def request(self, resource: Resource) -> AbstractContextManager[RunRequest]:
        return nullcontext(request_for(resource))

    def failure(self, resource: Resource, error: TerretError) -> RunError:
        """For bad input, which has no receipt. The pipeline's own advice is about flags that an AgentRun lacks."""
        again = "then delete the AgentRun and apply it again."
        if error.code == "no-model":
            advice = f"Give the Agent a `model`, or store one with `terret config set model PROVIDER:NAME`; {again}"
            return RunError("model", error.message, advice)
        if error.code == "not-a-repository" or not (resource.folder and resource.folder.is_dir()):
            message = f"The AgentRun was applied in {resource.folder}, which is not in a git repository."
            return RunError("startup", message, "Delete it, and apply it inside the repository that it should work on.")
        category = error.category if isinstance(error, RunError) else "startup"
        return RunError(category, error.message, f"{error.next.removesuffix('.')}; {again}")

    def perform(self, resource: Resource) -> dict[str, Any]:
        run_id = resource.status["runId"]

        def show_progress(event: Event) -> None:
            if event.kind == "step" and event.data["name"] == "execute":
                update_status(resource, {"message": None})
            elif event.kind == "usage":
                update_status(resource, status_of(read_run(run_id).receipt))

        try:
            with self.request(resource) as request:
                run = perform_run(replace(request, run_id=run_id), show_progress, self.stop)
        except TerretError as error:
            return failed_status(self.failure(resource, error)) | {"runId": None}
        return status_of(run.receipt, interrupted=self.stop.is_set())

    def _await_end_of_input(self) -> None:
        os.read(0, 1)
        self.stop.set()

    def _claim(self, name: str, uid: str) -> Resource | None:
        """The run's id is stored before the run exists, so that its fate can be told after any crash."""
        with editing() as store:
            resource = store.get("AgentRun", name)
            if resource is None or resource.uid != uid or resource.status.get("phase") != "Pending":
                return None
            claim = {"phase": "Running", "runId": self.run_id(resource), "startedAt": timestamp(), "message": PREPARING}
            return store.update_status(resource, claim)


if __name__ == "__main__":
    Worker().work(*sys.argv[1:])
