"""Runs inside a sandbox, with a port as its argument, and joins its standard streams to that port.

It waits until something listens there, and then writes one byte before any of the server's.
"""

import contextlib
import os
import select
import socket
import sys


def main() -> None:
    while (server := socket.socket()).connect_ex(("127.0.0.1", int(sys.argv[1]))):
        server.close()
        if select.select([0], [], [], 0.02)[0]:
            return
    os.write(1, b".")
    with contextlib.suppress(OSError), open(1, "wb") as output:
        while True:
            source = select.select([0, server.fileno()], [], [])[0][0]
            if not (data := os.read(source, 65536)):
                return
            if source == 0:
                server.sendall(data)
            else:
                output.write(data)
                output.flush()


if __name__ == "__main__":
    main()
