"""The one store of grants and cards, so that the terminal, the studio and `terret grant` answer the same card."""

import functools
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from terret.base.database import open_database, transaction
from terret.base.locations import home_folder, terret_home

_FILE = "grants.db"
_TABLES = ("grants", "cards", "watchers")
_MIGRATIONS = [
    [
        """CREATE TABLE grants (id TEXT PRIMARY KEY, kind TEXT NOT NULL, origin TEXT, subject TEXT NOT NULL,
            task TEXT, project TEXT, created REAL NOT NULL, expires REAL NOT NULL) STRICT""",
        """CREATE TABLE cards (id TEXT PRIMARY KEY, holder TEXT NOT NULL, kind TEXT NOT NULL, origin TEXT,
            subject TEXT NOT NULL, summary TEXT NOT NULL, detail TEXT NOT NULL, state TEXT NOT NULL,
            task TEXT, project TEXT, created REAL NOT NULL, expires REAL NOT NULL) STRICT""",
        "CREATE TABLE watchers (holder TEXT PRIMARY KEY, expires REAL NOT NULL) STRICT",
    ]
]


def rows(query: str, *values: object) -> list[sqlite3.Row]:
    """Reading makes no store."""
    if not (path := terret_home() / _FILE).exists():
        return []
    with open_database(path, _MIGRATIONS) as database:
        return database.execute(query, values).fetchall()


def frequent_rows(query: str, *values: object) -> list[sqlite3.Row]:
    """As `rows`, on a connection that stays open until the file changes. No answer is kept."""
    path = terret_home() / _FILE
    with suppress(OSError, sqlite3.Error):  # `rows` knows what to say
        status = path.stat()
        reader = _reader(path, status.st_ino, status.st_ctime_ns)
        with reader.turn:
            if reader.database.execute("PRAGMA user_version").fetchone()[0] == len(_MIGRATIONS):
                return reader.database.execute(query, values).fetchall()
    return rows(query, *values)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.turn = threading.Lock()
        self.database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self.database.row_factory = sqlite3.Row
        weakref.finalize(self, self.database.close)


@functools.lru_cache(maxsize=1)
def _reader(path: Path, _inode: int, _changed: int) -> _Reader:
    """SQLite notices every write to the file, but not that another has taken its place."""
    return _Reader(path)


@contextmanager
def editing() -> Iterator[sqlite3.Connection]:
    """One transaction, which also removes all that has expired."""
    with open_database(home_folder() / _FILE, _MIGRATIONS) as database, transaction(database):
        for table in _TABLES:
            database.execute(f"DELETE FROM {table} WHERE expires <= ?", (time.time(),))
        yield database


def remove_expired() -> None:
    if (terret_home() / _FILE).exists():
        with editing():
            pass
