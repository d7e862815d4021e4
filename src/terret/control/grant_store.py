"""The one store of grants and cards, so that the terminal, the studio and `terret grant` answer the same card."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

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


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
