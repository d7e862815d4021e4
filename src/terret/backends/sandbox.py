"""What the pipeline asks of a place that runs processes."""

import socket
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal, Protocol

Stream = int | IO[bytes]


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    mode: Literal["read", "write", "needed", "cache", "link", "hide"] = "read"
    """`needed` and `cache` can be written, and the writes are thrown away. Where that takes a full copy, a `cache` is
    left out. `link` makes `target` a link to `source`, and `hide` covers a file."""


@dataclass(frozen=True)
class Limits:
    memory_mib: int | None = None
    """None means half of the machine's memory."""
    processes: int = 1024


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    """As the process sees it."""
    env: Mapping[str, str]
    """The whole environment. Nothing is inherited."""
    mounts: Sequence[Mount]
    scratch: Path
    """A folder for this launch alone, which the caller removes."""
    limits: Limits = field(default_factory=Limits)


class Door(Protocol):
    """How one process reaches its gateway."""

    url: str

    def listener(self) -> socket.socket | None:
        """Waits for the socket behind `url`. None means that the process ended before there was one."""

    def close(self) -> None: ...


class Process(Protocol):
    popen: subprocess.Popen[bytes]

    def open_shell(self) -> socket.socket:
        """A socket to the three streams of a new `sh` beside the process, with the same view and the same limits."""

    def overrun(self) -> str | None:
        """Names the limit that the process and its descendants have passed, if any."""

    def kill(self) -> None:
        """Returns once the process and all its descendants are gone."""


class Backend(Protocol):
    enforced: tuple[str, ...]

    def seen(self, mount: Mount) -> Path:
        """The path at which a process finds what is mounted."""

    def open_door(self) -> Door: ...

    def start(self, launch: Launch, streams: tuple[Stream, Stream, Stream], door: Door | None = None) -> Process:
        """Starts a process that dies with the calling thread. `streams` are its stdin, stdout and stderr."""
