"""Writing a command's output to its log, so that neither an endless command nor a full disk stops the job."""

import contextlib
import os

MAX_LOG_BYTES = 2 * 1024**3
_KEPT_END_BYTES = 4 * 1024**2


class Recorder:
    """Past its limit, or when the disk refuses, it keeps the end of the output in memory and adds that last."""

    def __init__(self, log: int, limit: int = MAX_LOG_BYTES) -> None:
        self._log = log
        self._room = limit
        self._end = bytearray()
        self._lost = 0

    def write(self, data: bytes) -> None:
        if not self._end and len(data) <= self._room:
            self._room -= len(data)
            data = self._append(data)
        self._end += data
        if (excess := len(self._end) - _KEPT_END_BYTES) > 0:
            del self._end[:excess]
            self._lost += excess

    def finish(self) -> int:
        """Returns how many bytes of output are not in the log."""
        if self._lost:
            self._append(f"\n[terret: {self._lost:,} bytes are left out here]\n".encode())
        lost = self._lost + len(self._append(bytes(self._end)))
        self._end.clear()
        return lost

    def _append(self, data: bytes) -> bytes:
        """Returns what could not be written."""
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._log, data) :]
        return data
