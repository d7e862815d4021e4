"""Starting a command as a shell would, and ending all that it started."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 3


def adopt_orphans() -> None:
    """Makes this process the parent of any descendant whose own parent exits, so that none can leave the tree."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def spawn(argv: Sequence[str], stdin: int, output: int) -> "subprocess.Popen[bytes]":
    """The command gets a process group of its own, and keeps the caller's other descriptors, such as make's."""
    try:
        return subprocess.Popen(
            argv, stdin=stdin, stdout=output, stderr=output, env=_environment(), close_fds=False, process_group=0
        )
    except OSError as error:
        import shutil

        if error.errno == errno.ENOEXEC and (script := shutil.which(argv[0])):
            with open(script, "rb") as file:
                if b"\0" not in file.read(256):  # A script with no #! line.
                    return spawn(["/bin/sh", script, *argv[1:]], stdin, output)
        raise


def end_descendants(first: int = signal.SIGTERM) -> None:
    """Sends `first` to every process below this one, and SIGKILL to those that outlast the grace period."""
    import psutil

    deadline = time.monotonic() + _GRACE_SECONDS
    asked: set[psutil.Process] = set()
    while time.monotonic() < deadline + _GRACE_SECONDS:
        alive = False
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in asked:
                    asked.add(process)
                    process.send_signal(first)
                alive = True
        if not alive:
            return
        time.sleep(0.02)


def _environment() -> dict[str, str] | None:
    """In the C locale Python sets LC_CTYPE for itself, which would change what `sort` or `wc` does."""
    if os.environ.get("LC_CTYPE") != "C.UTF-8":
        return None
    try:
        with open("/proc/self/environ", "rb") as file:
            given = [entry[9:] for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
    except OSError:
        return None
    environment = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    return environment | ({"LC_CTYPE": os.fsdecode(given[0])} if given else {})
