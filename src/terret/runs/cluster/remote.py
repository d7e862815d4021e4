"""The way to an installation's gateway: the API server's service proxy, with the user's kubeconfig.

The gateway answers in JSON, streams one JSON object a line, and refuses with `{"error": {code, message, next}}`.
"""

import base64
import contextlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.backends.kubernetes.api import load_config
from terret.base.errors import RefusedError, TerretError

if TYPE_CHECKING:
    from httpx2 import Response
    from lightkube.config.kubeconfig import SingleConfig

    from terret.runs.details import ClusterPlace

SERVICE, PORT = "terret-gateway", "http"
TOKEN_SECRET, TOKEN_KEY, TOKEN_HEADER = "terret-token", "token", "X-Terret-Token"
HEARTBEAT_SECONDS = 10
"""A stream sends an empty line at least this often, so that no proxy on the way takes it for idle."""

_PATIENCE_SECONDS = 60.0
_MAX_ANSWER_BYTES = 64 * 1024 * 1024
_INSTALL = "Choose its namespace in your kubeconfig, or install it: see `terret cluster manifests -h`."


class UnreachableError(RefusedError):
    """No answer came, or it broke off. The request may have taken effect all the same."""

    def __init__(self, detail: object) -> None:
        advice = f"Check `kubectl cluster-info` and `kubectl get deployment {SERVICE}`."
        super().__init__("cluster-unreachable", f"Terret in the cluster does not answer: {detail}", advice)


class Remote:
    """One installation. Any thread may use it. Every method raises TerretError, and nothing of the HTTP library's."""

    def __init__(self, patience: float = _PATIENCE_SECONDS, place: "ClusterPlace | None" = None) -> None:
        """`patience` bounds each wait for further bytes. Without `place`, it is the kubeconfig's current one."""
        config = _config_of(place) if place else load_config()
        import httpx2
        from lightkube import ConfigError
        from lightkube.config.client_adapter import Client, ConnectionParams

        self.server: str = config.cluster.server
        self.namespace = place["namespace"] if place else config.namespace
        self.context = config.context_name
        try:
            self._http = Client(config, ConnectionParams(timeout=httpx2.Timeout(patience, connect=min(patience, 10))))
        except (ConfigError, OSError, AssertionError) as error:
            advice = "Check it with `kubectl cluster-info`."
            raise TerretError("no-cluster", f"The kubeconfig cannot be used: {error}", advice) from None

    def __enter__(self) -> "Remote":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connected(self) -> "Remote":
        """Itself, once it is known that Terret is installed there and that the user may use it."""
        try:
            _ = self._token
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        self._http.close()

    def ask(self, method: str, path: str, **options: Any) -> Any:
        """The gateway's JSON answer, or None if it is empty. `options` are httpx's: `json`, `params`, `content`."""
        with self.opened(method, path, **options) as response:
            return _parse(_body(response))

    def stream(self, method: str, path: str, **options: Any) -> Iterator[dict[str, Any]]:
        """Yields each object as it comes, and an empty one for a heartbeat. A line with an `error` raises it."""
        with self.opened(method, path, **options) as response:
            held = b""
            for chunk in response.iter_bytes():
                *lines, held = (held + chunk).split(b"\n")
                if len(held) > _MAX_ANSWER_BYTES:
                    raise _too_large()
                for frame in (_parse(line) or {} for line in lines):
                    if not isinstance(frame, dict):
                        raise _garbled()
                    if "error" in frame:
                        raise _own_error(frame, 409) or _garbled()
                    yield frame

    def download(self, path: str, target: Path, limit: int) -> None:
        with self.opened("GET", path) as response, open(target, "wb") as file:
            for chunk in response.iter_bytes():
                if file.tell() + len(chunk) > limit:
                    raise _too_large()
                file.write(chunk)

    def opened(self, method: str, path: str, **options: Any) -> "contextlib.AbstractContextManager[Response]":
        """A successful response of the gateway, whose body is still to be read. `path` starts with a slash."""
        proxy = f"/api/v1/namespaces/{self.namespace}/services/{SERVICE}:{PORT}/proxy"
        headers = {TOKEN_HEADER: self._token, **options.pop("headers", {})}
        return self._send(method, proxy + path, headers=headers, **options)

    def kubernetes(self, method: str, path: str, **options: Any) -> Any:
        """Asks the API server itself. The codes of its refusals include `not-found`, `conflict` and `forbidden`."""
        with self._send(method, path, **options) as response:
            return _parse(_body(response))

    def resources(self, plural: str) -> str:
        """The path, for `kubernetes`, of one kind of Terret's resources."""
        return f"/apis/terret.dev/v1alpha1/namespaces/{self.namespace}/{plural}"

    @cached_property
    def _token(self) -> str:
        try:
            secret = self.kubernetes("GET", f"/api/v1/namespaces/{self.namespace}/secrets/{TOKEN_SECRET}")
        except TerretError as error:
            if error.code != "not-found":
                raise
            secret = {}
        except (OSError, ValueError, KeyError, TypeError) as error:  # of the kubeconfig's sign-in program
            raise _not_signed_in(f"its program gave no token ({type(error).__name__}: {error})") from None
        if token := (secret.get("data") or {}).get(TOKEN_KEY):
            return base64.b64decode(token).decode().strip()
        raise TerretError("not-installed", f"Terret is not running in namespace {self.namespace}.", _INSTALL)

    @contextlib.contextmanager
    def _send(self, method: str, path: str, **options: Any) -> Iterator["Response"]:
        import httpx2
        from lightkube import ConfigError

        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise _refusal(response.status_code, _body(response))
                yield response
        except (httpx2.HTTPError, httpx2.StreamError) as error:
            raise UnreachableError(str(error) or type(error).__name__) from None
        except ConfigError as error:
            raise _not_signed_in(error) from None


