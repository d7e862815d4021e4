"""What every request passes before a route sees it. These servers run code, and any web page can address loopback."""

import hmac
import ipaddress
import re
from collections.abc import Callable, Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from terret.base.errors import TerretError, error_json
from terret.base.own_ports import BROWSER_HEADER
from terret.web.api.replies import ApiError

MAX_BODY_BYTES = 8 * 1024 * 1024
CSP = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": CSP,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Any port, because a forwarded one differs from the one that is bound.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?")
_IMPLIED_PORTS = {"http": ":80", "https": ":443"}


def error_response(status: int, error: TerretError) -> JSONResponse:
    body = {"error": error_json(error)}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def checked_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        message = "The token is empty, or holds a space or a character outside ASCII."
        raise TerretError("bad-token", message, "Make one with `openssl rand -hex 32`.")
    return token


def exact_origin(text: str) -> str:
    """The origin as a browser sends it. Raises TerretError for a wildcard, `null` or a path."""
    if not (match := _ORIGIN.fullmatch(text.lower())):
        message = f"{text!r} is not one exact origin."
        raise TerretError("bad-origin", message, "Give a scheme, a host and a port, such as http://localhost:3000.")
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == _IMPLIED_PORTS.get(scheme) else port}"


class Guard:
    """Checks the host, origin, token, content type and size, adds the security headers, and answers `/healthz`.

    `is_public` names the paths that may be read without the token. With no `token`, only this machine is served.
    `any_host` is for an app that someone else binds and names; a rebound name still fails as an origin.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        allow_origins: Iterable[str] = (),
        is_public: Callable[[str], bool] = lambda path: False,
        any_host: bool = False,
    ) -> None:
        self._app = app
        self._token = None if token is None else checked_token(token).encode()
        self._origins = frozenset(map(exact_origin, allow_origins))
        self._is_public = is_public
        self._any_host = any_host
        self._admit_across_origins = CORSMiddleware(
            self._admit, self._origins, allow_methods=("GET", "POST"), allow_headers=("*",)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._check_address(Headers(scope=scope))
        except ApiError as refusal:
            return await error_response(refusal.status, refusal)(scope, receive, send_with_headers)
        admit = self._admit_across_origins if self._origins else self._admit
        return await admit(scope, receive, send_with_headers)

    def _check_address(self, headers: Headers) -> None:
        if BROWSER_HEADER in headers:
            raise ApiError(403, "own-server", "Terret's own servers cannot be browsed by agents.", "Leave it alone.")
        host = ",".join(headers.getlist("host")).lower()
        is_loopback = _LOOPBACK_HOST.fullmatch(host)
        if not is_loopback and not self._any_host:
            raise ApiError(403, "bad-host", "This server answers only to loopback names.", "Use 127.0.0.1.")
        for origin in headers.getlist("origin"):
            if origin not in self._origins and not (is_loopback and origin == f"http://{host}"):
                advice = "Name the page's origin in `terret serve --allow-origin`, or in `allow_origins`."
                raise ApiError(403, "bad-origin", "Pages of that origin may not call this server.", advice)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        reads = request.method in ("GET", "HEAD")
        if reads and path == "/healthz":
            return await JSONResponse({"ok": True})(scope, receive, send)
        try:
            if not (reads and self._is_public(path)):
                self._check_caller(request)
            unread: list[Message] = [{"type": "http.request", "body": await _json_body(request)}]
        except ApiError as refusal:
            return await error_response(refusal.status, refusal)(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _check_caller(self, request: Request) -> None:
        if self._token is None:
            if request.client and _is_remote(request.client.host):
                message = "This app has no token, so it serves only its own machine."
                raise ApiError(401, "unauthorized", message, "Give it a `token`.")
            return
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(offered.strip().encode(), self._token):
            advice = "Send `Authorization: Bearer TOKEN`, with the token of the start URL or of TERRET_TOKEN."
            raise ApiError(401, "unauthorized", "The token is missing or wrong.", advice)


def _is_remote(peer: str) -> bool:
    try:
        return not ipaddress.ip_address(peer.removeprefix("::ffff:")).is_loopback
    except ValueError:  # a Unix socket, or a caller in this process
        return False


async def _json_body(request: Request) -> bytes:
    """A form cannot send this content type, and a script of another origin must ask first."""
    is_json = request.headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
    not_json = ApiError(415, "not-json", "The body must be JSON.", "Send `Content-Type: application/json`.")
    too_large = ApiError(413, "too-large", f"The body is larger than {MAX_BODY_BYTES:,} bytes.", "Send less.")
    if request.method in ("POST", "PUT", "PATCH") and not is_json:
        raise not_json
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    if body and not is_json:
        raise not_json
    return bytes(body)
