"""How much each context is used, and how the runs that used it ended. Queries and text are never kept."""

import contextlib
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from terret.base.database import open_database, transaction
from terret.base.errors import TerretError
from terret.base.files import crosses_link, remove_tree
from terret.base.git import Repository
from terret.base.state import STATE_FOLDER, state_folder
from terret.context.index import holds_plain_files

if TYPE_CHECKING:
    from terret.context.compiler import Bundle

KEPT_USES = 10_000
_FOLDER = "context"
_FILE = "uses.sqlite"
_MIGRATIONS = [
    [
        "CREATE TABLE uses (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL, "
        "bytes INTEGER NOT NULL, tokens INTEGER NOT NULL, run TEXT, model TEXT, outcome TEXT) STRICT"
    ]
]


@dataclass(frozen=True)
class Usage:
    name: str
    uses: int
    bytes: int
    tokens: int
    """Like `bytes`, summed over the uses."""
    runs: dict[tuple[str | None, str | None], int]
    """The number of runs for each model and outcome."""

    def as_json(self) -> dict[str, Any]:
        runs = [{"model": model, "outcome": outcome, "count": n} for (model, outcome), n in self.runs.items()]
        return {"name": self.name, "uses": self.uses, "bytes": self.bytes, "estimatedTokens": self.tokens, "runs": runs}


def record_use(
    repository: Repository,
    bundle: "Bundle",
    *,
    run: str | None = None,
    model: str | None = None,
    outcome: str | None = None,
) -> None:
    """Counts one use. A run calls this as it ends, with its id. A count that cannot be written is dropped."""
    row = (int(time.time()), bundle.name, bundle.version, len(bundle.text.encode()), bundle.estimated_tokens)
    with contextlib.suppress(OSError, sqlite3.Error, TerretError), _opened(repository) as database:
        database.execute("PRAGMA synchronous = OFF")
        with transaction(database):
            added = database.execute(
                "INSERT INTO uses VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, run, model, outcome)
            )
            database.execute("DELETE FROM uses WHERE id <= ?", ((added.lastrowid or 0) - KEPT_USES,))


def read_usage(repository: Repository) -> list[Usage]:
    """Most used first."""
    if not (repository.main_root / STATE_FOLDER / _FOLDER / _FILE).exists():
        return []
    totals = "SELECT name, count(*), sum(bytes), sum(tokens) FROM uses GROUP BY name ORDER BY 2 DESC, 1"
    runs = "SELECT DISTINCT model, outcome, run FROM uses WHERE name = ? AND run IS NOT NULL ORDER BY 1, 2"
    try:
        with _opened(repository) as database:
            return [
                Usage(name, uses, size, tokens, dict(Counter((r[0], r[1]) for r in database.execute(runs, (name,)))))
                for name, uses, size, tokens in database.execute(totals).fetchall()
            ]
    except sqlite3.Error as error:
        advice = f"Delete {STATE_FOLDER}/{_FOLDER} to start counting afresh."
        raise TerretError("damaged-store", f"The record of uses cannot be read: {error}.", advice) from None


def clear_usage(repository: Repository) -> None:
    if not crosses_link(repository.main_root, f"{STATE_FOLDER}/{_FOLDER}"):
        remove_tree(state_folder(repository, _FOLDER))


@contextlib.contextmanager
def _opened(repository: Repository) -> Iterator[sqlite3.Connection]:
    folder = state_folder(repository, _FOLDER)
    if not holds_plain_files(folder):
        raise TerretError("bad-state-folder", f"{folder} holds a link or a special file.", "Delete the folder.")
    with open_database(folder / _FILE, _MIGRATIONS) as database:
        # A trigger or a view that an agent planted could run without end.
        if [tuple(row) for row in database.execute("SELECT type FROM sqlite_master")] != [("table",)]:
            raise sqlite3.DatabaseError("its schema was altered")
        yield database
