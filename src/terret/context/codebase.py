"""A worktree as collectors see it: the files that may appear in a bundle, with their terms and outlines."""

import errno
import sqlite3
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from terret.base.database import transaction
from terret.context.history import Commit, read_history
from terret.context.index import DamagedIndexError, reading
from terret.context.listing import Hide, Listing, as_text, blob_id, list_files, read_file
from terret.context.outlines import Outline
from terret.context.roles import GRAMMARS, Exclusion, Role, extension, looks_generated, role_of
from terret.context.words import count_terms

_BATCH = 200
_SEARCHED_BYTES: dict[Role, int] = {"fixture": 2_000, "data": 16_000, "doc": 200_000}
_SPARE_ENTRIES = 2000
"""The index starts afresh once it has this many entries more than three for each file."""


class File(NamedTuple):
    path: str
    role: Role
    key: str
    """Names its content, and the way that is read."""
    id: int
    length: int
    """In terms."""
    names: int
    """The number of terms in the names that it defines."""


@dataclass(frozen=True)
class Postings:
    """How often each file holds one term."""

    text: dict[str, int]
    names: dict[str, int]


class Codebase:
    """Brings the index up to date on first use. Any member can raise DamagedIndexError."""

    def __init__(self, root: Path, database: sqlite3.Connection, hide: Hide | None = None) -> None:
        self.root = root
        self._hide = hide
        self.skipped: dict[str, Exclusion] = {}
        """The files that may not appear in a bundle. Known once `files` has been read."""
        self.unparsed: set[str] = set()
        self._database = database
        self._outlines: dict[str, Outline] = {}

    @cached_property
    def listing(self) -> Listing:
        return list_files(self.root, self._hide)

    @cached_property
    def history(self) -> list[Commit]:
        return read_history(self.root, self._database)

    @cached_property
    def files(self) -> dict[str, File]:
        """Sorted by path."""
        self.skipped |= self.listing.excluded
        roles = {path: role_of(path) for path in self.listing.blobs}
        keys = {path: _key(blob, path, roles[path]) for path, blob in self.listing.blobs.items() if blob}
        entries = self._entries()
        if len(entries) > 3 * len(roles) + _SPARE_ENTRIES:
            raise DamagedIndexError("most entries are stale")
        unknown = [path for path in roles if keys.get(path) not in entries]
        for start in range(0, len(unknown), _BATCH):
            keys |= self._add({path: roles[path] for path in unknown[start : start + _BATCH]}, entries)
        entries = self._entries() if unknown else entries
        files = {}
        for path, role in roles.items():
            if entry := entries.get(keys.get(path, "")):
                number, exclusion, length, names, broken = entry
                if exclusion:
                    self.skipped[path] = "binary" if exclusion == "binary" else "generated"
                    continue
                files[path] = File(path, role, keys[path], number, length, names)
                if broken:
                    self.unparsed.add(path)
        return files

    def text(self, path: str) -> str:
        """Empty unless `path` is one of `files`, and can still be read."""
        try:
            return as_text(read_file(self.root, path)) or "" if path in self.files else ""
        except OSError:
            return ""

    def postings(self, term: str) -> Postings:
        found = Postings({}, {})
        paths = self._paths_by_id
        with reading():
            query = "SELECT term, doc FROM postings WHERE term >= ? AND term < ?"
            for token, number in self._database.execute(query, (f"{term}_", f"{term}`")):
                count = token[len(term) + 1 :]
                field = found.names if count.startswith("d") else found.text
                for path in paths.get(number, ()):
                    field[path] = max(1, int(count.removeprefix("d")))
        return found

    def outline(self, path: str) -> Outline:
        return self.outlines([path])[path]

    def outlines(self, paths: list[str]) -> dict[str, Outline]:
        """Source files are parsed when they are indexed. Tests and examples are parsed here, once."""
        parsed = []
        for path in paths:
            if path in self._outlines or not (file := self.files.get(path)) or extension(path) not in GRAMMARS:
                continue
            with reading():
                row = self._database.execute("SELECT outline FROM outlines WHERE key = ?", (file.key,)).fetchone()
                outline = Outline.load(row[0]) if row else None
            if outline is None:
                outline = outline_of(path, self.text(path))
                parsed.append((file.key, outline.dump()))
            if outline.broken:
                self.unparsed.add(path)
            self._outlines[path] = outline
        if parsed:
            with reading(), transaction(self._database):
                self._database.executemany("INSERT OR REPLACE INTO outlines VALUES (?, ?)", parsed)
        return {path: self._outlines.get(path, Outline()) for path in paths}

    @cached_property
    def _paths_by_id(self) -> dict[int, list[str]]:
        paths: dict[int, list[str]] = {}
        for file in self.files.values():
            paths.setdefault(file.id, []).append(file.path)
        return paths

    def _entries(self) -> dict[str, tuple[int, str | None, int, int, bool]]:
        with reading():
            rows = self._database.execute("SELECT key, id, exclusion, length, names, broken FROM contents")
            return {row[0]: (row[1], row[2], abs(int(row[3])), abs(int(row[4])), bool(row[5])) for row in rows}

    def _add(self, roles: dict[str, Role], known: Container[str]) -> dict[str, str]:
        """Indexes these files and returns their keys, which come from the bytes read, whatever git expected."""
        keys, fresh = {}, {}
        for path, role in roles.items():
            try:
                data = read_file(self.root, path)
            except OSError as error:
                keys[path] = ""
                if error.errno != errno.ENOENT:
                    self.skipped[path] = "too-large" if error.errno == errno.EFBIG else "unreadable"
                continue
            keys[path] = key = _key(blob_id(data, self.listing.blobs[path]), path, role)
            if key not in known and key not in fresh:
                fresh[key] = _analyse(path, role, data)
        if fresh:
            with reading(), transaction(self._database):
                for key, analysis in fresh.items():
                    self._store(key, analysis)
        return keys

    def _store(self, key: str, analysis: "_Analysis") -> None:
        broken = bool(analysis.outline and analysis.outline.broken)
        row = (key, analysis.exclusion, analysis.length, analysis.names, broken)
        added = self._database.execute("INSERT OR IGNORE INTO contents VALUES (NULL, ?, ?, ?, ?, ?)", row)
        if added.rowcount:  # or another process was first
            self._database.execute(
                "INSERT INTO terms (rowid, tokens) VALUES (?, ?)", (added.lastrowid, analysis.tokens)
            )
            if analysis.outline:
                self._database.execute("INSERT OR REPLACE INTO outlines VALUES (?, ?)", (key, analysis.outline.dump()))


def outline_of(path: str, text: str) -> Outline:
    if not (grammar := GRAMMARS.get(extension(path))):
        return Outline()
    from terret.context.parsing import parse_outline

    return parse_outline(text, grammar)


@dataclass(frozen=True)
class _Analysis:
    exclusion: Exclusion | None = None
    tokens: str = ""
    length: int = 0
    names: int = 0
    outline: Outline | None = None


def _key(blob: str, path: str, role: Role) -> str:
    return f"{blob} {role} {GRAMMARS.get(extension(path), '')}"


def _analyse(path: str, role: Role, data: bytes) -> _Analysis:
    if (text := as_text(data[: _SEARCHED_BYTES.get(role)])) is None:
        return _Analysis("binary")
    if looks_generated(path, text):
        return _Analysis("generated")
    terms = count_terms(text)
    outline = outline_of(path, text) if role == "source" and extension(path) in GRAMMARS else None
    names = count_terms(" ".join(symbol.name for symbol in outline.symbols)) if outline else {}
    tokens = [f"{term}_{count}" for term, count in terms.items()] + [f"{term}_d{n}" for term, n in names.items()]
    return _Analysis(None, " ".join(tokens), sum(terms.values()), sum(names.values()), outline)
