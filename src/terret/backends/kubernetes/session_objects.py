"""The further calls to the API server that are needed for objects which an earlier launch may have left."""

from terret.backends.kubernetes.api import asking
from terret.backends.kubernetes.objects import Objects
from terret.backends.kubernetes.pods import Document


class LastingObjects(Objects):
    def find(self, document: Document) -> Document | None:
        return self._unless_missing(f"read a {document['kind']}", "GET", document, {})

    def discard(self, document: Document) -> None:
        self._unless_missing(f"remove a {document['kind']}", "DELETE", document, {"propagationPolicy": "Background"})

    def _unless_missing(self, what: str, method: str, document: Document, params: dict[str, str]) -> Document | None:
        from lightkube import ApiError

        with asking(what):
            response = self._send(method, self._path(document, named=True), params=params)
            if response.status_code == 404:
                return None
            if response.is_error:
                raise ApiError(request=response.request, response=response)
            return dict(response.json())
