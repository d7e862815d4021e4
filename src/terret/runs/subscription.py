"""A run on the user's subscription: the login is lent for as long as the sandbox lives, and is then wiped from it."""

import contextlib
import mmap
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from terret.runs.execution import Execution
from terret.runs.receipt import unknown_usage
from terret.runs.redaction import real_secrets
from terret.runs.store import Run
from terret.runtimes.entry import Setup, Wiring
from terret.runtimes.loans import Loan, lending, settle_abandoned_loans
from terret.runtimes.logins import login_of

_MAX_FILES_NAMED = 10


def setup_for(execution: Execution, wiring: Wiring) -> Setup:
    entry = execution.resolution.runtime.entry
    setup = entry.setup(wiring)
    return login_of(entry).setup(setup, wiring, os.environ) if execution.resolution.subscription else setup


@contextlib.contextmanager
def lent_login(execution: Execution) -> Iterator[None]:
    """Does nothing for a run on an API key. The sandbox must be gone when the block ends."""
    if not execution.resolution.subscription:
        yield
        return
    run, entry, surroundings = execution.run, execution.resolution.runtime.entry, execution.ready.surroundings
    login, home, files = login_of(entry), surroundings.home.source, surroundings.copy.files
    loan = Loan(entry.name, str(login.path(os.environ)), str(home), [str(files), str(home), str(run.folder)])
    others = run.secrets

    def hide(tokens: list[str]) -> None:
        run.secrets = (*others, *tokens)

    if token := os.environ.get(login.token_variable or ""):
        loan.tokens.append(token)
        hide(loan.tokens)
    run.warn(f"Credentials were not isolated: {entry.title} held your login, and the agent could read it.")
    run.warn("Delivery was not observed: the model was called past the gateway, which saw no model, skill or usage.")
    record_unmetered(execution)
    recover_logins()
    try:
        with contextlib.nullcontext() if token else lending(loan, hide):
            yield
    finally:
        if loan.problem:
            run.warn(f"The agent's copy of your login changed and was not taken back: {loan.problem}.")
        _wipe_exposed(loan, run)


def record_unmetered(execution: Execution) -> None:
    usage = execution.run.receipt["usage"] = unknown_usage()
    usage["state"], usage["reason"] = "unmetered-exception", execution.resolution.unmetered


def recover_logins() -> None:
    for loan in settle_abandoned_loans():
        _wipe_exposed(loan, None)


def _wipe_exposed(loan: Loan, run: Run | None) -> None:
    copy, home, folder = map(Path, loan.exposed)
    tokens = [token.encode() for token in real_secrets(loan.tokens)]
    changed = [str(file.relative_to(copy)) for file in _files_under(copy) if _wipe(file, tokens)]
    for file in (*_files_under(home), *folder.glob("*.jsonl"), *folder.glob("*.log")):
        _wipe(file, tokens)
    if changed and run:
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
