"""The backend of the gateway's pod: each launch is a pod, and never a process."""

import os
import socket
from collections.abc import Mapping
from pathlib import Path

from terret.backends.kubernetes.inside.wire import DOOR_PORT, splice, tuned
from terret.backends.kubernetes.process import PodProcess
from terret.backends.kubernetes.settings import IMAGE_PYTHON
from terret.backends.kubernetes.workload import JobWorkload, Workload
from terret.backends.sandbox import Door, Launch, Mount, Stream

RUN_LABEL = "terret.dev/run"


class _Door:
    """Its socket is on the gateway's own loopback, and only the link leads there."""

    url = f"http://127.0.0.1:{DOOR_PORT}"

    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=128)
        self._address = self._socket.getsockname()

    def listener(self) -> socket.socket | None:
        return self._socket

    def carry(self, connection: socket.socket) -> None:
        if self._socket.fileno() >= 0:  # or its port may be another run's by now
            splice(connection, tuned(socket.create_connection(self._address)))

    def close(self) -> None:
        self._socket.close()


class Kubernetes:
    enforced: tuple[str, ...] = ("credentials", "workspace")
    image_python: Path | None = IMAGE_PYTHON

    def __init__(self, run_id: str, timeout: float) -> None:
        self.labels: Mapping[str, str] = {RUN_LABEL: run_id}
        self._prefix = f"terret-{run_id}"
        self._timeout = timeout

    def seen(self, mount: Mount) -> Path:
        return mount.target

    def open_door(self) -> Door:
        return _Door()

    def workload(self, launch: Launch) -> Workload:
        return JobWorkload(self._timeout)

    def start(self, launch: Launch, streams: tuple[Stream, Stream, Stream], door: Door | None = None) -> PodProcess:
        name, carry = f"{self._prefix}-{os.urandom(3).hex()}", door.carry if isinstance(door, _Door) else None
        return PodProcess(name, self.labels, self.workload(launch), launch, streams, carry)
