"""The code index: a cache in `.terret/index/` of what each file's content, and each commit, holds.

Entries are keyed by git's ids and name no place on disk, so worktrees and copies of a repository can share the file.
Agents can write to it, so it never decides which files are read, and anything odd in it has it rebuilt.
"""

import contextlib
import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from pathlib import Path

from terret.base.database import transaction
from terret.base.files import crosses_link, remove_tree
from terret.base.git import Repository
from terret.base.state import STATE_FOLDER, state_folder

_FOLDER = "index"
# The number is the format's version. Raise it when the schema, the terms or the outlines change.
_FILE = "code-1.sqlite"
_SCHEMA = (
    "CREATE TABLE contents (id INTEGER PRIMARY KEY, key TEXT UNIQUE, exclusion TEXT, length INT, names INT, "
    "broken INT)",
    "CREATE TABLE outlines (key TEXT PRIMARY KEY, outline TEXT)",
    "CREATE TABLE commits (id TEXT PRIMARY KEY, terms TEXT, paths BLOB)",
    "CREATE TABLE lineage (head TEXT PRIMARY KEY, commits TEXT)",
    # A token is `TERM_COUNT`, or `TERM_dCOUNT` among the names that a file defines. One range scan finds both.
    "CREATE VIRTUAL TABLE terms USING fts5(tokens, content='', detail=none, columnsize=0, "
    "tokenize=\"ascii tokenchars '_'\")",
    "CREATE VIRTUAL TABLE postings USING fts5vocab(terms, instance)",
)
_WAIT_SECONDS = 60


class DamagedIndexError(Exception):
    pass


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Around code that uses what the index returned: a value of the wrong shape is damage too."""
    try:
        yield
    except (sqlite3.DatabaseError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise DamagedIndexError(str(error)) from error


def open_index(repository: Repository, *, in_memory: bool = False) -> sqlite3.Connection:
    """Where `.terret/` cannot be written, the index is kept in memory. Raises DamagedIndexError."""
    path = None if in_memory else _place(repository)
    with reading():
        if path and os.access(path.parent, os.W_OK):
            database = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
        else:
            database = sqlite3.connect(":memory:", isolation_level=None)
            if path and path.exists():
                with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as saved:
                    saved.backup(database)
        try:
            _prepare(database)
        except BaseException:
            database.close()
            raise
    return database


def clear_index(repository: Repository) -> int:
    """Deletes the index, of any version, and returns the bytes freed. The next bundle builds it again."""
    folder = repository.main_root / STATE_FOLDER / _FOLDER
    if crosses_link(repository.main_root, f"{STATE_FOLDER}/{_FOLDER}") or not folder.is_dir():
        return 0
    size = 0
    with contextlib.suppress(OSError):
        size = sum(file.lstat().st_size for file in state_folder(repository, _FOLDER).iterdir())
        remove_tree(folder)
    return 0 if folder.exists() else size


def copy_index(repository: Repository, copy: Path) -> None:
    """Gives a fresh copy of the repository, whose root is `copy`, the index as it stands. Does nothing without one."""
    name = Path(STATE_FOLDER, _FOLDER, _FILE)
    if crosses_link(repository.main_root, name) or crosses_link(copy, name):
        return
    if (repository.main_root / name).is_file():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError), open(copy / STATE_FOLDER / ".gitignore", "x") as file:
            file.write("*\n")
        shutil.copyfile(repository.main_root / name, copy / name)


def holds_plain_files(folder: Path) -> bool:
    """SQLite would write through a link, and wait on a pipe."""
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # a journal comes and goes
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
                return False
    return True


def _place(repository: Repository) -> Path | None:
    try:
        folder = state_folder(repository, _FOLDER)
    except OSError:
        return None
    if not holds_plain_files(folder):
        raise DamagedIndexError(f"{folder} holds a link or a special file")
    return folder / _FILE


def _prepare(database: sqlite3.Connection) -> None:
    database.execute("PRAGMA trusted_schema = OFF")
    database.execute("PRAGMA synchronous = OFF")
    if not _schema(database):
        with transaction(database):
            for statement in () if _schema(database) else _SCHEMA:
                database.execute(statement)
    if _schema(database) != set(_SCHEMA):
        raise DamagedIndexError("the schema is not ours")


def _schema(database: sqlite3.Connection) -> set[str]:
    """All but the tables that FTS5 makes for itself."""
    rows = database.execute("SELECT sql FROM sqlite_master WHERE sql NOT LIKE 'CREATE TABLE ''terms!_%' ESCAPE '!'")
    return {sql for (sql,) in rows}
