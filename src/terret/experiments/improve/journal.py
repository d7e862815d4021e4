"""What a loop has done so far: its log, the files as they were frozen, and each version of those that may change."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict, cast

from terret.backends.snapshot import make_raw_git_dir
from terret.base.digests import digest_bytes
from terret.base.errors import RefusedError, TerretError
from terret.base.files import is_at, remove_tree
from terret.base.git import git, git_line
from terret.base.locations import home_folder, terret_home
from terret.base.locks import take_lock
from terret.base.records import read_record, write_record
from terret.experiments.files import Files, read_commit, write_repository

KEPT_DAYS = 90
_VERSION = 1

Ending = Literal["kept", "no-change", "broken", "not-better", "unconfirmed", "gave-up"]


class Round(TypedDict):
    number: int
    outcome: Ending | None
    """None while its proposal waits to be judged."""
    summary: str
    changedFiles: list[str]
    ignoredFiles: list[str]
    score: float | None
    """The one measurement that picked it."""
    incumbentScores: list[float]
    candidateScores: list[float]
    pValue: float | None
    detail: str


class Log(TypedDict):
    spec: str
    specDigest: str
    root: str
    baseline: float
    best: float
    bestRound: int
    """0 is the start."""
    bestOutput: str
    applied: bool
    rounds: list[Round]


@dataclass(frozen=True)
class Journal:
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "log.json"

    @property
    def patch(self) -> Path:
        return self.folder / "improvement.patch"

    def read(self) -> Log | None:
        if (record := read_record(self.log, _VERSION)) and not set(Log.__annotations__) <= set(record):
            raise TerretError("damaged-store", f"{self.log} is damaged.", "Start afresh after --discard.")
        return cast(Log, record) or None

    def write(self, log: Log) -> None:
        write_record(self.log, _VERSION, dict(log))

    def round(self, number: int) -> Path:
        return self.folder / "rounds" / f"{number:03}"

    def keep(self, name: int | str, files: Files) -> None:
        remove_tree(place := self._version(name))
        write_repository(place, files)
        # Nothing reads the checkout, and a tool that searches the home should not come upon it.
        for child in (child for child in place.iterdir() if child.name != ".git"):
            remove_tree(child) if child.is_dir() and not child.is_symlink() else child.unlink()

    def files(self, name: int | str) -> Files:
        return read_commit(self._version(name), "HEAD")

    def difference(self, old: int, new: int) -> bytes:
        places = [self._version(old), self._version(new)]
        trees = [git_line(place, "rev-parse", "HEAD^{tree}") for place in places]
        with tempfile.TemporaryDirectory() as scratch:
            env = make_raw_git_dir(Path(scratch), alternates=[place / ".git/objects" for place in places])
            return git(Path(scratch), "diff-tree", "-p", "--binary", "--full-index", "--no-renames", *trees, env=env)

    def clear(self) -> None:
        self.log.unlink(missing_ok=True)
        remove_tree(self.folder)

    def _version(self, name: int | str) -> Path:
        return self.folder / "versions" / str(name)


@dataclass(frozen=True)
class Sweep:
    """Each loop goes by its spec's path, or by its own folder if it has no log to tell that."""

    removed: list[str] = field(default_factory=list)
    unapplied: list[str] = field(default_factory=list)
    """Those that were kept for their winner."""
    dropped: list[str] = field(default_factory=list)
    """Those that were removed with a winner that was not applied."""


@contextlib.contextmanager
def open_journal(spec: Path) -> Iterator[Journal]:
    """A spec has one, for one process at a time."""
    remove_expired_loops()
    with _held(home_folder("improve") / digest_bytes(os.fsencode(spec))[-16:]) as journal:
        yield journal


def remove_expired_loops(days: int | None = None, unapplied_too: bool = False) -> Sweep:
    sweep, limit = Sweep(), time.time() - (KEPT_DAYS if days is None else days) * 86400
    for journal in map(Journal, sorted(terret_home().glob("improve/*/"))):
        with contextlib.suppress(TerretError, OSError):
            if (journal.log if journal.log.exists() else journal.folder).stat().st_mtime <= limit:
                with _held(journal.folder):
                    _expire(journal, unapplied_too, sweep)
    return sweep


def _expire(journal: Journal, unapplied_too: bool, sweep: Sweep) -> None:
    try:
        log = journal.read()
        name, waiting = (log["spec"], log["bestRound"] and not log["applied"]) if log else (str(journal.folder), False)
    except TerretError:
        name, waiting = str(journal.folder), True
    if waiting and not unapplied_too:
        sweep.unapplied.append(name)
    else:
        journal.clear()
        sweep.removed.append(name)
        sweep.dropped.extend([name] if waiting else [])


@contextlib.contextmanager
def _held(folder: Path) -> Iterator[Journal]:
    with open(file := folder.with_suffix(".lock"), "a") as lock:
        if not (take_lock(lock) and is_at(lock.fileno(), file)):  # its last holder may just have deleted it
            raise RefusedError("still-running", "This spec is being worked on already.", "Wait for it.")
        try:
            yield Journal(folder)
        finally:
            if not folder.exists():
                file.unlink(missing_ok=True)
