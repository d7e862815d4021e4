"""A person's file in which sync owns some entries: JSON with comments, TOML, or Markdown with marked blocks."""

import codecs
import os
from pathlib import Path
from typing import Any, Protocol

from terret.base.errors import TerretError
from terret.base.files import write_atomic
from terret.base.text import read_bytes
from terret.hub.sync.blocks_text import BlocksText
from terret.hub.sync.json_text import JsonText, Steps
from terret.hub.sync.record import Key, Owned
from terret.hub.sync.toml_text import TomlText
from terret.hub.sync.wanted import HOOK_COMMAND, digest_value

_ABSENT = object()


class _Document(Protocol):
    text: str
    data: dict[str, Any]

    def has_comment(self, steps: Steps) -> bool: ...

    def put(self, steps: Steps, value: object) -> None: ...

    def delete(self, steps: Steps) -> None: ...


class SharedFile:
    """Edits stay in memory until `save`. Raises TerretError if the file cannot be read, or has another shape."""

    def __init__(self, root: Path, path: str, created: set[Key]) -> None:
        """`created` is kept up to date with the file and the keys that exist only to hold sync's entries."""
        self._file, self._path, self._created = root / path, path, created
        self._exists = os.path.lexists(self._file)
        data = read_bytes(self._file) if self._exists else b""
        self._start = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self._newline = "\r\n" if 0 < data.count(b"\r\n") == data.count(b"\n") else "\n"
        form = BlocksText if path.endswith(".md") else TomlText if path.endswith(".toml") else JsonText
        try:
            self._document: _Document = form(data.decode("utf-8-sig").replace(self._newline, "\n"))
        except UnicodeDecodeError:
            raise self._refuse("it is not UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise self._refuse(str(error)) from None

    def value(self, key: Key) -> Any:
        """None if there is none."""
        return None if (value := self._at(key)) is _ABSENT else value

    def digest(self, owned: Owned) -> str | None:
        """Of what stands in the place of `owned`, or None if nothing does."""
        steps = self._steps(owned)
        return None if steps is None else digest_value(self._at(steps))

    def has_comment(self, owned: Owned) -> bool:
        steps = self._steps(owned)
        return steps is not None and self._document.has_comment(steps)

    def put(self, owned: Owned, value: object) -> None:
        steps: Steps = owned.key
        if owned.kind == "member":
            steps = (*steps, len(self.value(owned.key) or ()))
        # From the first key that is missing, the rest is written as one value.
        depth = next((n for n in range(1, len(steps)) if self._at(steps[:n]) is _ABSENT), len(steps))
        for step in reversed(steps[depth:]):
            value = {step: value} if isinstance(step, str) else [value]
        try:
            self._document.put(steps[:depth], value)
        except ValueError as error:
            raise self._refuse(str(error)) from None
        self._created.update((self._path, *owned.key[:n]) for n in range(depth, len(steps)))
        if not self._exists:
            self._created.add((self._path,))

    def delete(self, owned: Owned) -> None:
        steps = self._steps(owned) or ()
        while steps:
            self._document.delete(steps)
            steps = steps[:-1]
            if not self._is_spare(steps):
                break

    def save(self) -> None:
        if self._is_spare(()):
            self._file.unlink(missing_ok=True)
        else:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(self._file, self._start + self._document.text.replace("\n", self._newline).encode())

    def _is_spare(self, steps: Steps) -> bool:
        return (self._path, *steps) in self._created and not self._at(steps) and not self._document.has_comment(steps)

    def _steps(self, owned: Owned) -> Steps | None:
        if (value := self._at(owned.key)) is _ABSENT:
            return None
        if owned.kind != "member":
            return owned.key
        if not isinstance(value, list):
            raise self._refuse(f"`{'.'.join(owned.key)}` is not a list")
        digests = [digest_value(item) for item in value]
        if owned.digest in digests:
            return (*owned.key, digests.index(owned.digest))
        # A hook that a person edited is still known by its command.
        edited = [at for at, item in enumerate(value) if owned.key[0] == "hooks" and HOOK_COMMAND in str(item)]
        return (*owned.key, edited[0]) if edited else None

    def _at(self, steps: Steps) -> Any:
        value: Any = self._document.data
        for depth, step in enumerate(steps):
            if isinstance(step, str) and not isinstance(value, dict):
                raise self._refuse(f"`{'.'.join(map(str, steps[:depth]))}` does not hold named entries")
            if isinstance(step, str) and step not in value:
                return _ABSENT
            value = value[step]
        return value

    def _refuse(self, problem: str) -> TerretError:
        return TerretError("bad-settings", f"{self._path} cannot be edited: {problem}.", "Correct it, then sync again.")
