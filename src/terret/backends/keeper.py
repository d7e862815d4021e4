"""Stands in for the sandbox's process 1 when there is no sandbox: `python -m terret.backends.keeper FD COMMAND...`.

It runs the command, and ends all that the command started once it exits or the other end of the pipe FD is closed.
"""

import contextlib
import ctypes
import os
import signal
import sys
import threading

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def _end_all(code: int) -> None:
    while alive := [p for p in psutil.Process().children(recursive=True) if _is_alive(p)]:
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.kill()
    os._exit(code)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE and process.uids().real == os.getuid()
    except psutil.Error:
        return False


def _watch(lifeline: int) -> None:
    os.read(lifeline, 1)
    _end_all(128 + signal.SIGKILL)


def main() -> None:
    lifeline, command = int(sys.argv[1]), sys.argv[2:]
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
    threading.Thread(target=_watch, args=(lifeline,), daemon=True).start()
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            _end_all(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
