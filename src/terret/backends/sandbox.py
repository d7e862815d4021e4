"""What the pipeline asks of a place that runs processes."""

import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, Protocol

from terret.base.errors import RunError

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
class Image:
    """A third party's container image. It keeps its own entry point, so a launch's `argv` are only the arguments."""

    reference: str
    resources: Mapping[str, Any] = field(default_factory=dict)
    shells: bool = True
    """Whether shells may be opened beside it, which takes a container of their own."""


@dataclass(frozen=True)
class Findings:
    """What a backend learns about a launch only once it runs."""

    digest: str | None = None
    """Of the image that was started."""
    isolated: bool | None = None
    """Whether it was shown to have no network. None until that was tried."""
    warnings: tuple[str, ...] = ()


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
    image: Image | None = None
    observer: Callable[[Findings], None] = lambda _findings: None
    """Is called from any thread, and never after `kill` has returned."""


class Door(Protocol):
    """How one process reaches its gateway."""

    url: str

    def listener(self) -> socket.socket | None:
        """Waits for the socket behind `url`. None means that the process ended before there was one."""

    def close(self) -> None: ...


class Handle(Protocol):
    """The part of `subprocess.Popen` that a pod has too."""

    stdin: IO[bytes] | None
    stdout: IO[bytes] | None

    @property
    def returncode(self) -> int | None: ...

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...

    def __enter__(self) -> object: ...

    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...


class Process(Protocol):
    @property
    def popen(self) -> Handle: ...

    def open_shell(self) -> socket.socket:
        """A socket to the three streams of a new `sh` beside the process, with the same view and the same limits."""

    def overrun(self) -> str | None:
        """Names the limit that the process and its descendants have passed, if any."""

    def kill(self) -> None:
        """Returns once the process and all its descendants are gone, and what they wrote is in the mounts' sources."""

    def fault(self) -> RunError | None:
        """After `kill`: what the place did to the process, if it is to blame for its end."""


class Backend(Protocol):
    enforced: tuple[str, ...]
    image_python: Path | None
    """Set if processes run elsewhere, in an image that has its own toolchains, and Terret under this interpreter."""

    def seen(self, mount: Mount) -> Path:
        """The path at which a process finds what is mounted."""

    def open_door(self) -> Door: ...

    def start(self, launch: Launch, streams: tuple[Stream, Stream, Stream], door: Door | None = None) -> Process:
        """Starts a process that dies with the calling thread. `streams` are its stdin, stdout and stderr."""
