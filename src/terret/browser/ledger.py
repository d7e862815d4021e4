"""The record of what agents asked of the browser. It keeps no typed text, cookie value or query string."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terret.base.database import open_database
from terret.base.locations import home_folder
from terret.base.terminal import strip_escapes

MAX_ROWS = 10_000
_MAX_DETAIL = 300
_FILE = "ledger.db"
_MIGRATIONS = [
    [
        """CREATE TABLE activity (
            id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, task TEXT NOT NULL, tool TEXT NOT NULL,
            origin TEXT NOT NULL, detail TEXT NOT NULL, outcome TEXT NOT NULL, irreversible INTEGER NOT NULL
        ) STRICT"""
    ]
]

Outcome = Literal["started", "done", "refused", "denied", "failed"]
"""A row stays `started` if its call was cut off. Such an action, or one that `failed`, may have taken effect."""


@dataclass(frozen=True)
class Activity:
    id: int
    at: float
    """Seconds since the epoch."""
    task: str
    tool: str
    origin: str
    detail: str
    """It may quote a page, so show it as text."""
    outcome: Outcome
    irreversible: bool


@dataclass(frozen=True)
class Ledger:
    _database: sqlite3.Connection

    def begin(self, task: str, tool: str, irreversible: bool) -> int:
        added = self._database.execute(
            "INSERT INTO activity VALUES (NULL, ?, ?, ?, '', '', 'started', ?)", (time.time(), task, tool, irreversible)
        )
        row = added.lastrowid or 0
        self._database.execute("DELETE FROM activity WHERE id <= ?", (row - MAX_ROWS,))
        return row

    def describe(self, row: int, origin: str, detail: str) -> None:
        detail = " ".join(strip_escapes(detail[:_MAX_DETAIL]).encode(errors="replace").decode().split())
        self._database.execute("UPDATE activity SET origin = ?, detail = ? WHERE id = ?", (origin, detail, row))

    def end(self, row: int, outcome: Outcome) -> None:
        self._database.execute("UPDATE activity SET outcome = ? WHERE id = ?", (outcome, row))


def browser_folder() -> Path:
    """Where the ledger and the screenshots are."""
    return home_folder("browser")


@contextlib.contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_database(folder / _FILE, _MIGRATIONS) as database:
        # No action then waits for the disk. If another process is making the same change, its change will do.
        with contextlib.suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        yield Ledger(database)


def read_ledger(folder: Path, *, task: str | None = None, limit: int = MAX_ROWS) -> list[Activity]:
    """The newest first."""
    if not (folder / _FILE).exists():
        return []
    with open_database(folder / _FILE, _MIGRATIONS) as database:
        rows = database.execute(
            "SELECT * FROM activity WHERE task = coalesce(?, task) ORDER BY id DESC LIMIT ?", (task, limit)
        )
        return [Activity(**{**row, "irreversible": bool(row["irreversible"])}) for row in rows]


def clear_ledger(folder: Path, *, origin: str | None = None, before: float | None = None) -> int:
    """Removes all rows, or those of one origin, or those older than a time. Returns how many."""
    if not (folder / _FILE).exists():
        return 0
    with open_database(folder / _FILE, _MIGRATIONS) as database:
        query = "DELETE FROM activity WHERE origin = coalesce(?, origin) AND at < coalesce(?, at + 1)"
        return database.execute(query, (origin, before)).rowcount