def _config_of(place: "ClusterPlace") -> "SingleConfig":
    """The user may have chosen another context since."""
    config = load_config(place["context"])
    if config.cluster.server != place["server"]:
        message = f"Your kubeconfig has no context {place['context']} for {place['server']}."
        raise RefusedError("no-cluster", message, "Set KUBECONFIG to the one with which the run was started.")
    return config


def _body(response: "Response") -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_ANSWER_BYTES:
            raise _too_large()
    return bytes(body)


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data) if data.strip() else None
    except (ValueError, RecursionError):
        raise _garbled() from None


def _refusal(status: int, body: bytes) -> TerretError:
    answer: Any = {}
    with contextlib.suppress(TerretError):
        answer = _parse(body)
    answer = answer if isinstance(answer, dict) else {}
    if own := _own_error(answer, status):
        return own
    detail = str(answer.get("message") or body[:300].decode(errors="replace").strip() or status)
    if status >= 500 or status == 429:
        return UnreachableError(detail)
    if status in (401, 403):
        advice = "Ask whoever runs the cluster for the Role terret-user."
        return RefusedError("forbidden", f"The cluster refuses you: {detail}", advice)
    code = {404: "not-found", 409: "conflict"}.get(status, "cluster-refused")
    return RefusedError(code, f"The cluster says: {detail}", "Check that it runs this version of Terret.")


def _own_error(answer: Mapping[str, Any], status: int) -> TerretError | None:
    if not isinstance(error := answer.get("error"), dict):
        return None
    kind = TerretError if status in (400, 404, 413, 422) else RefusedError
    return kind(*(str(error.get(key, "")) for key in ("code", "message", "next")))


def _not_signed_in(reason: object) -> TerretError:
    return TerretError("no-cluster", f"You could not be signed in: {reason}", "Try `kubectl version`.")


def _garbled() -> RefusedError:
    return RefusedError("bad-answer", "The cluster's answer is not Terret's.", "Check that it runs this version.")


def _too_large() -> RefusedError:
    return RefusedError("too-large", "The cluster's answer is too large.", "Ask for less, or see the gateway's log.")
