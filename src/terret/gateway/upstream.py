"""Sending calls to a real provider, with the real key."""

import asyncio
import contextlib
import ipaddress
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from terret.gateway.calls import Call
from terret.gateway.models import Endpoint
from terret.gateway.source import Cut, Reply, Unreachable

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 15
_SILENCE_SECONDS = 900

_CONNECTION_HEADERS = frozenset(
    b"connection keep-alive proxy-connection proxy-authenticate proxy-authorization te trailer transfer-encoding "
    b"upgrade content-length content-encoding".split()
)
# Besides credentials: what would choose another account, route or method, or hide the usage.
_REQUEST_HEADERS_DROPPED = _CONNECTION_HEADERS | frozenset(
    b"host expect accept-encoding content-type authorization x-api-key x-goog-api-key api-key cookie "
    b"openai-organization openai-project anthropic-workspace-id anthropic-user-profile-id x-goog-user-project "
    b"x-goog-fieldmask forwarded x-forwarded-host x-original-url x-rewrite-url x-http-method-override x-http-method "
    b"x-method-override".split()
)
_RESPONSE_HEADERS_DROPPED = _CONNECTION_HEADERS | {b"set-cookie", b"location", b"alt-svc", b"www-authenticate"}


class Upstream:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._headers = [
            (b"content-type", b"application/json"),
            (b"accept-encoding", b"identity"),
            *((name.encode(), value.encode()) for name, value in endpoint.headers),
        ]
        # The imports and the certificates load while the runtime starts.
        self._client = asyncio.get_running_loop().run_in_executor(None, _make_client, endpoint.url)

    @contextlib.asynccontextmanager
    async def send(self, call: Call, headers: Sequence[tuple[bytes, bytes]]) -> AsyncIterator[Reply]:
        client = self._client.result() if self._client.done() else await asyncio.shield(self._client)
        if isinstance(client, str):
            raise Unreachable(client)
        import httpx2

        passed = [(name, value) for name, value in headers if name not in _REQUEST_HEADERS_DROPPED]
        try:
            request = httpx2.Request("POST", self._url(call), headers=passed + self._headers, content=call.data)
            request.extensions["timeout"] = client.timeout.as_dict()
            async with contextlib.aclosing(await client.send(request, stream=True)) as response:
                received = [(name.lower(), value) for name, value in response.headers.raw]
                kept = [(name, value) for name, value in received if name not in _RESPONSE_HEADERS_DROPPED]
                async with contextlib.aclosing(_chunks(response)) as chunks:
                    yield Reply(response.status_code, kept, chunks)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
            raise Unreachable(str(error) or "the connection timed out") from None
        except (httpx2.HTTPError, ssl.SSLError):
            raise Cut from None

    async def close(self) -> None:
        if self._client.done() and not isinstance(client := self._client.result(), str):
            await client.aclose()

    def _url(self, call: Call) -> str:
        route = call.route
        if route.model:
            path = f"/{route.version}/models/{quote(route.model)}:{route.action}"
        else:
            path = f"/v1{route.action}" if route.api == "anthropic" else route.action
        query = "&".join(filter(None, (self._endpoint.query, route.query)))
        return self._endpoint.url + path + (f"?{query}" if query else "")


async def _chunks(response: "httpx2.Response") -> AsyncGenerator[bytes]:
    import httpx2

    try:
        async with contextlib.aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                yield chunk
    except (httpx2.HTTPError, ssl.SSLError):
        raise Cut from None


def _make_client(url: str) -> "httpx2.AsyncClient | str":
    """The client, or why there can be none."""
    import anyio
    import httpx2

    # anyio would load its asyncio backend during the first request.
    anyio.run(anyio.sleep, 0)
    try:
        return httpx2.AsyncClient(
            verify=httpx2.create_ssl_context() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not _is_loopback(urlsplit(url).hostname or ""),
            follow_redirects=False,
            timeout=httpx2.Timeout(_SILENCE_SECONDS, connect=_CONNECT_SECONDS),
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        # The error's own text may hold a proxy's password.
        return f"the proxy or certificate settings in the environment are unusable ({type(error).__name__})"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
