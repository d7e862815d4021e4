"""Process 1 of every sandbox: `python -I -S sandbox_init.py DOOR_FD PORT MAX_TASKS COMMAND...`.

It listens on the sandbox's own loopback and hands that socket to the host, so the gateway serves it with no relay.
When it exits, the kernel ends every other process of the sandbox. It imports nothing from Terret.
"""

import ctypes
import os
import resource
import signal
import socket
import sys

_PR_SET_DUMPABLE = 4


def _hand_over_listener(door_fd: int, port: int) -> None:
    with socket.socket(fileno=door_fd) as door, socket.create_server(("127.0.0.1", port), backlog=128) as listener:
        socket.send_fds(door, [b"."], [listener.fileno()])


def main() -> None:
    door_fd, port, max_tasks = map(int, sys.argv[1:4])
    command = sys.argv[4:]
    # Keeps the agent from tracing this process and undoing its death with Terret.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if door_fd >= 0:
        _hand_over_listener(door_fd, port)
    ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if ceiling == resource.RLIM_INFINITY or max_tasks < ceiling:
        resource.setrlimit(resource.RLIMIT_NPROC, (max_tasks, max_tasks))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
