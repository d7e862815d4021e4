"""Where a run is carried out: here, or in a cluster. Neither way pays for the other's imports."""

import threading
from typing import TYPE_CHECKING

from terret.runs.events import Listener
from terret.runs.request import RunRequest
from terret.runs.store import Run

if TYPE_CHECKING:
    from terret.runs.preview import Preview


def perform(request: RunRequest, listener: Listener, cancel: threading.Event, on_cluster: bool) -> Run:
    if on_cluster:
        from terret.runs.dispatch.client import perform_on_cluster

        return perform_on_cluster(request, listener, cancel)
    from terret.runs.pipeline import perform_run

    return perform_run(request, listener, cancel)


def foresee(request: RunRequest, on_cluster: bool) -> "Preview":
    if on_cluster:
        from terret.runs.dispatch.client import preview_on_cluster

        return preview_on_cluster(request)
    from terret.runs.preview import preview_run

    return preview_run(request)
