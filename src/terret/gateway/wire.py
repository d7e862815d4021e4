"""HTTP/1.1 on a given socket. A general server takes tenths of a second to start and stop; this takes none."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

import h11

from terret.gateway.calls import MAX_BODY_BYTES, too_large

Headers = Iterable[tuple[bytes, bytes]]

_MAX_CONNECTIONS = 256
_READ_BYTES = 256 * 1024


class Exchange:
    """One request and its response. A response that is left unfinished closes the connection."""

    def __init__(self, peer: "_Peer", request: h11.Request) -> None:
        self.method = request.method.decode()
        self.target = request.target.decode()
        if self.target.startswith(own := f"http://{peer.own_address}/"):
            self.target = self.target[len(own) - 1 :]
        self.headers: list[tuple[bytes, bytes]] = list(request.headers)
        self._peer = peer

    @property
    def started(self) -> bool:
        return self._peer.http.our_state is not h11.SEND_RESPONSE

    def header(self, name: bytes) -> bytes:
        return b",".join(value for key, value in self.headers if key == name)

    async def read_body(self) -> bytes:
        """From then on, the handler is cancelled if the client goes away."""
        if int(self.header(b"content-length") or 0) > MAX_BODY_BYTES:
            raise too_large()
        body = bytearray()
        async for chunk in self.read_chunks():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large()
        return bytes(body)

    async def read_chunks(self) -> AsyncIterator[bytes]:
        """The body, of any size, as it arrives. After it, the handler is cancelled if the client goes away."""
        if self._peer.http.they_are_waiting_for_100_continue:
            await self._peer.send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := await self._peer.next_event(), h11.Data):
            yield bytes(event.data)
        self._peer.watch()

    async def open_tunnel(self) -> tuple[socket.socket, bytes]:
        """Accepts a CONNECT. Returns the client's socket, until the handler ends, and what it has sent already."""
        return self._peer.connection, await self._peer.accept_connect()

    async def start(self, status: int, headers: Headers) -> None:
        await self._peer.send(h11.Response(status_code=status, headers=list(headers)))

    async def write(self, data: bytes) -> None:
        if data and self.method != "HEAD":
            await self._peer.send(h11.Data(data))

    async def finish(self) -> None:
        await self._peer.send(h11.EndOfMessage())

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.write(body)
        await self.finish()


Handler = Callable[[Exchange], Awaitable[None]]


class _Peer:
    def __init__(self, connection: socket.socket) -> None:
        self.http = h11.Connection(h11.SERVER)
        self.connection = connection
        self.own_address = "{}:{}".format(*connection.getsockname())
        self._loop = asyncio.get_running_loop()

    async def serve(self, handle: Handler) -> None:
        with contextlib.suppress(OSError, h11.RemoteProtocolError):
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while isinstance(request := await self.next_event(), h11.Request):
                # A client that ignores NO_PROXY asks the proxy for the way to this very port.
                if (request.method, request.target) == (b"CONNECT", self.own_address.encode()):
                    early, self.http = await self.accept_connect(), h11.Connection(h11.SERVER)
                    if early:
                        self.http.receive_data(early)
                    continue
                try:
                    await handle(Exchange(self, request))
                finally:
                    self._loop.remove_reader(self.connection)
                # Closing on a body that is still being sent would lose the client its error response.
                while self.http.our_state is h11.DONE and self.http.their_state is h11.SEND_BODY:
                    await self.next_event()
                if self.http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                    break
                self.http.start_next_cycle()

    async def accept_connect(self) -> bytes:
        while isinstance(await self.next_event(), h11.Data):
            pass
        await self.send(h11.Response(status_code=200, headers=[], reason=b"Connected"))
        return self.http.trailing_data[0]

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            await asyncio.sleep(0)  # a socket that is always ready must not starve the loop
            self.http.receive_data(await self._loop.sock_recv(self.connection, _READ_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        await self._loop.sock_sendall(self.connection, self.http.send(event) or b"")

    def watch(self) -> None:
        self._loop.add_reader(self.connection, self._check, asyncio.current_task())

    def _check(self, task: "asyncio.Task[object] | None") -> None:
        self._loop.remove_reader(self.connection)
        with contextlib.suppress(OSError):
            if self.connection.recv(1, socket.MSG_PEEK):
                return  # the client's next request
        if task:
            task.cancel()


@contextlib.asynccontextmanager
async def serve(listener: socket.socket, handle: Handler) -> AsyncIterator[None]:
    """Serves until the block ends, then cancels the handlers and raises any bug of theirs. `listener` stays open."""
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()
    bugs: list[BaseException] = []

    def accept() -> None:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        if len(tasks) >= _MAX_CONNECTIONS:
            connection.close()
            return
        connection.setblocking(False)
        tasks.add(task := loop.create_task(_Peer(connection).serve(handle)))
        task.add_done_callback(lambda _: close(task, connection))

    def close(task: asyncio.Task[None], connection: socket.socket) -> None:
        loop.remove_reader(connection)
        loop.remove_writer(connection)
        connection.close()
        tasks.discard(task)
        if not task.cancelled() and (bug := task.exception()) and not bugs:
            bugs.append(bug)

    listener.setblocking(False)
    descriptor = listener.fileno()
    loop.add_reader(descriptor, accept)
    try:
        yield
    finally:
        loop.remove_reader(descriptor)
        while tasks:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.05)
    if bugs:
        raise bugs[0]
