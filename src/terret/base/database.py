"""Opening a SQLite store and bringing its schema up to date."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from terret.base.errors import TerretError, disk_full, newer_format

Migrations = Sequence[Sequence[str]]
"""One list of statements for each format version. Append only: released entries never change."""


@contextmanager
def open_database(path: Path, migrations: Migrations) -> Iterator[sqlite3.Connection]:
    """Yields a connection in autocommit mode. A store from a newer Terret is refused untouched."""
    with _telling_full_disk(path), closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        try:
            with _telling_full_disk(path):
                _migrate(database, path, migrations)
        except sqlite3.DatabaseError as error:
            raise TerretError(
                "damaged-store",
                f"{path} cannot be opened: {error}.",
                "Check the disk and the file's permissions. If the file is damaged, restore it or move it away.",
            ) from None
        yield database


@contextmanager
def _telling_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        from terret.base.files import is_full

        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_FULL" or (name.startswith(("SQLITE_CANTOPEN", "SQLITE_IOERR")) and is_full(path.parent)):
            raise disk_full(path) from None
        raise


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """Takes the write lock first, so that what is read inside still holds at the commit."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, path: Path, migrations: Migrations) -> None:
    if _version(database) == len(migrations):
        return
    with transaction(database):
        version = _version(database)
        if version > len(migrations):
            raise newer_format(path)
        for statements in migrations[version:]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(migrations)}")


def row_limit(limit: int | None) -> int:
    """For a LIMIT clause. 0, None and a number beyond SQLite's integers all mean every row."""
    return limit if limit and 0 < limit < 2**62 else -1
