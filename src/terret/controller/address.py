"""Where the controller of a Terret home is found, and where its processes start."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from terret.base.locations import home_folder, terret_home
from terret.base.locks import take_lock

PROTOCOL = 1
_SOCKET = "socket"
_MAX_SOCKET_PATH_BYTES = 100


def controller_folder() -> Path:
    return home_folder("controller")


def lock_file() -> Path:
    return controller_folder() / "lock"


def log_file() -> Path:
    return controller_folder() / "controller.log"


def workers_folder() -> Path:
    """A worker holds the lock of the file here that it prints to, for as long as it lives."""
    return home_folder("controller", "workers")


def try_lock(path: Path) -> IO[bytes] | None:
    """The file, open for appending and locked until every copy of it is closed. None if another holds the lock."""
    file = open(path, "ab")  # noqa: SIM115
    if not take_lock(file):
        file.close()
        return None
    return file


def own_process(module: str, *arguments: str) -> dict[str, Any]:
    """Popen's arguments for a process of this Terret and this home, apart from the caller's folder and terminal."""
    return {
        "args": [sys.executable, "-P", "-m", module, *arguments],
        "cwd": controller_folder(),
        "env": os.environ | {"TERRET_HOME": str(terret_home())},
        "start_new_session": True,
    }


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
