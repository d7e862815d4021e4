"""The cluster's controller. It keeps no state: the resources are in the cluster, and the runs in the gateway."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime

from terret.control.resources import FINAL, MAX_FINISHED_RUNS
from terret.control.schema import KINDS
from terret.controller.cluster.cache import Cache
from terret.controller.cluster.documents import Document, Key, is_finished
from terret.controller.cluster.handover import Handover
from terret.controller.cluster.kube import Kube
from terret.controller.cluster.retrying import for_ever
from terret.controller.cluster.schedules import advance, schedule_of
from terret.controller.cluster.statuses import write_report

Link = tuple[Callable[[Document], Awaitable[None]], AsyncIterator[Document]]
"""A way to hand resources to the gateway, and its reports."""

_CLOCK_SECONDS = 30.0
"""The longest wait for a firing, so that a clock that was set is noticed."""
_RETRY_SECONDS = 3.0
_PASSING_SECONDS = 1.0
"""The status of an unfinished run is written only once it has lasted this long."""
_log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, kube: Kube, link: Callable[[], AbstractAsyncContextManager[Link]]) -> None:
        self.caches = {kind: Cache(kube, kind, self._changed) for kind in KINDS}
        self.connected = False
        self._link = link
        self._handover: Handover | None = None
        self._reports: dict[Key, Document] = {}
        self._passing: dict[Key, asyncio.TimerHandle] = {}
        self._unsettled: dict[Key, None] = {}
        self._due: dict[str, datetime] = {}
        self._woken = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for kind, cache in self.caches.items():
                tasks.create_task(for_ever(f"Watching {kind}", cache.follow))
            for cache in self.caches.values():
                await cache.listed.wait()
            tasks.create_task(for_ever("Reaching the gateway", self._serve_gateway))
            tasks.create_task(for_ever("Writing to the cluster", self._settle_all))

    def _changed(self, document: Document) -> None:
        key = document["kind"], document["metadata"]["name"]
        self._unsettle(key)
        if self._handover:
            self._handover.note(key)
        if owner := schedule_of(document):
            self._unsettle(("Schedule", owner["name"]))

    def _unsettle(self, key: Key) -> None:
        self._unsettled[key] = None
        self._woken.set()

    def _hear(self, report: Document, lasted: bool = False) -> None:
        if earlier := self._passing.pop(key := (report["kind"], report["name"]), None):
            earlier.cancel()
        if lasted or key[0] != "AgentRun" or report["status"].get("phase") in FINAL:
            self._reports[key] = report
            self._unsettle(key)
        else:
            self._passing[key] = asyncio.get_running_loop().call_later(_PASSING_SECONDS, self._hear, report, True)

    async def _serve_gateway(self) -> None:
        try:
            async with self._link() as (send, reports), asyncio.TaskGroup() as tasks:
                self._handover = Handover(self.caches, send)
                await self._handover.hand_over(whole=True)
                self.connected = True
                _log.info("The gateway has all resources.")
                tasks.create_task(self._handover.keep_up())
                async for report in reports:
                    self._hear(report)
                raise ConnectionError("it has stopped")
        finally:
            self._handover, self.connected = None, False

    async def _settle_all(self) -> None:
        now = datetime.now(UTC)
        pause = min([_CLOCK_SECONDS, *((due - now).total_seconds() for due in self._due.values())])
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), max(pause, 0.01))
        self._woken.clear()
        for name in [name for name, due in self._due.items() if due <= datetime.now(UTC)]:
            self._unsettled["Schedule", name] = None
        keys, self._unsettled = self._unsettled, {}
        for key in keys:
            try:
                await self._settle(key)
            except Exception as error:  # one that the API server keeps refusing must not hold up the others
                _log.warning("%s %s: %r. Trying again.", *key, error)
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._unsettle, key)
        await self._expire_runs()

    async def _settle(self, key: Key) -> None:
        kind, name = key
        document = self.caches[kind].documents.get(name)
        if kind == "Schedule":
            self._due.pop(name, None)
        if not document or is_finished(document) or "deletionTimestamp" in document["metadata"]:
            self._reports.pop(key, None)
        elif kind == "Schedule":
            now = datetime.now(UTC)
            due = await advance(self.caches[kind], self.caches["AgentRun"], document, now)
            if due and due > now:  # else it waits for its last run, whose end brings it here
                self._due[name] = due
        elif (report := self._reports.get(key)) and report["uid"] == document["metadata"]["uid"]:
            await write_report(self.caches, document, report)

    async def _expire_runs(self) -> None:
        runs = self.caches["AgentRun"]
        if len(runs.documents) > MAX_FINISHED_RUNS:
            finished = [run for run in runs.documents.values() if is_finished(run) and not schedule_of(run)]
            finished.sort(key=lambda run: run["status"]["completedAt"] or run["metadata"]["creationTimestamp"])
            for run in finished[:-MAX_FINISHED_RUNS]:
                await runs.delete(run)
