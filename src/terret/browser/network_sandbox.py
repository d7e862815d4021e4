"""The way from a run's browser to the loopback of the run's own sandbox.

A socket stays in the network where it was made. So a small process in the sandbox makes sockets and hands them out,
and no relay carries the traffic.
"""

import asyncio
import contextlib
import shlex
import socket
from collections.abc import Callable

from terret.browser.network import loopback_addresses, own_server
from terret.gateway.dialling import Streams
from terret.gateway.proxy import NotListeningError

_PATIENCE_SECONDS = 20
_MAKER = """
import socket
host = socket.socket(fileno=0)
host.send(b".")
while family := host.recv(1):
    with socket.socket(family[0]) as made:
        socket.send_fds(host, [b"."], [made.fileno()])
"""


class SandboxRoute:
    def __init__(self, open_shell: Callable[[], socket.socket], python: str, door_port: int) -> None:
        self._open_shell = open_shell
        self._script = f"exec {shlex.join([python, '-I', '-S', '-c', _MAKER])} 2>/dev/null\n"
        self._door_port = door_port
        self._maker: socket.socket | None = None
        self._turn = asyncio.Lock()

    def serves(self, host: str, port: int) -> bool:
        return bool(loopback_addresses(host))

    async def dial(self, host: str, port: int) -> Streams:
        if port == self._door_port:
            raise own_server(host, port)
        for address in loopback_addresses(host):
            with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    made = await self._socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
                    on_failure.callback(made.close)
                    await asyncio.get_running_loop().sock_connect(made, (address, port))
                    streams = await asyncio.open_connection(sock=made)
                on_failure.pop_all()
                return streams
        raise NotListeningError(host, port)

    def close(self) -> None:
        if self._maker:
            self._maker.close()
        self._maker = None

    async def _socket(self, family: socket.AddressFamily) -> socket.socket:
        async with self._turn:
            if self._maker:
                with contextlib.suppress(ConnectionError):  # the agent may have ended it
                    return await self._ask(family)
            return await self._ask(family)

    async def _ask(self, family: socket.AddressFamily) -> socket.socket:
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            if self._maker is None:
                self._maker = self._open_shell()
                self._maker.setblocking(False)
                await loop.sock_sendall(self._maker, self._script.encode())
                await loop.sock_recv(self._maker, 1)  # until then, the shell might read what is meant for the maker
            await loop.sock_sendall(self._maker, bytes([family]))
            made = on_failure.enter_context(await _receive(self._maker))
            if (made.family, made.type) != (family, socket.SOCK_STREAM):
                raise ConnectionError
            made.setblocking(False)
            made.set_inheritable(False)
            on_failure.pop_all()
            return made


async def _receive(channel: socket.socket) -> socket.socket:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    descriptors = socket.recv_fds(channel, 1, 1)[1]
    if len(descriptors) == 1:
        with contextlib.suppress(OSError):
            return socket.socket(fileno=descriptors[0])
    for descriptor in descriptors:
        socket.close(descriptor)
    raise ConnectionError
