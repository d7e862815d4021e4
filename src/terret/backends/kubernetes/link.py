"""The gateway's end of one pod's link. Other pods may reach its port, and get nothing without a secret."""

import contextlib
import hashlib
import secrets
import socket
import threading
from collections.abc import Callable, Collection

from terret.backends.kubernetes.inside.wire import SECRET_LENGTH, WELCOME, hang_up, in_background, tuned

Handler = Callable[[socket.socket], object]
MAX_LINE_BYTES = 16 * 1024 * 1024

_MAX_CONNECTIONS = 256
_GREETING_SECONDS = 30


class Link:
    def __init__(self, host: str) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener, self._canary = (socket.create_server((host, 0), family=family) for _ in range(2))
        self._canary.setblocking(False)
        self.address: tuple[str, int] = (host, self._listener.getsockname()[1])
        self.canary_port: int = self._canary.getsockname()[1]
        """It listens, and the pod's network policy forbids it."""
        self._handlers: dict[bytes, tuple[Handler, bool]] = {}
        self._open: set[socket.socket] = set()
        self._lock = threading.Lock()
        in_background(self._accept)

    def admit(self, handler: Handler, once: bool = True) -> str:
        """Returns the secret that leads to `handler`. It runs in a thread, and its connection ends when it returns."""
        secret = secrets.token_hex(SECRET_LENGTH // 2)
        with self._lock:
            self._handlers[hashlib.sha256(secret.encode()).digest()] = handler, once
        return secret

    def canary_was_reached(self) -> bool:
        try:
            self._canary.accept()[0].close()
        except BlockingIOError:
            return False
        return True

    def close(self, sparing: Collection[socket.socket] = ()) -> None:
        with self._lock:
            self._handlers.clear()
            for connection in (self._listener, *self._open):
                if connection not in sparing:
                    hang_up(connection)
        self._canary.close()

    def _accept(self) -> None:
        with self._listener:
            while True:
                with contextlib.suppress(ConnectionError):
                    connection = self._listener.accept()[0]
                    with self._lock:
                        if len(self._open) >= _MAX_CONNECTIONS:
                            connection.close()
                            continue
                        self._open.add(connection)
                    in_background(self._serve, connection)

    def _serve(self, connection: socket.socket) -> None:
        try:
            connection.settimeout(_GREETING_SECONDS)
            secret = b""
            while len(secret) < SECRET_LENGTH and (more := connection.recv(SECRET_LENGTH - len(secret))):
                secret += more
            with self._lock:
                handler, once = self._handlers.get(key := hashlib.sha256(secret).digest(), (None, False))
                if once:
                    del self._handlers[key]
            if handler:
                tuned(connection).sendall(WELCOME)
                handler(connection)
        finally:
            with self._lock:
                self._open.discard(connection)
            connection.close()
