"""The host's end of the channel on which a sandbox's first process is asked for a shell."""

import socket


class Shells:
    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair()
        self._ours.setblocking(False)

    def open(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._ours, [b"."], [theirs.fileno()])
        return ours

    def close(self) -> None:
        self._ours.close()
