"""A network with no way out, on which every address and name leads to the test's own servers."""

import contextlib
import os
import socket
import ssl
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PUBLIC, PUBLIC_V6, PRIVATE, LINK_LOCAL = "11.0.0.7", "2a00:7::7", "10.7.7.7", "169.254.7.7"
OUTER_PROXY_PORT = 3128
_PORTS = (80, 443, 8080, OUTER_PROXY_PORT)

_SET_UP = f"""
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
for address in {PUBLIC} {PRIVATE} {LINK_LOCAL}; do ip address add $address dev lo; done
ip address add {PUBLIC_V6} dev lo nodad || true
mount --bind hosts /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
mount --bind host.conf /etc/host.conf || true
if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
exec "$@"
"""
# Sockets stay on the network where they were made, so the servers can run in the test's own process.
_HAND_OVER = f"""
import socket, sys
both = socket.has_dualstack_ipv6()
family = socket.AF_INET6 if both else socket.AF_INET
listeners = [socket.create_server(("", port), family=family, dualstack_ipv6=both) for port in {_PORTS}]
line = socket.socket(fileno=0)
socket.send_fds(line, [b"."], [listener.fileno() for listener in listeners])
line.recv(1)
"""


@dataclass
class Visit:
    method: str
    host: str
    path: str
    headers: dict
    body: bytes


class Island:
    """While it is open, `user` runs Terret there. `names` maps each name to its addresses.

    `sites[HOST]` takes a Visit, and returns a status, headers and a body. Other hosts answer with their own name.
    """

    def __init__(self, user, names):
        self.sites, self.visits, self.tunnels = {}, [], []
        self._user, self._names = user, names
        self._folder = user.folder / "island"
        self.authority = self._folder / "authority.pem"
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        self._write_files()
        root = os.geteuid() == 0
        ours, theirs = socket.socketpair()
        unshare = ["unshare", "--net", "--mount", *([] if root else ["--map-root-user"])]
        with theirs:
            command = [*unshare, "sh", "-ec", _SET_UP, "sh", sys.executable, "-IS", "-c", _HAND_OVER]
            holder = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder, stdin=theirs))
        descriptors = socket.recv_fds(self._stack.enter_context(ours), 1, len(_PORTS))[1]
        assert len(descriptors) == len(_PORTS), "the network could not be set up"
        for port, descriptor in zip(_PORTS, descriptors, strict=True):
            self._serve(port, socket.socket(fileno=descriptor))
        enter = f"nsenter -t {holder.pid} --net --mount {'' if root else '--user --preserve-credentials'}"
        self._user.launcher = ["sh", "-c", f'exec {enter} env -C "$PWD" "$@"', "sh", *self._user.launcher]
        self._user.env |= dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"), str(self.authority))
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _write_files(self):
        self._folder.mkdir()
        lines = [f"{address} {name}\n" for name, addresses in self._names.items() for address in addresses]
        (self._folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
        (self._folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (self._folder / "host.conf").write_text("multi on\n")
        new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        names = ",".join(f"DNS:{name}" for name in self._names)
        for rest in (
            "-subj /CN=Island -keyout authority.key -out authority.pem -addext keyUsage=critical,keyCertSign",
            "-subj /CN=Site -keyout site.key -out site.pem -CA authority.pem -CAkey authority.key "
            f"-addext subjectAltName={names} -addext basicConstraints=critical,CA:FALSE",
        ):
            self._user.run(*f"{new} {rest}".split(), cwd=self._folder)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self._folder / "site.pem", self._folder / "site.key")

    def _serve(self, port, listener):
        server = _Server(("", port), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.island, server.secure = listener, self, port == 443
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._stack.callback(server.server_close)
        self._stack.callback(server.shutdown)


class _Server(ThreadingHTTPServer):
    def finish_request(self, request, address):
        wrap = self.island.tls.wrap_socket
        with contextlib.suppress(OSError), wrap(request, server_side=True) if self.secure else request as connection:
            _Handler(connection, address, self)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        island, headers = self.server.island, {name.lower(): value for name, value in self.headers.items()}
        visit = Visit(self.command, headers["host"], self.path, headers, self._body())
        island.visits.append(visit)
        site = island.sites.get(visit.host, lambda visit: (200, {}, f"Hello from {visit.host}".encode()))
        status, headers, body = site(visit)
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_POST = do_HEAD = do_GET

    def do_CONNECT(self):
        """As a company's proxy, but one that is itself the site at the other end."""
        self.server.island.tunnels.append((self.path, self.headers["proxy-authorization"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        with self.server.island.tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)

    def _body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass
