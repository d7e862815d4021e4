"""What the user has approved, by digest. It lives in the Terret home, so a repository cannot approve itself."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from terret.base.locations import home_folder, terret_home
from terret.base.locks import locked
from terret.base.records import bad_values, read_record, write_record
from terret.base.times import time_text

_FILE = "approvals.json"
_VERSION = 1
_borrowed: ContextVar[Mapping[str, Sequence[str]]] = ContextVar("borrowed")


def approved(kind: str) -> dict[str, dict[str, str]]:
    """The approvals of one kind of thing, such as `runtime`: for each digest, its `subject` and `approvedAt`."""
    approvals: dict[str, dict[str, str]] = _read(kind)[kind]
    return {digest: {"subject": "", "approvedAt": ""} for digest in _borrowed.get({}).get(kind, ())} | approvals


def digests_of(kind: str, subject: str) -> list[str]:
    return [digest for digest, approval in approved(kind).items() if approval["subject"] == subject]


@contextmanager
def borrowed(digests: Mapping[str, Sequence[str]]) -> Iterator[None]:
    """Another person's approvals, by kind, count too: in this thread alone, and they are never stored."""
    token = _borrowed.set(digests)
    try:
        yield
    finally:
        _borrowed.reset(token)


def approve(kind: str, digest: str, subject: str) -> None:
    """Records a person's approval. `subject` only helps them to recognise it later; the digest is what counts."""
    with _editing(kind) as approvals:
        approvals[digest] = {"subject": subject, "approvedAt": time_text(time.time())}


def revoke(kind: str, digest: str) -> None:
    with _editing(kind) as approvals:
        approvals.pop(digest, None)


def revoke_versions(kind: str, digests: Sequence[str], subject: str) -> None:
    """Earlier versions of `subject` go too, or a checkout of one would bring its approval back."""
    for digest in {*digests, *digests_of(kind, subject)}:
        revoke(kind, digest)


def _read(kind: str) -> dict[str, Any]:
    record = read_record(path := terret_home() / _FILE, _VERSION)
    approvals = record.setdefault(kind, {})
    if not isinstance(approvals, dict) or not all(isinstance(a, dict) and "subject" in a for a in approvals.values()):
        raise bad_values(path, [kind])
    return record


@contextmanager
def _editing(kind: str) -> Iterator[dict[str, Any]]:
    home = home_folder()
    with locked(home / "approvals.lock"):
        record = _read(kind)
        yield record[kind]
        write_record(home / _FILE, _VERSION, record)
