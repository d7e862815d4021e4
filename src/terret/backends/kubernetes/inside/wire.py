"""The link's connections. The pod opens each one, and begins it with a secret that says what it is for."""

import contextlib
import io
import json
import socket
import threading
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DOOR_PORT = 29170
ALIVE_PORT = 29171
VOLUMES = "/volumes"
SCRATCH = "scratch"
GATE = f"{VOLUMES}/{SCRATCH}/gate"
SECRET_LENGTH = 64
WELCOME = b"+"
CHUNK = 256 * 1024

_DIAL_SECONDS = 60


class LinkError(OSError):
    """The other end is gone, or sent what it may not."""


class Channel:
    """Messages of JSON, one to a line, each of which may be followed by raw bytes."""

    def __init__(self, connection: socket.socket, max_line: int = -1) -> None:
        self.connection = connection
        self.reader = io.BufferedReader(socket.SocketIO(connection, "r"), CHUNK)
        self.writer = io.BufferedWriter(socket.SocketIO(connection, "w"), CHUNK)
        self._max_line = max_line

    def send(self, message: "dict[str, Any]", flush: bool = True) -> None:
        self.writer.write(json.dumps(message).encode() + b"\n")
        if flush:
            self.writer.flush()

    def receive(self) -> "dict[str, Any]":
        if not (line := self.reader.readline(self._max_line)):
            raise LinkError("the connection ended")
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(line), dict):
                return message
        raise LinkError("it sent a malformed message")


def dial(address: tuple[str, int], secret: str) -> socket.socket:
    connection = socket.create_connection(address, _DIAL_SECONDS)
    connection.sendall(secret.encode())
    if connection.recv(1) != WELCOME:
        connection.close()
        raise LinkError("the gateway does not know this pod")
    return tuned(connection)


def tuned(connection: socket.socket) -> socket.socket:
    """It sends at once, and fails within a minute if the other end's node is gone."""
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 20), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 6)):
        connection.setsockopt(socket.IPPROTO_TCP, option, value)
    return connection


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    """A broken connection ends the work, and is nobody's error."""

    def quietly() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    return thread


def hang_up(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(how)


def splice(one: socket.socket, other: socket.socket) -> None:
    """Carries bytes both ways until both directions have ended, and closes the sockets."""
    with one, other:
        back = in_background(_carry, other, one)
        _carry(one, other)
        back.join()


def _carry(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(CHUNK):
            target.sendall(data)
    hang_up(target, socket.SHUT_WR)
