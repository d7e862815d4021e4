"""How Terret's browser knows Terret's own servers, of whichever home: they could approve, or run code."""

import contextlib
import socket
from collections.abc import Iterator

BROWSER_HEADER = "x-terret-browser"
"""The browser's proxy adds it to requests for nearby hosts, so that a server behind a forwarded port can refuse."""


@contextlib.contextmanager
def own_port(port: int) -> Iterator[None]:
    """Marks a loopback port with an abstract socket, which ends with the process. Only Linux has those."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as mark:
        with contextlib.suppress(OSError):
            mark.bind(_name(port))
        yield


def is_own_port(port: int) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_name(port)) == 0


def _name(port: int) -> str:
    return f"\0terret-server-{port}"
