"""Finding files in a run's copy as its agent will find them: at the repository's path, and through links."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

_MAX_LINKS = 40
_SANDBOX_ONLY = ("proc", "dev", "terret", "workspace", "skills")
"""Top folders that show the repository's own text in a sandbox, and something else outside it."""


@dataclass(frozen=True)
class Found:
    path: Path
    """As the agent sees it, with no link left in it unless it is opaque."""
    link: str | None = None
    """The last link of the copy on the way to it."""
    opaque: bool = False
    """Whether what it holds can be known only inside the sandbox."""


@dataclass(frozen=True)
class CopyView:
    files: Path
    root: Path
    """Where the agent will see `files`."""
    mounted: Sequence[str] = ()
    """The paths in it that will show the user's own files, such as `node_modules`."""

    def glob(self, folder: Path, pattern: str) -> Iterator[Found]:
        """The repository's files that match, from its `folder`. A folder that matches stands for all that it holds."""
        pending, seen = [(Found(self.root / folder), Path(pattern).parts)], set()
        while pending:
            found, parts = state = pending.pop()
            if state in seen or not (found.opaque or found.path.is_relative_to(self.root)):
                continue
            seen.add(state)
            if found.opaque or (not parts and os.path.isfile(self.source(found))):
                yield found
                continue
            part, rest = parts[0] if parts else "*", parts[1:]
            if part == "**":
                pending.append((found, rest))
                part, rest = "*", parts
            pending += [(self._enter(found, name), rest) for name in self._names(found, part)]

    def in_copy(self, path: Path) -> str | None:
        if path.is_relative_to(self.root) and os.path.lexists(self.files / path.relative_to(self.root)):
            return str(path.relative_to(self.root))
        return None

    def source(self, found: Found) -> Path:
        """Where to read it now. A link can lead to what the copy lacks and the sandbox shows all the same."""
        path = found.path
        is_mounted = found.link and any(path.is_relative_to(self.root / point) for point in self.mounted)
        return path if is_mounted or not path.is_relative_to(self.root) else self.files / path.relative_to(self.root)

    def _names(self, folder: Found, pattern: str) -> set[str]:
        if not set(pattern) & set("*?["):
            return {pattern} if os.path.isdir(self.source(folder)) else set()
        names = [(self.root / point).name for point in self.mounted if (self.root / point).parent == folder.path]
        with suppress(OSError):
            names += os.listdir(self.source(folder))
        return {name for name in names if fnmatchcase(name, pattern)}

    def _enter(self, found: Found, name: str) -> Found:
        names, links = [name], 0
        while names:
            step = replace(found, path=Path(os.path.normpath(found.path / names.pop())))
            inside = step.path.is_relative_to(self.root) or self.root.is_relative_to(step.path)
            if not inside and step.path.parts[1] in _SANDBOX_ONLY:
                return replace(step, opaque=True)
            if not os.path.islink(source := self.source(step)):
                found = step
            elif (links := links + 1) > _MAX_LINKS:
                return Found(Path("/"))
            else:
                names += reversed(Path(os.readlink(source).replace("//", "/")).parts)
                found = replace(found, link=self.in_copy(step.path) or found.link)
        return found
