"""A bad connection between a browser and a test's own server: a relay on loopback that can be cut or slowed."""

import contextlib
import socket
import socketserver
import threading
import time

_SLOW_BYTES = 37
_SLOW_PAUSE = 0.005


class Link(socketserver.ThreadingTCPServer):
    """`with Link(studio) as link:` can be visited in the studio's place."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.token = f"http://127.0.0.1:{self.server_address[1]}", server.token
        self.slow = False
        """Answers come in pieces so small that they split events."""
        self.down = False
        self._port = server.port
        self._open = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        """Breaks every connection, and refuses new ones until `mend`."""
        self.down = True
        for connection in list(self._open):
            _hang_up(connection)

    def mend(self):
        self.down = False

    def finish_request(self, request, client_address):
        self._open.add(request)
        with contextlib.suppress(OSError):
            if not self.down:
                with socket.create_connection(("127.0.0.1", self._port)) as server:
                    threading.Thread(target=self._pass_on, args=(request, server, False), daemon=True).start()
                    self._pass_on(server, request, True)
        self._open.discard(request)

    def _pass_on(self, source, target, answers):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(_SLOW_BYTES if answers and self.slow else 65536):
                target.sendall(data)
                if answers and self.slow:
                    time.sleep(_SLOW_PAUSE)
        _hang_up(target)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
