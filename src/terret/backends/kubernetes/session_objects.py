"""The further calls to the API server that are needed for objects which an earlier launch may have left."""

from terret.backends.kubernetes.api import asking
from terret.backends.kubernetes.objects import Objects
from terret.backends.kubernetes.pods import Document


class LastingObjects(Objects):
    def find(self, document: Document) -> Document | None:
        return self._unless_missing(f"read a {document['kind']}", "GET", document, {})

    def discard(self, document: Document) -> None:
        self._unless_missing(f"remove a {document['kind']}", "DELETE", document, {"propagationPolicy": "Background"})

    def matching(self, version: str, kind: str, selector: str) -> list[Document]:
        head = {"apiVersion": version, "kind": kind}
        found = self._call(f"list each {kind}", "GET", self._path(head), params={"labelSelector": selector})
        return [item | head for item in found["items"]]

    def _unless_missing(self, what: str, method: str, document: Document, params: dict[str, str]) -> Document | None:
        from lightkube import ApiError

        with asking(what):
            response = self._http.request(method, self._path(document, named=True), params=params)
            if response.status_code == 404:
                return None
            if response.is_error:
                raise ApiError(request=response.request, response=response)
            return dict(response.json())
