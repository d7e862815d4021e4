"""The controller's calls to the API server, in plain JSON. Each is counted."""

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from terret.backends.kubernetes.api import load_config
from terret.control.schema import API_VERSION
from terret.control.store import Kind
from terret.controller.cluster.documents import Document, plural

MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}

_WATCH_SECONDS = 300
"""Also how long a connection that died in silence can go unnoticed."""


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code} {message}")
        self.code = code


class Kube:
    def __init__(self, http: httpx2.AsyncClient, namespace: str) -> None:
        self._http, self.namespace = http, namespace
        self.calls = 0

    @classmethod
    def connect(cls) -> "Kube":
        config = load_config()
        from lightkube.config.client_adapter import AsyncClient, ConnectionParams

        return cls(AsyncClient(config, ConnectionParams(timeout=httpx2.Timeout(30))), config.namespace)

    def path(self, kind: Kind, *rest: str) -> str:
        return "/".join([f"/apis/{API_VERSION}/namespaces/{self.namespace}", plural(kind), *rest])

    async def ask(self, method: str, path: str, **options: Any) -> Document:
        self.calls += 1
        if "json" in options:  # httpx cannot encode half a surrogate pair, which an agent's result may hold
            kind = MERGE_PATCH if method == "PATCH" else {"Content-Type": "application/json"}
            options |= {"content": json.dumps(options.pop("json")), "headers": kind}
        response = await self._http.request(method, path, **options)
        if not response.is_success:
            raise ApiError(response.status_code, response.text[:500])
        document: Document = response.json()
        return document

    async def attempt(self, method: str, path: str, **options: Any) -> Document | None:
        """None if the object is gone, exists already or has changed. A watch will then tell what became of it."""
        try:
            return await self.ask(method, path, **options)
        except ApiError as error:
            if error.code in (404, 409):
                return None
            raise

    async def watch(self, kind: Kind, version: str) -> AsyncIterator[tuple[str, Document]]:
        self.calls += 1
        query = {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "1"}
        query["timeoutSeconds"] = str(_WATCH_SECONDS)
        patience = httpx2.Timeout(30, read=_WATCH_SECONDS + 30)
        async with self._http.stream("GET", self.path(kind), params=query, timeout=patience) as response:
            if not response.is_success:
                raise ApiError(response.status_code, (await response.aread())[:500].decode(errors="replace"))
            async for event in json_lines(response):
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                yield event["type"], event["object"]


async def json_lines(response: httpx2.Response) -> AsyncIterator[Document]:
    """httpx's own lines also end at characters that a prompt may hold."""
    held = b""
    async for chunk in response.aiter_bytes():
        *lines, held = (held + chunk).split(b"\n")
        for line in filter(None, lines):
            yield json.loads(line)
