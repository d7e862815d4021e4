"""A script's only way out. Terret makes each request itself, with no cookie jar, and follows no redirect."""

import asyncio
import contextlib
import re
import secrets
import ssl
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import h11

from terret.browser.origins import ONLY_WEB
from terret.gateway.dialling import Reason, RefusalError, dial, outer_proxy
from terret.gateway.hosts import HostPattern, authority, parse_host, split_authority

MAX_FETCHES = 20
MAX_BODY_BYTES = 1024 * 1024

_SECONDS = 20
_PORTS = {"http": 80, "https": 443}
_URL = re.compile(r"(https?)://([^/?#]*)([^#]*)(?:#.*)?")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_HEADERS = ("accept", "accept-language", "content-type", "if-modified-since", "if-none-match", "range")
"""Any other could carry a credential, or choose another host at the same address."""
_REDIRECTS = (301, 302, 303, 307, 308)


class FetchError(Exception):
    """Becomes the error of the script's `fetch`."""


@dataclass(frozen=True)
class Egress:
    """What the surrounding run may reach. The fields are those of the gateway's proxy."""

    allowed: Collection[HostPattern] = ()
    note: Callable[[str, Reason | None], None] = lambda _target, _reason: None
    environ: Mapping[str, str] = field(default_factory=dict)
    metered: Collection[str] = ()


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class Response:
    status: int
    headers: list[tuple[str, str]]
    body: bytes


@dataclass
class _Run:
    hosts: list[HostPattern]
    approved: Callable[[], bool]
    fetches: int = 0


class Fetcher:
    def __init__(self, egress: Egress) -> None:
        self._egress = egress
        self._runs: dict[str, _Run] = {}

    @contextlib.contextmanager
    def registered(self, hosts: Collection[str], approved: Callable[[], bool]) -> Iterator[str]:
        """Yields the name of one run of a script. `approved` is asked before each of its requests."""
        name = secrets.token_hex(16)
        self._runs[name] = _Run([parse_host(host) for host in hosts], approved)
        try:
            yield name
        finally:
            del self._runs[name]

    async def fetch(self, run_name: str, request: Request) -> Response:
        if (run := self._runs.get(run_name)) is None:
            raise FetchError("No run of a script is registered.")
        if not run.approved():
            raise FetchError("The script is no longer approved.")
        run.fetches += 1
        if run.fetches > MAX_FETCHES:
            raise FetchError(f"A run may fetch {MAX_FETCHES} times.")
        scheme, host, port, path = _destination(request)
        target = authority(host, port)
        try:
            self._check(run, host, port)
            async with asyncio.timeout(_SECONDS):
                reader, writer = await dial(host, port, outer_proxy(self._egress.environ, host, scheme))
                self._egress.note(target, None)
                with contextlib.ExitStack() as stack:
                    stack.callback(writer.transport.abort)
                    if scheme == "https":
                        await writer.start_tls(ssl.create_default_context(), server_hostname=host)
                    http, name = h11.Connection(h11.CLIENT), authority(host, None if port == _PORTS[scheme] else port)
                    writer.write(http.send(_head(request, name, path)) + request.body)
                    return await _read_response(http, reader)
        except RefusalError as refusal:
            self._egress.note(refusal.host, refusal.reason)
            raise FetchError(refusal.message) from None
        except TimeoutError:
            raise FetchError(f"{target} did not answer within {_SECONDS} seconds.") from None
        except (OSError, ValueError, h11.ProtocolError) as error:
            raise FetchError(f"The request to {target} failed: {str(error)[:200]}") from None

    def _check(self, run: _Run, host: str, port: int) -> None:
        """Comes before any lookup, since a query to a name server is a way out too."""
        target = authority(host, port)
        if not any(pattern.matches(host, port) for pattern in run.hosts):
            raise FetchError(f"{target} is not among the script's approved hosts.")
        if host in self._egress.metered:
            raise RefusalError("model-provider", target, f"{host} serves the model, which only the gateway may call.")
        if not any(pattern.matches(host, port) for pattern in self._egress.allowed):
            raise RefusalError("not-allowed", target, f"{target} is not among the hosts that this run may reach.")


def _destination(request: Request) -> tuple[str, str, int, str]:
    if (url := _URL.fullmatch(request.url)) is None:
        raise FetchError(ONLY_WEB)
    if (found := split_authority(url[2])) is None:
        raise FetchError("The URL must name a host plainly, with no user or password.")
    if request.method not in _METHODS:
        raise FetchError(f"The method must be one of {', '.join(_METHODS)}.")
    if any(name.lower() not in _HEADERS for name in request.headers):
        raise FetchError(f"A script sends no credentials, and only these headers: {', '.join(_HEADERS)}.")
    if len(request.body) > MAX_BODY_BYTES:
        raise FetchError(f"The request's body is longer than {MAX_BODY_BYTES:,} bytes.")
    return url[1], found[0], found[1] or _PORTS[url[1]], url[3] if url[3].startswith("/") else f"/{url[3]}"


def _head(request: Request, host: str, path: str) -> h11.Request:
    headers = [("host", host), ("user-agent", "Terret"), ("accept-encoding", "identity"), ("connection", "close")]
    headers += request.headers.items()
    if request.body or request.method not in ("GET", "HEAD"):
        headers.append(("content-length", str(len(request.body))))
    return h11.Request(method=request.method, target=path, headers=headers)


async def _read_response(http: h11.Connection, reader: asyncio.StreamReader) -> Response:
    status, headers, body = 0, [], bytearray()
    while not isinstance(event := http.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            http.receive_data(await reader.read(65536))
        elif isinstance(event, h11.Response):
            status = event.status_code
            headers = [(name.decode(), value.decode("latin-1")) for name, value in event.headers]
            if status in _REDIRECTS:
                raise FetchError(f"A redirect is not followed: {status} to {dict(headers).get('location', '')[:500]}")
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > MAX_BODY_BYTES:
                raise FetchError(f"The response is longer than {MAX_BODY_BYTES:,} bytes.")
        elif not isinstance(event, h11.InformationalResponse):
            raise FetchError("The connection closed before the response ended.")
    return Response(status, [header for header in headers if not header[0].startswith("set-cookie")], bytes(body))
