"""Stored runs: a row in SQLite for each receipt, and a folder for its patch, recording and workspace."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.workspace import Copy
from terret.base.database import open_database, row_limit, transaction
from terret.base.errors import RunError, TerretError
from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.base.locks import is_locked, locked, take_lock
from terret.runs.details import Details
from terret.runs.receipt import UNFINISHED, Failure, Receipt
from terret.runs.redaction import redact

if TYPE_CHECKING:
    from terret.context.compiler import Bundle

_OWNER_LOCK = "owner.lock"
RUN_ID = re.compile(r"[0-9a-f]{10}")
_MIGRATIONS = [
    [
        "CREATE TABLE runs (id TEXT PRIMARY KEY, started_at TEXT NOT NULL, project BLOB NOT NULL, phase TEXT NOT NULL,"
        " patch_state TEXT NOT NULL, receipt TEXT NOT NULL, details TEXT NOT NULL)",
        "CREATE INDEX runs_by_time ON runs (started_at)",
        "CREATE INDEX runs_by_project ON runs (project, started_at)",
        "CREATE INDEX runs_by_phase ON runs (phase)",
    ],
    ["ALTER TABLE runs ADD COLUMN session TEXT", "CREATE INDEX runs_by_session ON runs (session, started_at)"],
    [
        # Python writes NaN, which a model can put into a step's result, and SQLite does not take that for JSON.
        "ALTER TABLE runs ADD COLUMN agent TEXT AS"
        " (CASE WHEN json_valid(receipt) THEN json_extract(receipt, '$.resolved.agent') END)",
        "ALTER TABLE runs ADD COLUMN runtime TEXT AS (CASE WHEN json_valid(receipt) THEN"
        " coalesce(json_extract(receipt, '$.resolved.runtime'), json_extract(receipt, '$.requested.runtime')) END)",
        "ALTER TABLE runs ADD COLUMN prompt TEXT AS"
        " (CASE WHEN json_valid(receipt) THEN json_extract(receipt, '$.prompt') END)",
        "CREATE INDEX runs_paged ON runs (session, project, started_at, id)",
        "CREATE INDEX runs_paged_by_phase ON runs (session, project, phase, started_at, id)",
        "CREATE INDEX runs_paged_by_agent ON runs (session, project, agent, started_at, id)",
        "CREATE INDEX runs_paged_by_runtime ON runs (session, project, runtime, started_at, id)",
    ],
]


@dataclass
class Run:
    receipt: Receipt
    details: Details
    project: Path
    secrets: tuple[str, ...] = field(default=(), repr=False)
    briefing: "Bundle | None" = None
    """The context that was sent. It is not stored."""
    skipped: bool = False
    """An adapter said that there was nothing to do."""
    unheard: TerretError | None = None
    """Why its cluster could not be asked about it just now."""

    @property
    def id(self) -> str:
        return self.receipt["id"]

    @property
    def session(self) -> str | None:
        return self.details.get("session")

    @property
    def finished(self) -> bool:
        return self.receipt["phase"] not in UNFINISHED

    @property
    def away(self) -> bool:
        """It goes on in a cluster, for all that is known here, and needs no process on this machine."""
        return "cluster" in self.details and not self.finished

    @property
    def folder(self) -> Path:
        return runs_folder() / self.id

    @property
    def patch(self) -> Path:
        return self.folder / "patch.diff"

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    @property
    def conversation(self) -> Path:
        return self.folder / "conversation"

    @property
    def tasks(self) -> Path:
        return self.folder / "tasks"

    @property
    def applying(self) -> Path:
        return self.folder / "applying"

    @property
    def cancel_request(self) -> Path:
        return self.folder / "cancel"

    @property
    def scratch(self) -> Path:
        """Exists only while the run goes on."""
        return self.folder / "scratch"

    @property
    def agent_copy(self) -> Copy:
        return Copy(self.scratch / "agent")

    def warn(self, message: str) -> None:
        if message not in self.receipt["warnings"]:
            self.receipt["warnings"].append(message)

    def fail(self, error: RunError) -> None:
        """The first failure is the cause. A later one is kept as a warning."""
        if self.receipt["failure"] is None:
            failure = self.receipt["failure"] = Failure(category=error.category, message=error.message, next=error.next)
            if error.detail:
                failure["detail"] = error.detail
        elif self.receipt["failure"]["message"] != error.message:
            self.warn(f"{error.message} {error.next}")

    def save(self) -> None:
        receipt = self.receipt
        texts = (json.dumps(redact(part, self.secrets)) for part in (receipt, self.details))
        row = (self.id, receipt["startedAt"], bytes(self.project), receipt["phase"], receipt["patch"]["state"], *texts)
        with _database() as database:
            database.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, self.session))

    def delete(self) -> None:
        delete_runs([self])


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """Each part that is given must hold."""

    project: Path | None = None
    phase: str | None = None
    agent: str | None = None
    runtime: str | None = None
    """The one that was resolved, or else the one that a refused run asked for."""
    text: str | None = None
    """Part of the prompt, in any case of its ASCII letters, or the start of the id. No index serves it."""


def new_run_id() -> str:
    return os.urandom(5).hex()


def runs_folder() -> Path:
    return home_folder("runs")


def patches_locked() -> AbstractContextManager[None]:
    """Held while a finished run's patch is taken, applied or removed."""
    return locked(runs_folder() / "patches.lock")


