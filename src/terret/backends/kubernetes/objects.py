"""The few calls that a launch makes to the API server, on plain documents."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

from terret.backends.kubernetes.api import asking, load_config
from terret.backends.kubernetes.pods import Document

_PLURALS = {"NetworkPolicy": "networkpolicies"}
_WATCH_SECONDS = 60
_PAUSES = (0.5, 1, 2, 4, 8, 15)
_LOG_LINES = 20_000
_LOG_BYTES = 8 * 1024 * 1024


class Objects:
    """Each call raises RunError if the cluster refuses it or does not answer."""

    def __init__(self) -> None:
        config = load_config()
        from lightkube.config.client_adapter import Client, ConnectionParams

        self._http = Client(config, ConnectionParams())
        self._http.timeout = 2 * _WATCH_SECONDS
        self._namespace = config.namespace

    def create(self, document: Document) -> Document:
        return self._call(f"make a {document['kind']}", "POST", self._path(document), json=document)

    def find(self, document: Document) -> Document | None:
        return self._unless_missing(f"read a {document['kind']}", "GET", document, {})

    def set_owners(self, document: Document, *owners: Document) -> None:
        """The cluster removes it once all of these are gone."""
        patch = json.dumps({"metadata": {"ownerReferences": [reference_to(owner) for owner in owners]}})
        options = {"content": patch, "headers": {"Content-Type": "application/merge-patch+json"}}
        self._call(f"change a {document['kind']}", "PATCH", self._path(document, named=True), **options)

    def delete(self, document: Document) -> None:
        params = {
            "propagationPolicy": "Background",
            **({"gracePeriodSeconds": "1"} if document["kind"] == "Pod" else {}),
        }
        self._call(f"remove a {document['kind']}", "DELETE", self._path(document, named=True), params=params)

    def discard(self, document: Document) -> None:
        """Removes what an earlier launch may have left."""
        self._unless_missing(f"remove a {document['kind']}", "DELETE", document, {"propagationPolicy": "Background"})

    def delete_jobs(self, labels: Mapping[str, str]) -> None:
        params = {"propagationPolicy": "Background", "labelSelector": _selector(labels)}
        self._call("remove Jobs", "DELETE", self._path({"apiVersion": "batch/v1", "kind": "Job"}), params=params)

    def matching(self, version: str, kind: str, selector: str) -> list[Document]:
        head = {"apiVersion": version, "kind": kind}
        found = self._call(f"list each {kind}", "GET", self._path(head), params={"labelSelector": selector})
        return [item | head for item in found["items"]]

    def events_of(self, name: str) -> list[Document]:
        params = {"fieldSelector": f"involvedObject.name={name}"}
        return list(self._call("list events", "GET", self._core("events"), params=params)["items"])

    def watch_pods(self, labels: Mapping[str, str]) -> Iterator[Document]:
        """Each pod as it is now, and then as it changes, for about a minute."""
        params = {"watch": "true", "labelSelector": _selector(labels), "timeoutSeconds": str(_WATCH_SECONDS)}
        with self._stream("watch pods", self._core("pods"), params) as chunks:
            rest = b""
            for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for event in (event for event in map(json.loads, lines) if event["type"] != "ERROR"):
                    if event["type"] == "DELETED":
                        event["object"]["metadata"].setdefault("deletionTimestamp", "")
                    yield event["object"]

    def log(self, pod: str, container: str) -> bytes:
        """Its end, as bytes: to split it as text would turn U+2028 in a response into a new line."""
        params, tail = {"container": container, "tailLines": str(_LOG_LINES)}, bytearray()
        with self._stream("give the pod's log", self._core(f"pods/{pod}/log"), params) as chunks:
            for chunk in chunks:
                tail += chunk
                del tail[:-_LOG_BYTES]
        return bytes(tail)

    def close(self) -> None:
        self._http.close()

    def _call(self, what: str, method: str, path: str, **options: Any) -> Document:
        with asking(what):
            return dict(_checked(self._send(method, path, **options)).json())

    def _unless_missing(self, what: str, method: str, document: Document, params: dict[str, str]) -> Document | None:
        with asking(what):
            response = self._send(method, self._path(document, named=True), params=params)
            return None if response.status_code == 404 else dict(_checked(response).json())

    @contextlib.contextmanager
    def _stream(self, what: str, path: str, params: Mapping[str, str]) -> Iterator[Iterator[bytes]]:
        with asking(what), contextlib.closing(self._send("GET", path, stream=True, params=params)) as response:
            yield _checked(response).iter_bytes()

    def _send(self, method: str, path: str, stream: bool = False, **options: Any) -> Any:
        """It repeats what the API server has not taken up, as when that is busy or restarts, and any failed GET."""
        import httpx2

        request = self._http.build_request(method, path, **options)
        for pause in _PAUSES:
            with contextlib.suppress(httpx2.ConnectError):
                response = self._http.send(request, stream=stream)
                if response.status_code != 429 and not (response.is_server_error and method == "GET"):
                    return response
                response.close()
            time.sleep(pause)
        return self._http.send(request, stream=stream)

    def _core(self, rest: str) -> str:
        return f"api/v1/namespaces/{self._namespace}/{rest}"

    def _path(self, document: Document, named: bool = False) -> str:
        version, kind = document["apiVersion"], document["kind"]
        rest = _PLURALS.get(kind, f"{kind.lower()}s") + (f"/{document['metadata']['name']}" if named else "")
        return self._core(rest) if version == "v1" else f"apis/{version}/namespaces/{self._namespace}/{rest}"


def reference_to(owner: Document) -> Document:
    metadata = owner["metadata"]
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}


def _selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in labels.items())


def _checked(response: Any) -> Any:
    from lightkube import ApiError

    if response.is_error:
        response.read()
        raise ApiError(request=response.request, response=response)
    return response
