"""Process 1 of every sandbox: `python -I -S sandbox_init.py SHELLS_FD DOOR_FD PORT MAX_TASKS COMMAND...`.

It listens on the sandbox's own loopback and hands that socket to the host, so the gateway serves it with no relay.
When it exits, the kernel ends every other process of the sandbox. It imports nothing from Terret.
"""

import contextlib
import ctypes
import os
import resource
import signal
import socket
import sys
import threading

_PR_SET_DUMPABLE = 4
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def _hand_over_listener(door_fd: int, port: int) -> None:
    with socket.socket(fileno=door_fd) as door, socket.create_server(("127.0.0.1", port), backlog=128) as listener:
        socket.send_fds(door, [b"."], [listener.fileno()])


def supervise(command: list[str], shells_fd: int) -> int:
    """Runs the command and returns its exit code. Meanwhile, each socket that the host sends gets a shell."""
    os.set_inheritable(shells_fd, False)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=_IGNORED_BY_PYTHON)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    threading.Thread(target=_serve_shells, args=(socket.socket(fileno=shells_fd),), daemon=True).start()
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _serve_shells(requests: socket.socket) -> None:
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as stream, contextlib.suppress(OSError):
            stream.set_inheritable(False)
            streams = [(os.POSIX_SPAWN_DUP2, stream.fileno(), number) for number in (0, 1, 2)]
            os.posix_spawn("/bin/sh", ["sh"], os.environ, file_actions=streams, setsigdef=_IGNORED_BY_PYTHON)


def main() -> None:
    shells_fd, door_fd, port, max_tasks = map(int, sys.argv[1:5])
    # Keeps the agent from tracing this process and undoing its death with Terret.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if door_fd >= 0:
        _hand_over_listener(door_fd, port)
    ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if ceiling == resource.RLIM_INFINITY or max_tasks < ceiling:
        resource.setrlimit(resource.RLIMIT_NPROC, (max_tasks, max_tasks))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os._exit(supervise(sys.argv[5:], shells_fd))


if __name__ == "__main__":
    main()
