"""Lending a login to a sandbox, and bringing refreshed tokens back.

A refresh token may work only once. So while the sandbox lives, a refresh on either side is carried to the other, and a
record of the loan lets the next Terret finish the job if this one is killed.
"""

import contextlib
import fcntl
import json
import math
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from terret.base.files import write_atomic
from terret.base.locations import home_folder, terret_home
from terret.base.locks import locked
from terret.runtimes.logins import LOGINS, MAX_LOGIN_BYTES, Fields, Login, read_login

_VERSION = 1
_FOLDER = "loans"
_SECONDS_BETWEEN_LOOKS = 0.2
_MAX_TOKENS = 300
_TOKEN = re.compile(r"[\w.~+/=-]{16,16384}", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(Z|[+-]\d\d:\d\d)", re.ASCII)


@dataclass
class Loan:
    runtime: str
    original: str
    """The user's file."""
    home: str
    """The sandbox's home, as the host sees it."""
    shared: Fields = field(default_factory=dict)
    """The login as both sides last had it."""
    tokens: list[str] = field(default_factory=list)
    """Every token that the sandbox has held."""
    problem: str | None = None
    """Why the sandbox's change to the login did not come back."""

    @property
    def login(self) -> Login:
        return LOGINS[self.runtime]

    def reconcile(self) -> None:
        """The user's side wins where both have changed."""
        try:
            theirs = self.login.fields(self._read_copy())
            self._remember(theirs)
            with locked(home_folder(_FOLDER) / "logins.lock"):
                self._reconcile(read_login(self.login, Path(self.original)), theirs)
        except (OSError, ValueError) as error:
            self.problem = f"it could not be saved ({error})"

    def _reconcile(self, ours: Fields | None, theirs: Fields | None) -> None:
        login, self.problem = self.login, None
        changed = theirs is not None and self._renewal(theirs) != self._renewal(self.shared)
        if ours is None or (self.shared and login.account(ours) != login.account(self.shared)):
            self.problem = "you signed out or changed accounts meanwhile" if changed else None
        elif self._renewal(ours) != self._renewal(self.shared):
            self._remember(ours)
            self._write_copy(ours)
            self.shared = ours
        elif theirs and changed and not self._plausible(theirs):
            self.problem = "it is not a refreshed login of the same account"
        elif theirs and changed:
            path = Path(self.original)
            write_atomic(path, json.dumps(_filled(json.loads(path.read_bytes()), self._renewal(theirs)), indent=2))
            self.shared = self.shared | self._renewal(theirs)

    def _renewal(self, fields: Fields) -> Fields:
        return {name: fields[name] for name in self.login.renewed if name in fields}

    def _plausible(self, theirs: Fields) -> bool:
        login = self.login
        for name, value in self._renewal(theirs).items():
            if name in login.tokens:
                fits = isinstance(value, str) and bool(_TOKEN.fullmatch(value))
            elif isinstance(value, str):
                fits = isinstance(self.shared.get(name, ""), str) and bool(_TIME.fullmatch(value))
            else:
                fits = type(value) in (int, float) and 0 < value < math.inf and type(self.shared.get(name)) is not str
            if not fits:
                return False
        whole = all(name in theirs for name in login.tokens if name in self.shared)
        return whole and login.account(theirs) == login.account(self.shared)

    def _remember(self, fields: Fields | None) -> None:
        found = [value for name, value in (fields or {}).items() if name in self.login.tokens]
        known = list(dict.fromkeys([*self.tokens, *(t for t in found if isinstance(t, str) and _TOKEN.fullmatch(t))]))
        self.tokens = known if len(known) <= _MAX_TOKENS else known[: _MAX_TOKENS // 2] + known[-_MAX_TOKENS // 2 :]

    @contextlib.contextmanager
    def _copy_place(self) -> Iterator[tuple[int, str]]:
        """The copy's folder, opened, and its name. The agent may swap either for a link at any moment."""
        folder, name = self.login.file.split("/")
        descriptor = os.open(Path(self.home, folder), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            yield descriptor, name
        finally:
            os.close(descriptor)

    def _read_copy(self) -> bytes:
        with contextlib.suppress(OSError), self._copy_place() as (folder, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    return os.read(descriptor, MAX_LOGIN_BYTES + 1)
            finally:
                os.close(descriptor)
        return b""

    def _write_copy(self, fields: Fields) -> None:
        with self._copy_place() as (folder, name):
            draft = f".{os.urandom(8).hex()}"
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "w") as file:
                json.dump(_filled({}, fields), file)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)

    def withdraw(self) -> None:
        with contextlib.suppress(OSError), self._copy_place() as (folder, name):
            os.unlink(name, dir_fd=folder)


def _filled(document: dict[str, Any], fields: Fields) -> dict[str, Any]:
    for name, value in fields.items():
        section, _, key = name.rpartition("/")
        (document.setdefault(section, {}) if section else document)[key] = value
    return document


@contextlib.contextmanager
def lending(loan: Loan, on_tokens: Callable[[list[str]], None]) -> Iterator[None]:
    """The sandbox must be gone when the block ends. `on_tokens` is called, also from a thread, as tokens change."""
    record = home_folder(_FOLDER) / f"{os.urandom(8).hex()}.json"
    done = threading.Event()

    def look() -> None:
        before = (loan.shared, loan.tokens)
        loan.reconcile()
        if (loan.shared, loan.tokens) != before:
            on_tokens(loan.tokens)
            with contextlib.suppress(OSError):  # a stale record cannot overwrite the user's newer login
                write_atomic(record, json.dumps({"version": _VERSION, "loan": asdict(loan)}))

    def keep_looking() -> None:
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            look()

    with locked(record.with_suffix(".lock")):
        record.touch(0o600)
        Path(loan.home, loan.login.file).parent.mkdir(parents=True, exist_ok=True)
        look()
        (watcher := threading.Thread(target=keep_looking, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            look()
            _close(loan, record)


def settle_abandoned_loans(folder: Path) -> list[Loan]:
    """Ends the loans that a killed Terret made to a home under `folder`, or to one that is gone."""
    settled = []
    for record in sorted((terret_home() / _FOLDER).glob("*.json")):
        with contextlib.suppress(OSError), open(record.with_suffix(".lock")) as owner:
            fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                stored = json.loads(record.read_bytes())
            except ValueError:
                _forget(record)
                continue
            loan = Loan(**stored["loan"]) if stored["version"] == _VERSION else None
            if loan and Path(loan.home).is_relative_to(folder):
                loan.reconcile()
                settled.append(loan)
                _close(loan, record)
            elif loan and not os.path.exists(loan.home):
                _forget(record)
    return settled


def _close(loan: Loan, record: Path) -> None:
    loan.withdraw()
    _forget(record)


def _forget(record: Path) -> None:
    record.unlink(missing_ok=True)
    record.with_suffix(".lock").unlink(missing_ok=True)
