"""What the commits that lead to HEAD said, and which files they changed."""

import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

from terret.base.database import transaction
from terret.base.git import git
from terret.context.index import reading
from terret.context.words import count_terms

MAX_COMMITS = 2000
_MAX_FILES = 40
"""A commit that changes more is a sweep, and says little about any one file."""
_MAX_SUBJECT = 300
# A partial clone must not fetch what it lacks.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


class Commit(NamedTuple):
    terms: list[str]
    paths: list[str]


def read_history(root: Path, database: sqlite3.Connection) -> list[Commit]:
    """Newest first, without merges. Raises DamagedIndexError."""
    with reading():
        ids = _lineage(root, database)
        known = {row[0]: row for row in database.execute("SELECT id, terms, paths FROM commits")}
        if missing := [commit for commit in ids if commit not in known]:
            rows = _read_commits(root, missing)
            stale = known.keys() - ids if len(known) > 2 * MAX_COMMITS else ()
            with transaction(database):
                database.executemany("DELETE FROM commits WHERE id = ?", [(commit,) for commit in stale])
                database.executemany("INSERT OR REPLACE INTO commits VALUES (?, ?, ?)", rows)
            known |= {row[0]: row for row in rows}
        found = (known[commit] for commit in ids if commit in known)
        return [Commit(terms.split(), os.fsdecode(paths).split("\0")) for _, terms, paths in found if paths]


def _lineage(root: Path, database: sqlite3.Connection) -> list[str]:
    """The ids of the commits to read. A shallow clone may be deepened under the same HEAD, so its list is not kept."""
    shallow, *found = git(root, "rev-parse", "--is-shallow-repository", "--verify", "-q", "HEAD", check=False).split()
    if not found:
        return []
    head = found[0].decode()
    if row := database.execute("SELECT commits FROM lineage WHERE head = ?", (head,)).fetchone():
        # These go to git, which would take other words as options or as names of later commits.
        return [bytes.fromhex(commit).hex() for commit in row[0].split()]
    listed = git(root, "rev-list", "--min-parents=1", "--no-merges", f"-n{MAX_COMMITS}", head, "--", check=False)
    if shallow == b"false":
        with transaction(database):
            database.execute("DELETE FROM lineage")
            database.execute("INSERT INTO lineage VALUES (?, ?)", (head, listed.decode()))
    return listed.decode().split()


def _read_commits(root: Path, ids: list[str]) -> list[tuple[str, str, bytes]]:
    options = ("--stdin", "--always", "-r", "-z", "--name-only", "--no-renames", "--encoding=UTF-8")
    wanted = "".join(f"{commit}\n" for commit in ids).encode()
    output = git(root, "diff-tree", *options, "--format=%x00%H %s", stdin=wanted, env=OFFLINE, check=False)
    rows = []
    for record in (b"\0" + output).split(b"\0\0")[1:]:
        head, _, names = record.partition(b"\0")
        commit, _, subject = head.decode(errors="replace").partition(" ")
        paths = names.removeprefix(b"\n").rstrip(b"\0")
        terms = " ".join(count_terms(subject[:_MAX_SUBJECT]))
        rows.append((commit, terms, paths if paths.count(b"\0") < _MAX_FILES else b""))
    return rows
