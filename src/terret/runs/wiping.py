"""Wiping a lent login's tokens from all that a run leaves behind."""

import contextlib
import mmap
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from terret.runs.redaction import real_secrets
from terret.runs.store import Run
from terret.runtimes.loans import Loan, settle_abandoned_loans

_MAX_FILES_NAMED = 10


def recover_login(run: Run) -> None:
    """Ends the loan to a run whose Terret was killed."""
    for loan in settle_abandoned_loans(run.folder):
        wipe_exposed(loan, run)


def wipe_exposed(loan: Loan, run: Run) -> None:
    """Call it once the sandbox is gone, and before the patch and the conversation are taken."""
    if loan.problem:
        run.warn(f"The agent's copy of your login changed and was not taken back: {loan.problem}.")
    copy, home, folder = run.agent_copy.files, Path(loan.home), run.folder
    tokens = [token.encode() for token in real_secrets(loan.tokens)]
    changed = [str(file.relative_to(copy)) for file in _files_under(copy) if _wipe(file, tokens)]
    for file in (*_files_under(home), *folder.glob("*.jsonl"), *folder.glob("*.log"), *folder.glob("steps/*/*.log")):
        _wipe(file, tokens)
    if changed:
        run.warn(f"A token of your login was in {', '.join(changed[:_MAX_FILES_NAMED])}, and was overwritten there.")


def _files_under(top: Path) -> Iterator[Path]:
    """Follows no link, and enters a folder however the agent left its permissions."""
    folders = [top]
    while folders:
        with contextlib.suppress(OSError):
            if not os.access(folder := folders.pop(), os.R_OK | os.X_OK):
                folder.chmod(0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry.path))
                elif entry.is_file(follow_symlinks=False):
                    yield Path(entry.path)


def _wipe(file: Path, tokens: Sequence[bytes]) -> bool:
    """Keeps the length, so that a database, or a file that is still being appended to, stays whole."""
    places = []
    with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as stack:
        if not os.access(file, os.R_OK | os.W_OK):
            stack.callback(file.chmod, mode := stat.S_IMODE(file.stat().st_mode))
            file.chmod(mode | 0o600)
        with open(file, "rb") as reading, mmap.mmap(reading.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for token in tokens:
                at = data.find(token, 0)
                while at >= 0:
                    places.append((at, len(token)))
                    at = data.find(token, at + len(token))
        if places:
            writing = stack.enter_context(open(file, "r+b"))
            for at, length in places:
                writing.seek(at)
                writing.write(b"[redacted]".ljust(length, b"*")[:length])
    return bool(places)
