"""Talking to the controller from a short command. It imports nothing heavy."""

import contextlib
import json
import socket
import time
from collections.abc import Generator
from typing import IO, Any

from terret.base.errors import RefusedError, TerretError
from terret.controller.address import PROTOCOL, lock_file, log_file, own_process, socket_address, try_lock

Message = dict[str, Any]

ENDED_EARLY = "The controller ended before it had answered."

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.02
_START_ATTEMPTS = 3
_NUDGE_SECONDS = 2


class NoControllerError(RefusedError):
    def __init__(self, message: str) -> None:
        super().__init__("no-controller", message, "Start one with `terret controller --local`.")


def stream(method: str, params: Message | None = None, timeout: float | None = None) -> Generator[Message, None, None]:
    """Sends one request and yields its replies. Closing the generator cancels the handler."""
    with _connect(timeout) as connection, connection.makefile("rb") as lines:
        with contextlib.suppress(ConnectionError):
            connection.sendall(request_line(method, params or {}))
        while "end" not in (frame := _frame(lines)):
            yield reply_of(frame)


def request_line(method: str, params: Message) -> bytes:
    return json.dumps({"protocol": PROTOCOL, "method": method, "params": params}).encode() + b"\n"


def reply_of(frame: Message) -> Message:
    """Raises the error that the frame holds instead, if any."""
    if error := frame.get("error"):
        kind = RefusedError if error["exitCode"] == RefusedError.exit_code else TerretError
        raise kind(error["code"], error["message"], error["next"])
    reply: Message = frame["reply"]
    return reply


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

    nothing, started, attempts = subprocess.DEVNULL, None, 0
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_running():
        # Another controller may hold the lock while it starts or winds up.
        wanted = (started is None or started.poll() is not None) and _lock_is_free()
        if (attempts := attempts + wanted) > _START_ATTEMPTS or time.monotonic() > deadline:
            advice = f"Read {log_file()}, or run `terret controller --local` to see why."
            raise RefusedError("no-controller", "The controller did not start.", advice)
        if wanted:
            command = own_process("terret", "controller", "--local")
            started = subprocess.Popen(**command, stdin=nothing, stdout=nothing, stderr=nothing)
        time.sleep(_POLL_SECONDS)
    return started is not None


def stop() -> bool:
    """Ends the controller, and waits until it has let go of the Terret home. False if none was running."""
    try:
        ask("stop", timeout=_PATIENCE_SECONDS)
    except NoControllerError:
        return False
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _lock_is_free():
        if time.monotonic() > deadline:
            raise RefusedError("still-running", "The controller has not stopped yet.", f"Read {log_file()}.")
        time.sleep(_POLL_SECONDS)
    return True


def _lock_is_free() -> bool:
    if lock := try_lock(lock_file()):
        lock.close()
    return lock is not None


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


def _frame(lines: IO[bytes]) -> Message:
    try:
        frame: Message = json.loads(lines.readline())
    except TimeoutError:
        raise RefusedError("controller-silent", "The controller does not answer.", f"Read {log_file()}.") from None
    except (ConnectionError, ValueError):
        raise NoControllerError(ENDED_EARLY) from None
    return frame
