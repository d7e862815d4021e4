"""A job's standard input: whatever is piped or redirected in, but never a wait that nobody will end."""

import contextlib
import os
import select
import stat
import threading

PATIENCE_SECONDS = 3


class Input:
    """Made in the caller's process, while it still has its own standard input."""

    def __init__(self, *, detached: bool) -> None:
        self.was_awaited = False
        """Whether the command was seen waiting for input that never came."""
        self._relay: tuple[int, int] | None = None
        kind = _kind()
        if kind == "given":
            self.descriptor = os.dup(0)
        elif kind == "none" or detached:
            self.descriptor = os.open(os.devnull, os.O_RDONLY)
        else:
            self.descriptor, feed = os.pipe()
            self._relay = os.dup(0), feed

    def close(self) -> None:
        for descriptor in (self.descriptor, *(self._relay or ())):
            os.close(descriptor)

    def hand_over(self) -> None:
        """Called by the supervisor once the command has started."""
        os.close(self.descriptor)
        if self._relay:
            threading.Thread(target=self._pass_on, args=self._relay, daemon=True).start()

    def _pass_on(self, source: int, feed: int) -> None:
        with contextlib.suppress(OSError), open(feed, "wb") as sink:
            if not _is_ready(source, PATIENCE_SECONDS):
                self.was_awaited = _has_blocked_reader(feed)
                return
            while _is_ready(source, None) and (data := os.read(source, 65536)):
                sink.write(data)
                sink.flush()


def _kind() -> str:
    """Agents' shells often leave a pipe open and never write to it: that one is "silent"."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return "none"
    if os.isatty(0):
        return "none"  # A prompt would go to the log, where nobody sees it.
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) or _is_ready(0, 0):
        return "given"
    try:
        name = os.readlink("/proc/self/fd/0")
    except OSError:
        return "given"
    return "given" if name.startswith("/") or _holders(name, 1) or _is_ready(0, 0) else "silent"


def _is_ready(descriptor: int, seconds: float | None) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _holders(pipe: str, descriptor: int) -> list[str]:
    """The processes that have `pipe` open under the number `descriptor`."""
    holders = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{descriptor}") == pipe:
                holders.append(pid)
    return holders


def _has_blocked_reader(feed: int) -> bool:
    """Whether some process sleeps in a system call whose first argument is its standard input."""
    for pid in _holders(os.readlink(f"/proc/self/fd/{feed}"), 0):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/syscall") as call, open(f"/proc/{pid}/wchan") as place:
            if call.read().split()[1:2] == ["0x0"] and "pipe" in place.read():
                return True
    return False
