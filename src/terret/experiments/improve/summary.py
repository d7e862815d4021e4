"""A loop's result, and the two things to do with it: apply it, or discard it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

from terret.backends.apply import Application
from terret.backends.patch import read_changes
from terret.base.errors import RefusedError
from terret.base.files import remove_tree, write_atomic
from terret.experiments.improve.journal import Journal, Round, open_journal
from terret.experiments.spending import Purse
from terret.gateway.evidence import Budget
from terret.runs.receipt import SensitiveChange
from terret.runs.sensitive import sensitive_changes


class Summary(TypedDict):
    schemaVersion: str
    improved: bool
    baseline: float | None
    best: float | None
    patch: str | None
    changedFiles: list[str]
    applied: bool
    stopped: str | None
    costUsd: float | None
    tokens: int | None
    log: str | None
    rounds: list[Round]


def summarize(journal: Journal, stopped: str | None = None) -> Summary:
    """Also writes the patch, from the log's winner, so that the two cannot disagree."""
    log = journal.read()
    if winner := log["bestRound"] if log else 0:
        write_atomic(journal.patch, journal.difference(0, winner))
    cost, tokens = Purse(journal.folder, Budget()).spent()
    return Summary(
        schemaVersion="terret.improve-report.v1",
        improved=bool(winner),
        baseline=log["baseline"] if log else None,
        best=log["best"] if log else None,
        patch=str(journal.patch) if winner else None,
        changedFiles=[change.path for change in read_changes(journal.patch)] if winner else [],
        applied=bool(log and log["applied"]),
        stopped=stopped,
        costUsd=cost or None,
        tokens=tokens or None,
        log=str(journal.log) if log else None,
        rounds=log["rounds"] if log else [],
    )


def apply_winner(file: Path, confirm: Callable[[Sequence[SensitiveChange]], bool]) -> Summary:
    with open_journal(file) as journal:
        if not (log := journal.read()) or not summarize(journal)["improved"] or log["applied"]:
            problem = "is applied already" if log and log["applied"] else "does not exist"
            raise RefusedError("no-patch", f"The winner of {file.name} {problem}.", "Run it without --apply.")
        application = Application(Path(log["root"]), journal.patch, "sha1", journal.folder / "applying")
        application.check()
        if (sensitive := sensitive_changes(application.root, read_changes(journal.patch))) and not confirm(sensitive):
            raise RefusedError("declined", "Nothing was applied.", f"Read {journal.patch}.")
        application.apply()
        log["applied"] = True
        journal.write(log)
        remove_tree(application.stage)
        return summarize(journal)


def discard(file: Path) -> bool:
    """Whether there was anything to discard."""
    with open_journal(file) as journal:
        existed = journal.folder.exists()
        journal.clear()
        return existed
