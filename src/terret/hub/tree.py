"""Reading a repository's files without following a link out of it."""

import os
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import git, split_paths
from terret.base.text import decode_text, read_bytes

_PRIVATE = {".git", ".terret"}


class Tree:
    """Needs no git. Paths start at the root. Errors name them that way, as the root may be a temporary copy."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))

    def locate(self, path: str) -> Path | None:
        """Where `path` really is, whether or not it exists. None if that is outside, or in git's or Terret's state."""
        try:
            real = Path(os.path.realpath(self.root / path))
        except ValueError:
            return None
        if not real.is_relative_to(self.root) or _PRIVATE.intersection(real.relative_to(self.root).parts):
            return None
        return real

    def has(self, path: str) -> bool:
        """Whether anything has this name, even a link that cannot be followed."""
        return os.path.lexists(self.root / path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self.root / path) and self.locate(path) is not None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.root / path) and self.locate(path) is not None

    def names(self, folder: str) -> list[str]:
        """What a folder holds, sorted. Raises TerretError."""
        try:
            return sorted(os.listdir(self._require(folder)))
        except OSError as error:
            message = f"{folder} cannot be read: {error.strerror}."
            raise TerretError("unreadable-file", message, "Check the path and its permissions.") from None

    def read_bytes(self, path: str) -> bytes:
        """Raises TerretError."""
        real = self._require(path)
        try:
            return read_bytes(real)
        except TerretError as error:
            raise TerretError(error.code, error.message.replace(str(real), path), error.next) from None

    def read_text(self, path: str) -> str:
        """Raises TerretError."""
        return decode_text(self.read_bytes(path), path)

    def _require(self, path: str) -> Path:
        if real := self.locate(path):
            return real
        raise TerretError("outside-repository", f"{path} links out of the repository.", "Replace the link with a copy.")


def list_files(root: Path) -> list[str]:
    """The files of the working tree that git tracks or would track, sorted."""
    present = split_paths(git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    deleted = split_paths(git(root, "ls-files", "-z", "--deleted"))
    # A repository inside this one is listed as a folder.
    return sorted({path for path in present if not path.endswith("/")}.difference(deleted))
