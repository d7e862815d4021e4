"""What `terret check` would say of a file that is not written yet."""

from pathlib import Path

from terret.base.findings import Finding
from terret.hub.checks.listing import Listing
from terret.hub.checks.run import check_listing


class _ListingWith(Listing):
    def __init__(self, root: Path, path: str, content: bytes) -> None:
        super().__init__(root)
        self._path, self._content = path, content
        if path not in self.paths:
            self.paths.append(path)

    def exists(self, path: str) -> bool:
        return path == self._path or super().exists(path)

    def read_bytes(self, path: str) -> bytes:
        return self._content if path == self._path else super().read_bytes(path)


def findings_with(root: Path, path: str, content: bytes) -> tuple[Finding, ...]:
    """The whole repository's findings, if `path` held `content`."""
    return check_listing(_ListingWith(root, path, content)).findings
