"""Forking each run's worker from a process that has done the imports, which take longer than a pod takes to start."""

import multiprocessing
import multiprocessing.connection
import multiprocessing.forkserver
import os
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import IO

from terret.control.store import Resource
from terret.controller.agent_runs import AgentRuns, Process
from terret.controller.cluster.mirror import HANDED_OVER, UP_TO_DATE
from terret.controller.cluster.worker import ClusterWorker

# None of them may start a thread or open a connection as it is imported.
_PRELOADED = (
    __name__,
    "terret.cli.main",
    "terret.runs.turn",
    "terret.runs.adapter.one_shot",
    "terret.backends.kubernetes.backend",
    "terret.gateway.server",
    "terret.mcp.http",
    "terret.context.compiler",
    "lightkube",
    "lightkube.resources.core_v1",
    "httpcore2",
)
_CONTEXT = multiprocessing.get_context("forkserver")
_reaping = threading.Lock()
"""Starting a process also reaps the others, and an exit code can be read only once."""


class ForkedRuns(AgentRuns):
    concurrent_runs = 16

    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        _CONTEXT.set_forkserver_preload([*_PRELOADED])
        multiprocessing.forkserver.ensure_running()

    async def reconcile(self) -> None:
        if HANDED_OVER.is_set():
            await super().reconcile()

    def may_start(self) -> bool:
        return UP_TO_DATE.is_set()

    def start_worker(self, resource: Resource, output: IO[bytes]) -> Process:
        return _Forked(resource, output)


class _Forked:
    def __init__(self, resource: Resource, output: IO[bytes]) -> None:
        reading, writing = os.pipe()
        self.stdin = open(writing, "wb")  # noqa: SIM115
        self.returncode: int | None = None
        with Connection(reading) as source, Connection(os.dup(output.fileno())) as sink, _reaping:
            self._process = _CONTEXT.Process(target=_work, args=(resource.name, resource.uid, source, sink))
            self._process.start()

    def wait(self) -> int:
        multiprocessing.connection.wait([self._process.sentinel])
        with _reaping:
            self._process.join()
            self.returncode = self._process.exitcode or 0
        return self.returncode

    def kill(self) -> None:
        self._process.kill()


def _work(name: str, uid: str, source: Connection, sink: Connection) -> None:
    os.setsid()
    for connection, number in ((source, 0), (sink, 1), (sink, 2)):
        os.dup2(connection.fileno(), number)
    source.close()
    sink.close()
    ClusterWorker().work(name, uid)