def has_owner(run: Run) -> bool:
    """Far cheaper than reading the receipt, and false as soon as that is final or the writer has died."""
    return is_locked(run.folder / _OWNER_LOCK)


@contextmanager
def ownership(run: Run) -> Iterator[bool]:
    """Tries to become the run's one writer. The kernel frees the lock when its holder dies, however that happens."""
    run.folder.mkdir(exist_ok=True)
    with open(run.folder / _OWNER_LOCK, "a") as file:
        yield take_lock(file)


def delete_runs(runs: Sequence[Run]) -> None:
    """The folders go first: on a full disk, that makes the room which deleting the rows needs."""
    for run in runs:
        remove_tree(run.folder)
    if runs:
        with _database() as database, transaction(database):
            database.executemany("DELETE FROM runs WHERE id = ?", [(run.id,) for run in runs])


def folders_without_receipt() -> list[Path]:
    folders = [*runs_folder().glob("*/")]
    with _database() as database:
        stored = {run_id for (run_id,) in database.execute("SELECT id FROM runs")}
    return [folder for folder in folders if folder.name not in stored]


def read_run(prefix: str) -> Run:
    """The run whose id starts with `prefix`, as it is stored."""
    beyond = f"{prefix}\x80"  # sorts after every ASCII continuation, and a range can use the key
    found = _select("WHERE id >= ? AND id < ? LIMIT 2", prefix, beyond) if prefix.isascii() and prefix else []
    if len(found) != 1:
        problem = f"Several runs start with {prefix!r}." if found else f"There is no run {prefix!r}."
        raise TerretError("unknown-run", problem, "See `terret runs list --all`.")
    return found[0]


def newest_runs(project: Path | None, limit: int | None) -> list[Run]:
    where, values = ("AND project = ?", [bytes(project)]) if project else ("", [])
    return _select(f"WHERE session IS NULL {where} ORDER BY started_at DESC LIMIT ?", *values, row_limit(limit))


def matching_runs(wanted: RunFilter, before: tuple[str, str] | None, limit: int) -> list[Run]:
    """The newest first. `before` is the start time and the id of the run after which the list goes on."""
    equal = {
        "project": wanted.project and bytes(wanted.project),
        "phase": wanted.phase,
        "agent": wanted.agent,
        "runtime": wanted.runtime,
    }
    clauses = ["session IS NULL", *(f"{column} = ?" for column, value in equal.items() if value)]
    values: list[object] = [value for value in equal.values() if value]
    if wanted.text:
        clauses.append("(instr(id, lower(?)) = 1 OR instr(lower(prompt), lower(?)))")
        values += [wanted.text, wanted.text]
    if before:
        clauses.append("(started_at, id) < (?, ?)")
        values += before
    return _select(f"WHERE {' AND '.join(clauses)} ORDER BY started_at DESC, id DESC LIMIT ?", *values, limit)


def session_stretches(name: str | None) -> list[Run]:
    """Those of one session, or of all, the newest first."""
    return _select("WHERE session = coalesce(?, session) ORDER BY started_at DESC", name)


def unfinished_runs() -> list[Run]:
    """Those on this machine."""
    return [run for run in _select("WHERE phase IN (?, ?)", *UNFINISHED) if not run.away]


def finished_runs_beyond(newest: int, started_before: str, patch_pending: bool) -> list[Run]:
    """Finished runs that are not among the `newest`, or that started before a time."""
    return _select(
        "WHERE session IS NULL AND id IN (SELECT id FROM runs WHERE phase NOT IN (?, ?)"
        " AND (patch_state = 'pending') = ?"
        " AND (started_at < ? OR id NOT IN (SELECT id FROM runs ORDER BY started_at DESC LIMIT ?)))",
        *(*UNFINISHED, patch_pending, started_before, newest),
    )


def _select(clauses: str, *values: object) -> list[Run]:
    with _database() as database:
        rows = database.execute(f"SELECT receipt, details, project FROM runs {clauses}", values).fetchall()
    return [Run(json.loads(row[0]), json.loads(row[1]), Path(row[2].decode(errors="surrogateescape"))) for row in rows]


def _database() -> AbstractContextManager[sqlite3.Connection]:
    return open_database(runs_folder() / "runs.db", _MIGRATIONS)
