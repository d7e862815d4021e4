"""The tables behind the graph. A task's `line` is the truth, beside its claim; the rest is derived, for queries."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path

from terret.base.database import open_database, row_limit
from terret.base.errors import RefusedError, TerretError
from terret.base.times import time_text
from terret.tasks import links
from terret.tasks.fields import LINKS, seconds
from terret.tasks.record import Record, parse_object, read_record
from terret.tasks.task import Task

_OFFERED = "status IN ('open', 'deferred') AND starts < 1e300"
READY = f"{_OFFERED} AND starts <= :now AND expires <= :now"
ORDER = "ORDER BY priority, created, id"

_MIGRATIONS = [
    [
        """CREATE TABLE tasks (
            id TEXT PRIMARY KEY, status TEXT NOT NULL, priority INTEGER NOT NULL, created REAL NOT NULL, deferred REAL,
            starts REAL NOT NULL DEFAULT 0, holder TEXT, expires REAL NOT NULL DEFAULT 0, line TEXT NOT NULL)""",
        """CREATE INDEX offered ON tasks (priority, created, id, starts, expires)
            WHERE status IN ('open', 'deferred') AND starts < 1e300""",
        "CREATE TABLE links (task TEXT, kind TEXT, target TEXT, PRIMARY KEY (task, kind, target)) WITHOUT ROWID",
        "CREATE INDEX links_in ON links (target, kind)",
        "CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    ]
]
_REBUILD = "Move the store away. The next command rebuilds it from _agents/tasks.jsonl, as of the last sync."


@contextmanager
def open_store(path: Path) -> Iterator[sqlite3.Connection]:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise TerretError("bad-state-folder", f"{path} is a link or not a regular file.", "Delete it.")
    try:
        with open_database(path, _MIGRATIONS) as database:
            yield database
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise TerretError("damaged-store", f"{path} is damaged: {error}.", _REBUILD) from None
        if not isinstance(error, sqlite3.OperationalError):
            raise
        raise RefusedError(
            "store-unavailable", f"{path} cannot be used: {error}.", "Check its permissions and the disk, then retry."
        ) from None


def stored_record(line: str) -> Record:
    try:
        return read_record(parse_object(str(line)))  # a damaged row may hold any type
    except TerretError as error:
        raise TerretError("damaged-store", f"A task in the store is damaged. {error.message}", _REBUILD) from None


def find(database: sqlite3.Connection, task_id: str) -> Record | None:
    """The task's record, even if it is pruned."""
    row = database.execute("SELECT line FROM tasks WHERE id = ?", [task_id]).fetchone()
    return stored_record(row[0]) if row else None


def lines(database: sqlite3.Connection) -> dict[str, str]:
    """Every task's line by its id, in the order of the ids."""
    return dict(database.execute("SELECT id, line FROM tasks ORDER BY id"))


def save(database: sqlite3.Connection, records: Sequence[Record]) -> None:
    """Writes the records and all that follows from them. Call it in a transaction."""
    affected: set[str] = set()
    for record in records:
        affected.update([record.id], links.awaiting(database, record.id))
        values = record.values
        status = values.get("status", "pruned")
        deferred = seconds(values["deferUntil"]) if "deferUntil" in values else None
        database.execute(
            """INSERT INTO tasks (id, status, priority, created, deferred, line) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT (id) DO UPDATE SET status = ?2, priority = ?3, created = ?4, deferred = ?5, line = ?6""",
            [record.id, status, values.get("priority", 0), seconds(values.get("createdAt")), deferred, record.line()],
        )
        if status in ("closed", "pinned", "pruned"):
            set_claim(database, record.id, None, 0)
        database.execute("DELETE FROM links WHERE task = ?", [record.id])
        rows = [(record.id, kind, target) for kind in LINKS for target in record.members(kind)]
        database.executemany("INSERT INTO links VALUES (?, ?, ?)", rows)
        affected.update(links.awaiting(database, record.id))
    links.refresh_starts(database, affected)


def set_claim(database: sqlite3.Connection, task_id: str, holder: str | None, expires: float) -> None:
    database.execute("UPDATE tasks SET holder = ?, expires = ? WHERE id = ?", [holder, expires, task_id])


def mark(database: sqlite3.Connection, name: str) -> str | None:
    row = database.execute("SELECT value FROM marks WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def set_mark(database: sqlite3.Connection, name: str, value: str) -> None:
    database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", [name, value])


def select(database: sqlite3.Connection, where: str, limit: int = 0, **parameters: object) -> list[Task]:
    """The tasks that meet an SQL condition, which may use `:now`, most urgent first."""
    now = time.time()
    rows = database.execute(
        f"SELECT line, holder, expires, {READY} FROM tasks WHERE {where} {ORDER} LIMIT :limit",
        {"now": now, "limit": row_limit(limit), **parameters},
    ).fetchall()
    return [
        _task(stored_record(line), holder if expires > now else None, expires, bool(ready))
        for line, holder, expires, ready in rows
    ]


def _task(record: Record, holder: str | None, expires: float, ready: bool) -> Task:
    values = record.values
    status = values["status"]
    if status == "deferred" and "deferUntil" in values and seconds(values["deferUntil"]) <= time.time():
        status = "open"
    closed = status == "closed"
    return Task(
        id=record.id,
        title=values["title"],
        status="in_progress" if holder and status == "open" else status,
        priority=values["priority"],
        ready=ready,
        description=values.get("description"),
        notes=values.get("notes"),
        blockers=tuple(record.members("blockers")),
        parents=tuple(record.members("parents")),
        waits_for=tuple(record.members("waitsFor")),
        defer_until=values.get("deferUntil"),
        done_when=values.get("doneWhen"),
        files=tuple(record.members("files")),
        decisions=tuple(record.members("decisions")),
        claimed_by=holder,
        claim_expires_at=time_text(expires) if holder and expires != inf else None,
        created_at=values.get("createdAt"),
        closed_at=values.get("closedAt") if closed else None,
        close_reason=values.get("closeReason") if closed else None,
        extra=record.extra(),
    )
