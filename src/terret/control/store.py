"""The applied resources, in one SQLite file of the Terret home. Specs are validated before they come here."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from terret.base.database import open_database, transaction
from terret.base.errors import TerretError
from terret.base.locations import home_folder, terret_home
from terret.base.times import time_text

Kind = Literal["AgentRuntime", "Policy", "Agent", "AgentRun", "HarnessSession", "Schedule"]

_FILE = "resources.db"
_MIGRATIONS = [
    [
        """CREATE TABLE resources (
            kind TEXT NOT NULL, name TEXT NOT NULL, spec TEXT NOT NULL, status TEXT NOT NULL, uid TEXT NOT NULL,
            generation INTEGER NOT NULL, created_at TEXT NOT NULL, folder TEXT, metadata TEXT NOT NULL,
            UNIQUE (kind, name)
        )"""
    ]
]


@dataclass(frozen=True)
class Resource:
    kind: Kind
    name: str
    spec: dict[str, Any]
    status: dict[str, Any] = field(default_factory=dict)
    uid: str = ""
    """Tells it from an earlier or later resource of the same name. The store sets it if empty, and the next two."""
    generation: int = 0
    """Counts the versions of its spec, from 1."""
    created_at: str = ""
    folder: Path | None = None
    """Where it was applied: the workspace of a run, a session or a schedule."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Its `namespace`, `labels` and `annotations`, if it has any."""

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.metadata.get("annotations", {}))


class Store:
    """The resources within one connection. Use the module's functions unless several steps must hold together."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, kind: Kind, name: str) -> Resource | None:
        if not name.isascii():  # no name is, and SQLite cannot take what a shell may pass
            return None
        row = self._database.execute("SELECT * FROM resources WHERE kind = ? AND name = ?", (kind, name)).fetchone()
        return _resource(row) if row else None

    def current(self, resource: Resource) -> Resource | None:
        """The resource as it is now. None if it has been deleted, even if another has taken its name."""
        now = self.get(resource.kind, resource.name)
        return now if now and now.uid == resource.uid else None

    def list(self, kind: Kind) -> list[Resource]:
        """Oldest first."""
        rows = self._database.execute("SELECT * FROM resources WHERE kind = ? ORDER BY rowid", (kind,))
        return [_resource(row) for row in rows]

    def put(self, resource: Resource) -> Resource:
        """Creates it, or replaces the spec and metadata of the one that has its name, which keeps all else."""
        if old := self.get(resource.kind, resource.name):
            generation = old.generation + (old.spec != resource.spec)
            return self._write(replace(old, spec=resource.spec, metadata=resource.metadata, generation=generation))
        now = time_text(time.time(), "milliseconds")
        return self._write(replace(resource, uid=resource.uid or os.urandom(8).hex(), generation=1, created_at=now))

    def update_status(self, resource: Resource, changes: Mapping[str, Any]) -> Resource | None:
        """Merges `changes`, in which None removes a key. Returns None if the resource has been deleted since."""
        now = self.current(resource)
        return now and self._write(replace(now, status=_merged(now.status, changes)))

    def patch_spec(self, resource: Resource, changes: Mapping[str, Any]) -> Resource | None:
        """Like `update_status`, for the spec."""
        now = self.current(resource)
        return now and self.put(replace(now, spec=_merged(now.spec, changes)))

    def delete(self, kind: Kind, name: str, uid: str | None = None) -> bool:
        statement = "DELETE FROM resources WHERE kind = ? AND name = ? AND uid = coalesce(?, uid)"
        return self._database.execute(statement, (kind, name, uid)).rowcount > 0

    def _write(self, r: Resource) -> Resource:
        spec, status, metadata, folder = json.dumps(r.spec), json.dumps(r.status), json.dumps(r.metadata), r.folder
        self._database.execute(
            """INSERT INTO resources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
            spec = excluded.spec, status = excluded.status, generation = excluded.generation,
            metadata = excluded.metadata""",
            (r.kind, r.name, spec, status, r.uid, r.generation, r.created_at, folder and os.fsencode(folder), metadata),
        )
        return r


@contextmanager
def editing() -> Iterator[Store]:
    """One transaction: all of its changes are stored or none, and what it reads holds until it ends."""
    with _connect() as database, transaction(database):
        yield Store(database)


def get_resource(kind: Kind, name: str) -> Resource | None:
    if not (terret_home() / _FILE).exists():
        return None
    with _connect() as database:
        return Store(database).get(kind, name)


def current_resource(resource: Resource) -> Resource | None:
    if not (terret_home() / _FILE).exists():
        return None
    with _connect() as database:
        return Store(database).current(resource)


def require_resource(kind: Kind, name: str) -> Resource:
    if resource := get_resource(kind, name):
        return resource
    raise TerretError("unknown-resource", f"There is no {kind} {name!r}.", f"See `terret resource get {kind}`.")


def list_resources(kind: Kind) -> list[Resource]:
    if not (terret_home() / _FILE).exists():
        return []
    with _connect() as database:
        return Store(database).list(kind)


def last_change() -> int:
    """Cheap enough to ask many times a second."""
    file = terret_home() / _FILE
    return file.stat().st_mtime_ns if file.exists() else 0


def put_resources(resources: Sequence[Resource]) -> list[Resource]:
    with editing() as store:
        return [store.put(resource) for resource in resources]


def update_status(resource: Resource, changes: Mapping[str, Any]) -> Resource | None:
    with editing() as store:
        return store.update_status(resource, changes)


def patch_spec(resource: Resource, changes: Mapping[str, Any]) -> Resource | None:
    with editing() as store:
        return store.patch_spec(resource, changes)


def delete_resource(kind: Kind, name: str, uid: str | None = None) -> bool:
    with editing() as store:
        return store.delete(kind, name, uid)


def _connect() -> AbstractContextManager[sqlite3.Connection]:
    return open_database(home_folder() / _FILE, _MIGRATIONS)


def _merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in {**values, **changes}.items() if value is not None}


def _resource(row: sqlite3.Row) -> Resource:
    decoded = {key: json.loads(row[key]) for key in ("spec", "status", "metadata")}
    return Resource(**{**row, **decoded, "folder": row["folder"] and Path(os.fsdecode(row["folder"]))})
