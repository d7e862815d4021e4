"""One kind of custom resource as it is now: listed once, and then watched."""

import asyncio
from collections.abc import Callable

from terret.control.store import Kind
from terret.controller.cluster.documents import Document, is_finished
from terret.controller.cluster.kube import ApiError, Kube

_PAGE = 200
_GONE = 410
_PAUSE_SECONDS = 0.5
"""Between two watches, as a server that is shutting down ends each at once."""
_CATCH_UP_SECONDS = 10
_METADATA = ("name", "uid", "resourceVersion", "creationTimestamp", "ownerReferences", "deletionTimestamp")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Cache:
    def __init__(self, kube: Kube, kind: Kind, changed: Callable[[Document], None]) -> None:
        """`changed` is given each resource that came or changed, and the last state of each that went."""
        self.documents: dict[str, Document] = {}
        self.listed = asyncio.Event()
        self._kube, self._kind, self._changed = kube, kind, changed
        self._version: str | None = None
        self._moved = asyncio.Event()

    async def follow(self) -> None:
        """One watch, which goes on from where the last one ended."""
        try:
            if self._version is None:
                self._version = await self._list()
            async for what, document in self._kube.watch(self._kind, self._version):
                self._version = document["metadata"]["resourceVersion"]
                if what == "DELETED":
                    self.forget(document)
                elif what != "BOOKMARK":
                    self._keep(document)
            await asyncio.sleep(_PAUSE_SECONDS)
        except ApiError as error:
            if error.code == _GONE or "too large resource version" in str(error).lower():
                self._version = None
            raise

    async def caught_up(self, name: str) -> Document | None:
        """The resource, once the watch has brought all that the API server knows of it now."""
        latest = await self._kube.attempt("GET", self._kube.path(self._kind, name))
        async with asyncio.timeout(_CATCH_UP_SECONDS):
            while latest and not self._has_seen(latest):
                self._moved.clear()
                await self._moved.wait()
        return self.documents.get(name) if latest else None

    async def patch(self, document: Document, changes: Document, *subresource: str) -> bool:
        """Only if it is still as `document` has it. If not, the watch brings the reason."""
        name, version = document["metadata"]["name"], document["metadata"]["resourceVersion"]
        changes = changes | {"metadata": changes.get("metadata", {}) | {"resourceVersion": version}}
        written = await self._kube.attempt("PATCH", self._kube.path(self._kind, name, *subresource), json=changes)
        if written and name in self.documents:
            self._keep(written)
        return written is not None

    async def create(self, document: Document) -> Document | None:
        """Returns the resource of that name, which may be an earlier one."""
        await self._kube.attempt("POST", self._kube.path(self._kind), json=document)
        return await self.caught_up(document["metadata"]["name"])

    async def delete(self, document: Document) -> None:
        only = {"preconditions": {"uid": document["metadata"]["uid"]}}
        await self._kube.attempt("DELETE", self._kube.path(self._kind, document["metadata"]["name"]), json=only)
        self.forget(document)

    def forget(self, document: Document) -> None:
        name, uid = document["metadata"]["name"], document["metadata"]["uid"]
        if name in self.documents and self.documents[name]["metadata"]["uid"] == uid:
            self._changed(self.documents.pop(name))
        self._moved.set()

    async def _list(self) -> str:
        found: dict[str, Document] = {}
        rest = ""
        while True:
            page = await self._kube.ask("GET", self._kube.path(self._kind), params={"limit": _PAGE, "continue": rest})
            found |= {item["metadata"]["name"]: _essentials(item) for item in page["items"]}
            if not (rest := page["metadata"].get("continue")):
                break
        before, self.documents = self.documents, found
        for name, document in (before | found).items():
            if before.get(name) != found.get(name):
                self._changed(document)
        self.listed.set()
        self._moved.set()
        return str(page["metadata"]["resourceVersion"])

    def _keep(self, document: Document) -> None:
        known = self.documents.get(name := document["metadata"]["name"])
        if known is None or _version(known) < _version(document):
            self.documents[name] = _essentials(document)
            self._changed(self.documents[name])
        self._moved.set()

    def _has_seen(self, document: Document) -> bool:
        known = self.documents.get(document["metadata"]["name"])
        return max(int(self._version or 0), _version(known) if known else 0) >= _version(document)


def _version(document: Document) -> int:
    return int(document["metadata"]["resourceVersion"])


def _essentials(document: Document) -> Document:
    """A finished run keeps neither its task nor its result, so each costs a few hundred bytes."""
    whole = document["metadata"]
    metadata = {key: whole[key] for key in _METADATA if key in whole}
    if is_finished(document):
        status = {key: document["status"].get(key) for key in ("phase", "completedAt")}
        return {"kind": document["kind"], "metadata": metadata, "status": status}
    annotations = {key: value for key, value in whole.get("annotations", {}).items() if key != _LAST_APPLIED}
    metadata |= {"generation": whole["generation"], "labels": whole.get("labels", {}), "annotations": annotations}
    return {"kind": document["kind"], "metadata": metadata} | {key: document.get(key, {}) for key in ("spec", "status")}
