"""Stands in for process 1 when there is no sandbox: `python -m terret.backends.keeper FD SHELLS_FD COMMAND...`.

It runs the command, and ends all that the command started once it exits or the other end of the pipe FD is closed.
"""

import contextlib
import ctypes
import os
import signal
import sys
import threading

import psutil

from terret.backends.sandbox_init import supervise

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
    lifeline, shells_fd = map(int, sys.argv[1:3])
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    threading.Thread(target=_watch, args=(lifeline,), daemon=True).start()
    _end_all(supervise(sys.argv[3:], shells_fd))


if __name__ == "__main__":
    main()
