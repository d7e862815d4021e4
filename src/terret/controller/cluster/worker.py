"""Executing one AgentRun in the gateway's pod."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from terret.base.errors import RunError, TerretError
from terret.base.files import remove_tree
from terret.control.store import Resource
from terret.controller.cluster.documents import CLAIM
from terret.controller.cluster.kube import MERGE_PATCH
from terret.controller.cluster.reports import AGAIN
from terret.controller.worker import Worker
from terret.runs.cluster.arrival import run_id_for, uploaded
from terret.runs.cluster.remote import Remote, UnreachableError
from terret.runs.request import RunRequest
from terret.runs.supplies.models import with_model
from terret.runs.supplies.repositories import make_repository
from terret.runs.templates import request_for
from terret.runs.watch import CancelledRunError

_OUTAGE_SECONDS = 600


class ClusterWorker(Worker):
    _addresses: tuple[str, ...] = ()

    def run_id(self, resource: Resource) -> str:
        upload = resource.spec.get("workspace", {}).get("upload")
        return (upload and run_id_for(resource.name, upload)) or super().run_id(resource)

    @contextlib.contextmanager
    def request(self, resource: Resource) -> Iterator[RunRequest]:
        self._claim_in_cluster(resource)
        workspace, request = resource.spec.get("workspace", {}), request_for(resource)
        with contextlib.ExitStack() as stack:
            if "upload" in workspace:
                request = stack.enter_context(uploaded(workspace["upload"], resource.uid, request))
            request = with_model(request, resource.spec.get("authSecretRef"))
            if "upload" not in workspace:
                stack.callback(remove_tree, request.folder)
                make_repository(workspace.get("git"), request.folder, self.stop)
            self._addresses = _addresses(request)
            yield request

    def failure(self, resource: Resource, error: TerretError) -> RunError:
        if error.code == "no-model":
            return RunError("model", error.message, f"Give the Agent a `model`; then {AGAIN}")
        if error.code == "unknown-resource":
            return RunError("startup", error.message, f"See `kubectl get agents.terret.dev`; then {AGAIN}")
        return error if isinstance(error, RunError) else RunError("startup", error.message, error.next)

    def perform(self, resource: Resource) -> dict[str, Any]:
        """A provider's address is a Secret's, and more people may read a status than that Secret."""
        status = super().perform(resource)
        for address in self._addresses if status.get("failure") else ():
            status["failure"] = _without(address, status["failure"])
        return status

    def _claim_in_cluster(self, resource: Resource) -> None:
        """The claim outlives this gateway's volume, so that no later gateway starts the run again."""
        deadline = time.monotonic() + _OUTAGE_SECONDS
        with Remote(patience=10) as cluster:
            while True:
                try:
                    return _claim(cluster, resource)
                except UnreachableError:
                    if self.stop.wait(1) or time.monotonic() > deadline:
                        raise
                except TerretError as error:
                    if error.code != "conflict":
                        raise


def started_before() -> RunError:
    message = "A gateway started this run, and its volume has been lost since, with the run's receipt and patch."
    return RunError("integration", message, f"To run it again, {AGAIN}")


def _claim(cluster: Remote, resource: Resource) -> None:
    path, own = f"{cluster.resources('agentruns')}/{resource.name}", resource.status["startedAt"]
    document = cluster.kubernetes("GET", path)
    if document["metadata"]["uid"] != resource.uid:
        raise CancelledRunError
    if document.get("status", {}).get(CLAIM, own) != own:
        raise started_before()
    claim = {"metadata": {"resourceVersion": document["metadata"]["resourceVersion"]}, "status": {CLAIM: own}}
    cluster.kubernetes("PATCH", f"{path}/status", json=claim, headers=MERGE_PATCH)


def _without(address: str, failure: dict[str, str]) -> dict[str, str]:
    return {key: text if key == "category" else text.replace(address, "[provider]") for key, text in failure.items()}


def _addresses(request: RunRequest) -> tuple[str, ...]:
    """Each base URL, and then its host."""
    found = []
    for name, value in (request.model_variables or {}).items():
        with contextlib.suppress(ValueError):
            if name.endswith("_BASE_URL") and (url := urlsplit(value.strip())).hostname:
                found += [f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}", url.hostname]
    return tuple(found)
