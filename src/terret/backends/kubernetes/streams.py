"""A pod's standard streams and exit code, in the form that a local process has them."""

import os
import socket
import subprocess
import threading
from collections.abc import Iterable
from typing import IO, Self

from terret.backends.kubernetes.inside.wire import CHUNK, hang_up, in_background
from terret.backends.sandbox import Stream

_MAX_FILE_BYTES = 64 * 1024 * 1024
_TAIL_BYTES = 1024 * 1024


class Output:
    """Is written once, from a thread."""

    def __init__(self, stream: Stream) -> None:
        self.pipe: IO[bytes] | None = None
        self.connection: socket.socket | None = None
        self.done = threading.Event()
        self._unused = threading.Lock()
        if stream == subprocess.PIPE:
            theirs, ours = os.pipe()
            self.pipe = os.fdopen(theirs, "rb")
        elif stream == subprocess.DEVNULL:
            ours = os.open(os.devnull, os.O_WRONLY)
        else:
            ours = os.dup(stream if isinstance(stream, int) else stream.fileno())
        self._file = os.fdopen(ours, "wb")

    def carry(self, connection: socket.socket) -> None:
        if self._unused.acquire(blocking=False):
            self.connection = connection
            self._write(iter(lambda: connection.recv(CHUNK), b""))

    def deliver(self, data: bytes) -> None:
        """All of the output at once, unless some was carried. It does not wait for a pipe's reader."""
        if self._unused.acquire(blocking=False):
            writer = in_background(self._write, [data])
            writer.join(0 if self.pipe else None)

    def _write(self, chunks: Iterable[bytes]) -> None:
        """A file is on the disk that all runs share, so it gets the beginning and the end of a flood."""
        room, tail = _MAX_FILE_BYTES, b""
        try:
            with self._file:
                for chunk in chunks:
                    if self.pipe or room > 0:
                        room -= self._file.write(chunk)
                        self._file.flush()
                    else:
                        tail = (tail + chunk)[-_TAIL_BYTES:]
                self._file.write(tail)
        finally:
            self.done.set()


class Streams:
    def __init__(self, streams: tuple[Stream, Stream, Stream]) -> None:
        source, out, errors = streams
        self.stdin: IO[bytes] | None = None
        if source == subprocess.PIPE:
            ours, theirs = socket.socketpair()  # unlike a pipe, it can be shut down under a thread that reads it
            self._input: socket.socket | IO[bytes] | None = ours
            self.stdin = os.fdopen(theirs.detach(), "wb")
        elif source == subprocess.DEVNULL:
            self._input = None
        else:
            self._input = os.fdopen(os.dup(source if isinstance(source, int) else source.fileno()), "rb")
        self.outputs = [Output(out), *([] if errors is out and out != subprocess.PIPE else [Output(errors)])]
        self.stdout = self.outputs[0].pipe
        self.stderr = self.outputs[1].pipe if len(self.outputs) > 1 else None
        self.returncode: int | None = None
        self._ended = threading.Event()

    @property
    def carrying(self) -> list[socket.socket]:
        """The connections that may hold output which a pipe's reader has yet to take. They end with the pod."""
        return [output.connection for output in self.outputs if output.connection]

    def feed(self, connection: socket.socket) -> None:
        if given := self._input:
            with os.fdopen(os.dup(given.fileno()), "rb", buffering=0) as source:
                while data := source.read(CHUNK):
                    connection.sendall(data)

    def end(self, code: int) -> None:
        """Closes the outputs that nothing has begun to write."""
        for output in self.outputs:
            output.deliver(b"")
        if isinstance(self._input, socket.socket):
            hang_up(self._input)
        if source := self._input:
            self._input = None
            source.close()
        self.returncode = code
        self._ended.set()

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if not self._ended.wait(timeout) or self.returncode is None:
            raise subprocess.TimeoutExpired("pod", timeout or 0)
        return self.returncode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            pipe.close()
