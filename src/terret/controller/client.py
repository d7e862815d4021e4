"""Talking to the controller from a short command. It imports nothing heavy."""

import contextlib
import json
import os
import socket
import sys
import time
from collections.abc import Generator
from typing import Any

from terret.base.errors import RefusedError, TerretError
from terret.base.files import locked
from terret.base.locations import terret_home
from terret.controller.address import PROTOCOL, controller_folder, lock_file, log_file, socket_address

Message = dict[str, Any]

_START_SECONDS = 60
_NUDGE_SECONDS = 2


class NoControllerError(RefusedError):
    def __init__(self, message: str) -> None:
        super().__init__("no-controller", message, "Start one with `terret controller --local`.")


def stream(method: str, params: Message | None = None, timeout: float | None = None) -> Generator[Message, None, None]:
    """Sends one request and yields its replies. Closing the generator cancels the handler."""
    with _connect(timeout) as connection, connection.makefile("rb") as lines:
        with contextlib.suppress(ConnectionError):
            request = {"protocol": PROTOCOL, "method": method, "params": params or {}}
            connection.sendall(json.dumps(request).encode() + b"\n")
        while "end" not in (frame := _frame(lines)):
            if error := frame.get("error"):
                kind = RefusedError if error["exitCode"] == RefusedError.exit_code else TerretError
                raise kind(error["code"], error["message"], error["next"])
            yield frame["reply"]


def ask(method: str, params: Message | None = None, timeout: float | None = None) -> Message:
    """The last reply to one request, or an empty one."""
    return [{}, *stream(method, params, timeout)][-1]


def is_running() -> bool:
    try:
        _connect(_NUDGE_SECONDS).close()
    except NoControllerError:
        return False
    return True


def nudge() -> bool:
    """Tells the controller that resources changed. Returns whether one is running."""
    try:
        ask("wake", timeout=_NUDGE_SECONDS)
    except TerretError as error:
        return not isinstance(error, NoControllerError)
    return True


def ensure_running() -> bool:
    """Starts a controller in the background, with this process's environment, unless one runs. True if it did."""
    if is_running():
        return False
    import subprocess

    nothing = subprocess.DEVNULL
    started = subprocess.Popen(
        [sys.executable, "-P", "-m", "terret", "controller", "--local"],
        cwd=controller_folder(),
        env=os.environ | {"TERRET_HOME": str(terret_home())},
        stdin=nothing,
        stdout=nothing,
        stderr=nothing,
        start_new_session=True,
    )
    deadline = time.monotonic() + _START_SECONDS
    while not is_running():
        if started.poll() is not None:
            deadline = min(deadline, time.monotonic() + _NUDGE_SECONDS)  # it may have lost the lock to another
        if time.monotonic() > deadline:
            advice = f"Read {log_file()}, or run `terret controller --local` to see why."
            raise RefusedError("no-controller", "The controller did not start.", advice)
        time.sleep(0.02)
    return True


def stop() -> bool:
    """Ends the controller, and waits until it has let go of the Terret home. False if none was running."""
    try:
        ask("stop", timeout=_START_SECONDS)
    except NoControllerError:
        return False
    with locked(lock_file()):
        return True


def _connect(timeout: float | None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        with socket_address() as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise NoControllerError("No controller is running.") from None
    return connection


def _frame(lines: Any) -> Message:
    try:
        frame: Message = json.loads(lines.readline())
    except TimeoutError:
        raise RefusedError("controller-silent", "The controller does not answer.", f"Read {log_file()}.") from None
    except (ConnectionError, ValueError):
        raise NoControllerError("The controller ended before it had answered.") from None
    return frame
