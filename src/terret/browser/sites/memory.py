"""What agents remember about each site: short texts under keys, apart from every other origin's and any Agent's own."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from terret.base.database import open_database, transaction
from terret.base.errors import RefusedError, TerretError
from terret.base.locations import home_folder
from terret.browser.origins import origin_of

MAX_BYTES = 16 * 1024
"""Of one origin's keys and texts."""
MAX_KEYS = 100
MAX_ORIGINS = 200

_MIGRATIONS = [
    [
        """CREATE TABLE notes (
            origin TEXT NOT NULL, key TEXT NOT NULL, text TEXT NOT NULL, bytes INTEGER NOT NULL,
            written_at TEXT NOT NULL, PRIMARY KEY (origin, key)
        ) STRICT"""
    ]
]


def canonical(url: str) -> str:
    """The key of a memory is the origin itself, so no two origins can share one."""
    if (origin := origin_of(url)) is None:
        raise TerretError("bad-origin", f"{url!r} is not an http(s) origin.", "Write one like https://example.org.")
    return origin


def read_memory(origin: str) -> dict[str, Any]:
    origin = canonical(origin)
    with _store() as store:
        rows = store.execute("SELECT * FROM notes WHERE origin = ? ORDER BY rowid", (origin,)).fetchall()
    notes = [{"key": row["key"], "text": row["text"], "writtenAt": row["written_at"]} for row in rows]
    return {"origin": origin, "bytes": sum(row["bytes"] for row in rows), "maxBytes": MAX_BYTES, "notes": notes}


def write_note(origin: str, key: str, text: str) -> None:
    """Refuses what does not fit, so that no site can push out a note, least of all another site's."""
    origin = canonical(origin)
    key, text = (one.encode(errors="replace").decode() for one in (key, text))
    row = (origin, key, text, len((key + text).encode()), datetime.now(UTC).isoformat(timespec="seconds"))
    with _store() as store, transaction(store):
        store.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?)", row)
        keys, size = store.execute("SELECT count(*), sum(bytes) FROM notes WHERE origin = ?", (origin,)).fetchone()
        if keys > MAX_KEYS or size > MAX_BYTES:
            message = f"The memory of {origin} holds at most {MAX_KEYS} notes and {MAX_BYTES:,} bytes."
            raise RefusedError("memory-full", message, "Shorten the note, or clear others first.")
        if store.execute("SELECT count(DISTINCT origin) FROM notes").fetchone()[0] > MAX_ORIGINS:
            message = f"{MAX_ORIGINS} sites have a memory already."
            raise RefusedError("memory-full", message, "The owner can make room with `terret browser memory clear`.")


def clear_memory(origin: str, key: str | None = None) -> int:
    """Removes one note, or all of an origin's. Returns how many there were."""
    with _store() as store:
        query = "DELETE FROM notes WHERE origin = ? AND key = coalesce(?, key)"
        return store.execute(query, (canonical(origin), key)).rowcount


def list_memories() -> list[dict[str, Any]]:
    with _store() as store:
        query = "SELECT origin, count(*) AS notes, sum(bytes) AS bytes FROM notes GROUP BY origin ORDER BY origin"
        return [dict(row) for row in store.execute(query)]


@contextmanager
def _store() -> Iterator[sqlite3.Connection]:
    with open_database(home_folder("browser") / "sites.db", _MIGRATIONS) as store:
        store.execute("PRAGMA secure_delete = ON")
        yield store
