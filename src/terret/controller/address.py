"""Where the controller of a Terret home is found."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from terret.base.locations import home_folder

PROTOCOL = 1
_SOCKET = "socket"
_MAX_SOCKET_PATH_BYTES = 100


def controller_folder() -> Path:
    return home_folder("controller")


def lock_file() -> Path:
    return controller_folder() / "lock"


def log_file() -> Path:
    return controller_folder() / "controller.log"


@contextmanager
def socket_address() -> Iterator[str]:
    """A name for the socket that the kernel accepts, however long the path of the Terret home is."""
    folder = controller_folder()
    if len(bytes(folder / _SOCKET)) <= _MAX_SOCKET_PATH_BYTES:
        yield str(folder / _SOCKET)
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{_SOCKET}"
    finally:
        os.close(descriptor)
