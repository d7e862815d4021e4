"""One launch in a pod, from its Job to the return of its files."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from terret.backends.kubernetes import faults
from terret.backends.kubernetes.inside import trees
from terret.backends.kubernetes.inside.wire import Channel, in_background, splice
from terret.backends.kubernetes.isolation import doubt_about_policies
from terret.backends.kubernetes.layout import lay_out
from terret.backends.kubernetes.link import MAX_LINE_BYTES, Handler, Link
from terret.backends.kubernetes.objects import Objects
from terret.backends.kubernetes.pods import AGENT, FILES, LAUNCH_LABEL, TOOLS, Document, PodPlan
from terret.backends.kubernetes.settings import own_address, own_image
from terret.backends.kubernetes.streams import Streams
from terret.backends.kubernetes.transfer import send_folders, take_changes
from terret.backends.kubernetes.workload import Workload
from terret.backends.sandbox import Findings, Launch, Stream
from terret.base.errors import RunError

PLACING_SECONDS = 90
"""How long a pod may wait for a node."""
_ANSWER_SECONDS = 60
"""How long the pod, or its status, may take to say what it knows already."""
_KILLED = 137


class PodProcess:
    """It returns once the workload is made. Whatever is written to it meanwhile waits for the pod."""

    def __init__(
        self,
        name: str,
        labels: Mapping[str, str],
        workload: Workload,
        launch: Launch,
        streams: tuple[Stream, Stream, Stream],
        door: Handler | None,
    ) -> None:
        self._name, self._workload, self._launch, self._door = name, workload, launch, door
        self._views = lay_out(launch.mounts, workload.kept)
        image, self._objects, self._link = own_image(), Objects(), Link(own_address())
        self.popen = Streams(streams)
        self._changed = threading.Condition()
        self._using_files = threading.Lock()
        self._findings = Findings()
        self._pod: Document = {}
        self._files: Channel | None = None
        self._runner: Channel | None = None
        self._shells: dict[str, socket.socket] = {}
        self._unasked: list[str] = []
        self._exit: tuple[int, bool] | None = None
        """The command's code, and whether it was killed because we asked."""
        self._fault: RunError | None = None
        self._broken = self._overrun = self._stopping = self._over = False
        tickets = {FILES: self._link.admit(self._serve_files)}
        if launch.image is None or launch.image.shells:
            tickets[TOOLS if launch.image else AGENT] = self._link.admit(self._serve_runner)
        self._plan = PodPlan(
            name=name,
            launch=launch,
            views=self._views,
            own_image=image,
            address=self._link.address,
            tickets=tickets,
            labels=labels,
            claim=workload.claim,
        )
        try:
            with self._using_files:  # no container but `files` starts until all is made
                workload.create(self._objects, self._plan)
        except BaseException:
            with self.popen, contextlib.closing(self._objects):
                self._clear_away()
            raise
        self._supervisor = in_background(self._supervise)
        in_background(self._watch_pod)

    def open_shell(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._changed:
            if self._over:
                theirs.close()
                return ours
            secret = self._link.admit(lambda connection: splice(connection, self._shells.pop(secret, theirs)))
            self._shells[secret] = theirs
            self._unasked.append(secret)
            self._ask_for_shells()
        return ours

    def overrun(self) -> str | None:
        return f"{self._launch.limits.processes} processes (the setting sandbox.processes)" if self._overrun else None

    def kill(self) -> None:
        with self._changing():
            self._stopping = True
        self._supervisor.join()

    def fault(self) -> RunError | None:
        return self._fault

    def collect(self) -> None:
        """Writes back to the mounts' sources what has changed so far. Raises RunError."""
        advice = "Have git ignore what is generated, and start the run again."
        with self._using_files:
            if (channel := self._files) is None:
                return
            try:
                too_large = take_changes(channel, self._views)
            except OSError as error:
                self._files = None
                message = "The pod's files did not all come back, so the patch may lack some of the work."
                raise faults.fault("integration", message, "Start the run again.", str(error)) from None
        for view in too_large:
            message = f"What changed in {view.target} is more than {trees.MAX_BYTES >> 30} GiB or "
            message += f"{trees.MAX_ENTRIES:,} files, and did not come back."
            if view.target != Path(self._launch.env.get("HOME", "")):
                raise RunError("budget", message, advice)
            self._report(message)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            yield
            self._changed.notify_all()

    def _await(self, condition: Callable[[], object], seconds: float | None = _ANSWER_SECONDS) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(condition, seconds))

    def _report(self, warning: str = "", **found: Any) -> None:
        with self._changed:
            old = self._findings
            self._findings = replace(old, warnings=(*old.warnings, *filter(None, [warning])), **found)
            if self._findings != old and not self._over:
                self._launch.observer(self._findings)

    def _judge_network(self, blocked: bool) -> None:
        doubt = doubt_about_policies(self._objects, self._plan, self._pod) if blocked else ""
        self._report(doubt, isolated=None if doubt else blocked)

    def _watch_pod(self) -> None:
        while not self._over:
            with contextlib.suppress(RunError):
                for pod in self._objects.watch_pods({LAUNCH_LABEL: self._name}):
                    if self._over:
                        break
                    self._see(pod)
            self._await(lambda: self._over, 1)
        self._supervisor.join()
        self._objects.close()  # only here, where nothing still reads from it

    def _see(self, pod: Document) -> None:
        if self._pod and self._pod["metadata"]["uid"] != pod["metadata"]["uid"]:
            return  # a replacement, whose tickets are spent
        if not self._pod:
            self._workload.adopt(self._objects, pod)
        self._report(digest=self._findings.digest or faults.image_digest(pod))
        with self._changing():
            self._pod = pod

    def _serve_files(self, connection: socket.socket) -> None:
        channel, link = Channel(connection, MAX_LINE_BYTES), self._link
        connection.settimeout(5 * _ANSWER_SECONDS)
        door = self._door and link.admit(self._door, once=False)
        said_blocked = threading.Event()
        blocked = link.admit(lambda _: said_blocked.set())
        try:
            channel.send({"door": door, "canaryPort": link.canary_port, "blocked": blocked})
            send_folders(channel, self._views)
            channel.receive()
            self._judge_network(not link.canary_was_reached() and said_blocked.wait(_ANSWER_SECONDS))
            with self._using_files:
                channel.send({"start": True})
                with self._changing():
                    self._files = channel
        except OSError as error:
            message = "The run's files could not be sent to its pod."
            with self._changing():
                self._fault = self._fault or faults.fault("integration", message, "Start the run again.", str(error))
        self._await(lambda: self._over, None)

    def _serve_runner(self, connection: socket.socket) -> None:
        channel, launch, popen = Channel(connection, 1024), self._launch, self.popen
        handlers = [] if launch.image else [popen.feed, *(output.carry for output in popen.outputs)]
        message = {"argv": [] if launch.image else list(launch.argv), "cwd": str(launch.cwd), "env": dict(launch.env)}
        try:
            with self._changed:
                if self._stopping:
                    return
                streams = [self._link.admit(handler) for handler in handlers]
                channel.send(message | {"streams": streams, "processes": launch.limits.processes})
                self._runner = channel
                self._ask_for_shells()
            while type(code := (said := channel.receive()).get("exit")) is not int:
                self._overrun = True
            with self._changing():
                self._exit = (code, said.get("asked") is True)
        except OSError:
            with self._changing():
                self._broken = True

    def _ask_for_shells(self) -> None:
        with contextlib.suppress(OSError):
            while self._runner and self._unasked:
                self._runner.send({"shell": self._unasked.pop(0)})

    def _supervise(self) -> None:
        code = _KILLED
        try:
            self._await_end()
            self._stop_runner()
            if self._findings.isolated:
                self._judge_network(not self._link.canary_was_reached())
            code = self._conclude()
            self.popen.end(code)
            self.collect()
            if self._runner and not self._fault:
                self._await(lambda: self._findings.digest or faults.pod_fault(self._pod))
        except RunError as error:
            if self._fault:
                self._report(error.message)
            self._fault = self._fault or error
        finally:
            self._clear_away(code)

    def _await_end(self) -> None:
        """Sets the fault of a pod that never ran."""

        def ended() -> object:
            by_status = faults.pod_fault(self._pod) or faults.ending(self._pod)
            return self._stopping or self._fault or self._exit or self._broken or by_status

        while not self._await(ended, PLACING_SECONDS):
            self._fault = self._fault or self._unplaced()
        if self._stopping and not self._fault:
            self._fault = self._unplaced()
            if not self._fault and self._pod and not self._runner and not self._findings.digest:
                self._fault = faults.never_started(self._objects.events_of(self._pod["metadata"]["name"]))

    def _unplaced(self) -> RunError | None:
        if self._pod or self._files:
            return faults.waiting_fault(self._pod)
        return faults.no_pod(self._objects.events_of(self._name))

    def _stop_runner(self) -> None:
        with self._changed:
            asked, self._stopping = self._stopping, True
            if self._runner:
                with contextlib.suppress(OSError):
                    self._runner.send({"kill": True})
                self._await(lambda: self._exit or self._broken, _ANSWER_SECONDS if asked else 5)

    def _conclude(self) -> int:
        """Finds the exit code, and whether the cluster is to blame. Delivers what is left of the output."""
        reported = None if self._launch.image else self._exit
        if not self._fault and (self._broken or reported == (_KILLED, False)):
            self._await(lambda: faults.ending(self._pod) or faults.pod_fault(self._pod))
        ending = faults.ending(self._pod)
        if reported is None or reported[0] == _KILLED:
            self._fault = faults.pod_fault(self._pod) or self._fault
        if self._launch.image:
            self._deliver_log(bool(ending))
        if (self._broken and not ending) if self._launch.image else (reported is None and (self._broken or ending)):
            self._fault = self._fault or faults.lost_link(self._pod)
        if self._runner and not self._launch.image:
            for output in (output for output in self.popen.outputs if not output.pipe):
                output.done.wait(_ANSWER_SECONDS if reported else 1)
        return reported[0] if reported else int(ending.get("exitCode", _KILLED))

    def _deliver_log(self, needed: bool) -> None:
        """Kubernetes keeps an image's two outputs as one."""
        try:
            log = self._objects.log(self._pod["metadata"]["name"], AGENT) if self._findings.digest else b""
        except RunError:
            if needed and not self._fault:
                raise
            return
        for output in self.popen.outputs:
            output.deliver(log)

    def _clear_away(self, code: int = _KILLED) -> None:
        with self._changing():
            self._over = True
        if self.popen.returncode is None:
            self.popen.end(code)
        self._link.close(sparing=self.popen.carrying)
        for shell in list(self._shells.values()):
            shell.close()
        self._workload.remove(self._objects)
