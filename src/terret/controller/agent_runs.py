"""Executing applied AgentRuns, oldest first, each in a process of its own."""

import asyncio
import contextlib
import functools
import logging
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import IO, Protocol

from terret.base.errors import RunError, TerretError
from terret.control.governance import load_governance
from terret.control.policy import Policy
from terret.control.slots import free_slots
from terret.control.store import Resource, current_resource, list_resources, update_status
from terret.controller.address import log_file, own_process, try_lock, workers_folder
from terret.controller.client import Message
from terret.controller.part import Part, log_problem
from terret.controller.run_status import abandoned_status, failed_status, has_reached_agent

DEFAULT_CONCURRENT_RUNS = 4
"""For a policy that sets no limit."""

_WIND_UP_SECONDS = 60
_LOGGED_BYTES = 4000
_log = logging.getLogger(__name__)


class Process(Protocol):
    """What is used of Popen."""

    @property
    def stdin(self) -> IO[bytes] | None: ...
    @property
    def returncode(self) -> int | None: ...
    def wait(self) -> int: ...
    def kill(self) -> None: ...


@dataclass
class _Worker:
    resource: Resource
    policy: str | None
    process: Process
    kill_at: float | None = None

    def ask_to_stop(self) -> None:
        """A run that is asked to stop keeps its work. One that does not react in time is killed."""
        assert self.process.stdin
        self.process.stdin.close()
        self.kill_at = self.kill_at or time.monotonic() + _WIND_UP_SECONDS
        if time.monotonic() > self.kill_at:
            self.process.kill()


class AgentRuns(Part):
    concurrent_runs = DEFAULT_CONCURRENT_RUNS

    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        self._workers: dict[str, _Worker] = {}
        self._pending: list[str] = []

    async def reconcile(self) -> None:
        await asyncio.to_thread(self._reconcile)

    def status(self) -> Message:
        return {"runningRuns": [w.resource.name for w in list(self._workers.values())], "pendingRuns": self._pending}

    async def close(self) -> None:
        while self._workers:
            for worker in self._workers.values():
                worker.ask_to_stop()
            await asyncio.sleep(0.05)
            await asyncio.to_thread(self._reap)

    def may_start(self) -> bool:
        return True

    def start_worker(self, resource: Resource, output: IO[bytes]) -> Process:
        command = own_process("terret.controller.worker", resource.name, resource.uid)
        return subprocess.Popen(**command, stdin=subprocess.PIPE, stdout=output, stderr=output)

    def _reconcile(self) -> None:
        self._reap()
        resources = list_resources("AgentRun")
        for deleted in self._workers.keys() - {resource.uid for resource in resources}:
            self._workers[deleted].ask_to_stop()
        queue = _Queue(self._workers.values(), resources, self.concurrent_runs)
        for resource in (resource for resource in resources if resource.uid not in self._workers):
            try:
                if resource.status.get("phase") == "Running":
                    self._settle_if_abandoned(resource)
                elif resource.status.get("phase") == "Pending" and self.may_start():
                    self._start_if_room(resource, queue)
            except Exception as error:
                log_problem(f"AgentRun {resource.name}", error)
        self._pending = queue.waiting
        for output in workers_folder().iterdir():
            if output.name not in self._workers and (lock := try_lock(output)):
                with lock:
                    output.unlink()

    def _start_if_room(self, resource: Resource, queue: "_Queue") -> None:
        policy, reason = queue.place(resource)
        if reason:
            if resource.status.get("message") != reason:
                update_status(resource, {"message": reason})
        elif output := try_lock(workers_folder() / resource.uid):
            with output:
                process = self.start_worker(resource, output)
            self._workers[resource.uid] = _Worker(resource, policy, process)
            threading.Thread(target=self._wake_at_exit, args=(process,), daemon=True).start()
            _log.info("AgentRun %s started.", resource.name)

    def _wake_at_exit(self, process: Process) -> None:
        process.wait()
        self.wake()

    def _settle_if_abandoned(self, resource: Resource) -> None:
        """The process that an earlier controller started may still be winding up, and then writes the status itself."""
        if lock := try_lock(workers_folder() / resource.uid):
            with lock:
                if (now := current_resource(resource)) and now.status.get("phase") == "Running":
                    _report(update_status(now, abandoned_status(now)))
                    self.wake()

    def _reap(self) -> None:
        for uid, worker in list(self._workers.items()):
            if worker.process.returncode is not None:
                del self._workers[uid]
                try:
                    _settle(worker)
                except Exception as error:
                    log_problem(f"AgentRun {worker.resource.name}", error)


class _Queue:
    """One pass over the Pending AgentRuns. None overtakes an older one under the same policy."""

    def __init__(self, workers: Collection[_Worker], resources: Iterable[Resource], default_limit: int) -> None:
        self._default_limit = default_limit
        self.waiting: list[str] = []
        executing = {resource.uid for resource in resources if has_reached_agent(resource)}
        self._own = Counter(worker.policy for worker in workers)
        self._starting = Counter(worker.policy for worker in workers if worker.resource.uid not in executing)
        self._policy_of = functools.cache(_policy_of)
        self._room: dict[str | None, int] = {}

    def place(self, resource: Resource) -> tuple[str | None, str | None]:
        """Its policy, and why it must wait, if it must."""
        policy = self._policy_of(resource.spec.get("agentRef"))
        name, limit = policy.name, policy.max_concurrent or self._default_limit
        if name not in self._room:
            free = free_slots(policy)  # `terret run` takes slots too, and a starting worker may not have its own yet
            self._room[name] = min(limit - self._own[name], limit if free is None else free - self._starting[name])
        if self._room[name] <= 0:
            self.waiting.append(resource.name)
            return name, f"It waits for its turn, as at most {limit} may run at once."
        self._room[name] -= 1
        return name, None


def _policy_of(agent: str | None) -> Policy:
    try:
        return load_governance(agent).policy
    except TerretError:  # the run will fail, and say why
        return Policy(None)


def _settle(worker: _Worker) -> None:
    assert worker.process.stdin
    worker.process.stdin.close()
    code, resource = worker.process.returncode, current_resource(worker.resource)
    if code:
        printed = b""
        with contextlib.suppress(OSError):
            printed = (workers_folder() / worker.resource.uid).read_bytes()[-_LOGGED_BYTES:]
        text = printed.decode(errors="replace")
        _log.error("The process of AgentRun %s ended with code %d. %s", worker.resource.name, code, text)
    if resource is None:
        _log.info("AgentRun %s was deleted, and its run has ended.", worker.resource.name)
    elif resource.status.get("phase") == "Running":
        _report(update_status(resource, abandoned_status(resource)))
    elif resource.status.get("phase") != "Pending":
        _report(resource)
    elif code and not worker.kill_at:
        error = RunError("startup", f"The run's process ended with code {code} as it started.", f"Read {log_file()}.")
        _report(update_status(resource, failed_status(error)))


def _report(resource: Resource | None) -> None:
    if resource:
        failure = resource.status.get("failure")
        reason = f" {failure['message']} {failure['next']}" if failure else ""
        _log.info("AgentRun %s: %s.%s", resource.name, resource.status["phase"], reason)
