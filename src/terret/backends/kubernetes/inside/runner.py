"""Process 1 beside a launch's command: `python -m terret.backends.kubernetes.inside.runner HOST PORT`.

The command and its environment arrive over the link, so no Kubernetes object holds them. It ends with the link.
"""

import contextlib
import ctypes
import os
import resource
import signal
import socket
import sys
import threading
import time

from terret.backends.kubernetes.inside.wire import CHUNK, Channel, dial, in_background

_PR_SET_DUMPABLE = 4
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_SECONDS_BETWEEN_LOOKS = 0.25
_KILLED = 128 + signal.SIGKILL


class _Runner:
    def __init__(self, link: tuple[str, int]) -> None:
        self._link = link
        self._channel = Channel(dial(link, os.environ["TERRET_TICKET"]))
        self._launch = self._channel.receive()
        self._outputs: list[threading.Thread] = []
        self._ending = threading.Lock()
        os.environ.clear()
        os.environ.update(self._launch["env"])

    def run(self) -> None:
        os.chdir(self._launch["cwd"])
        child = self._spawn() if self._launch["argv"] else None
        in_background(self._obey)
        in_background(self._count_processes)
        while True:
            try:
                pid, status = os.wait()
            except ChildProcessError:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                continue
            if pid == child:
                code = os.waitstatus_to_exitcode(status)
                self._end(code if code >= 0 else 128 - code)

    def _spawn(self) -> int:
        argv, secrets = self._launch["argv"], self._launch["streams"]
        stdin, ours = os.pipe()
        in_background(_feed, dial(self._link, secrets[0]), ours)
        theirs = [stdin]
        for secret in secrets[1:]:
            ours, output = os.pipe()
            self._outputs.append(in_background(_drain, ours, dial(self._link, secret)))
            theirs.append(output)
        actions = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate([*theirs[:2], theirs[-1]])]
        child = None
        try:
            child = os.posix_spawnp(argv[0], argv, os.environ, file_actions=actions, setsigdef=_IGNORED_BY_PYTHON)
        except OSError as error:
            os.write(theirs[-1], os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        for end in theirs:
            os.close(end)
        return child or self._end(127)

    def _obey(self) -> None:
        try:
            while secret := self._channel.receive().get("shell"):
                with contextlib.suppress(OSError), dial(self._link, secret) as stream:
                    streams = [(os.POSIX_SPAWN_DUP2, stream.fileno(), number) for number in (0, 1, 2)]
                    os.posix_spawn("/bin/sh", ["sh"], os.environ, file_actions=streams, setsigdef=_IGNORED_BY_PYTHON)
        except OSError:
            os._exit(_KILLED)
        self._end(_KILLED, asked=True)

    def _count_processes(self) -> None:
        while sum(map(str.isdigit, os.listdir("/proc"))) <= self._launch["processes"]:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        self._channel.send({"overrun": True})

    def _end(self, code: int, asked: bool = False) -> int:
        """Ends every other process first, so that the files are at rest when the gateway hears of it."""
        with self._ending, contextlib.suppress(OSError):
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
            for output in self._outputs:
                output.join(1 if asked else None)
            self._channel.send({"exit": code, "asked": asked})
        os._exit(code)


def _feed(connection: socket.socket, pipe: int) -> None:
    with connection, open(pipe, "wb") as file:
        while data := connection.recv(CHUNK):
            file.write(data)
            file.flush()


def _drain(pipe: int, connection: socket.socket) -> None:
    with connection, open(pipe, "rb", buffering=0) as file:
        while data := file.read(CHUNK):
            connection.sendall(data)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("This ends every process that it can see, so it runs only as the first process of a container.")
    # Keeps the agent from reading this process's connections and secrets.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        _Runner((sys.argv[1], int(sys.argv[2]))).run()
    except OSError as error:
        sys.exit(f"The command could not be started: {error}")


if __name__ == "__main__":
    main()
