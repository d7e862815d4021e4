"""Saved scripts and their schedules. Being here approves nothing: that is a grant."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from terret.base.database import open_database, transaction
from terret.base.errors import TerretError
from terret.base.locations import home_folder
from terret.base.locks import is_locked, locked
from terret.browser.scripts.script import Repeat, Script

State = Literal["active", "done", "cancelled", "approval-ended", "session-ended", "failed"]

KEPT = 100
"""Of scripts, and of schedules, besides those in use."""
_KEPT_RESULTS = 10
_SEE_LIST = "See `terret browser script list`."
_MIGRATIONS = [
    [
        """CREATE TABLE scripts (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL, hosts TEXT NOT NULL, saved_at TEXT NOT NULL
        ) STRICT""",
        """CREATE TABLE schedules (
            id TEXT PRIMARY KEY, script TEXT NOT NULL, holder TEXT NOT NULL, every_seconds INTEGER NOT NULL,
            times INTEGER NOT NULL, fired INTEGER NOT NULL, state TEXT NOT NULL, results TEXT NOT NULL
        ) STRICT""",
    ]
]


def save_script(name: str, script: Script) -> None:
    with _store() as store, transaction(store):
        row = (script.id, name, script.source, json.dumps(script.hosts), _now())
        store.execute("INSERT OR REPLACE INTO scripts VALUES (?, ?, ?, ?, ?)", row)
        unused = "SELECT id FROM scripts WHERE id NOT IN (SELECT script FROM schedules) ORDER BY rowid DESC"
        store.execute(f"DELETE FROM scripts WHERE id IN ({unused} LIMIT -1 OFFSET ?)", (KEPT,))


def list_scripts() -> list[dict[str, Any]]:
    with _store() as store:
        rows = store.execute("SELECT id, name, source, hosts, saved_at AS savedAt FROM scripts ORDER BY rowid")
        return [{**row, "hosts": json.loads(row["hosts"])} for row in rows]


def find_script(id: str) -> dict[str, Any] | None:
    return next((saved for saved in list_scripts() if saved["id"] == id), None)


def require_script(id: str) -> dict[str, Any]:
    if saved := find_script(id):
        return saved
    raise TerretError("unknown-script", f"There is no script {id}.", _SEE_LIST)


def script_of(saved: Mapping[str, Any]) -> Script:
    return Script(saved["source"], tuple(saved["hosts"]))


def remove_script(id: str) -> None:
    """Its schedules end, and their results go too."""
    require_script(id)
    with _store() as store, transaction(store):
        store.execute("DELETE FROM schedules WHERE script = ?", (id,))
        store.execute("DELETE FROM scripts WHERE id = ?", (id,))


@contextlib.contextmanager
def held_schedule(script: Script, repeat: Repeat, holder: str) -> Iterator[str]:
    """Yields the id of a new schedule. It is active only while this holds its lock, which any death frees."""
    id = f"s-{os.urandom(4).hex()}"
    with locked(_lock(id)):
        try:
            with _store() as store, transaction(store):
                row = (id, script.id, holder, repeat.every_seconds, repeat.times)
                store.execute("INSERT INTO schedules VALUES (?, ?, ?, ?, ?, 0, 'active', '[]')", row)
                ended = "SELECT id FROM schedules WHERE state != 'active' ORDER BY rowid DESC LIMIT -1 OFFSET ?"
                store.execute(f"DELETE FROM schedules WHERE id IN ({ended})", (KEPT,))
            yield id
        finally:
            _release(id)


def list_schedules() -> list[dict[str, Any]]:
    with _store() as store:
        for row in store.execute("SELECT id FROM schedules WHERE state = 'active'").fetchall():
            if not is_locked(_lock(row["id"])):
                _release(row["id"])
        columns = "id, script, holder, every_seconds AS everySeconds, times, fired, state, results"
        rows = store.execute(f"SELECT {columns} FROM schedules ORDER BY rowid")
        return [{**row, "results": json.loads(row["results"])} for row in rows]


def is_active(id: str) -> bool:
    with _store() as store:
        return bool(store.execute("SELECT 1 FROM schedules WHERE id = ? AND state = 'active'", (id,)).fetchone())


def record_firing(id: str, output: Mapping[str, str]) -> None:
    with _store() as store, transaction(store):
        if row := store.execute("SELECT results FROM schedules WHERE id = ?", (id,)).fetchone():
            results = json.dumps([*json.loads(row["results"]), {"at": _now(), **output}][-_KEPT_RESULTS:])
            store.execute("UPDATE schedules SET fired = fired + 1, results = ? WHERE id = ?", (results, id))


def end_schedule(id: str, state: State) -> None:
    """The first reason stands."""
    with _store() as store:
        store.execute("UPDATE schedules SET state = ? WHERE id = ? AND state = 'active'", (state, id))


def cancel_schedule(id: str) -> dict[str, Any]:
    end_schedule(id, "cancelled")
    if schedule := next((one for one in list_schedules() if one["id"] == id), None):
        return schedule
    raise TerretError("unknown-schedule", f"There is no schedule {id}.", _SEE_LIST)


def _release(id: str) -> None:
    end_schedule(id, "session-ended")
    _lock(id).unlink(missing_ok=True)


def _lock(id: str) -> Path:
    return home_folder("browser", "schedules") / f"{id}.lock"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _store() -> contextlib.AbstractContextManager[sqlite3.Connection]:
    return open_database(home_folder("browser") / "scripts.db", _MIGRATIONS)
