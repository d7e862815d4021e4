"""`enable`, `disable` and `remove`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from terret.base import approvals
from terret.base.errors import RefusedError, TerretError
from terret.skills.candidates import locked_record, obtain
from terret.skills.placing import LocalEditsError, begin, park, place, put_in_lock, save_local_work, write_lock
from terret.skills.records import Record, SkillRecord
from terret.skills.shelf import Shelf, read_installed
from terret.skills.sources import reading
from terret.skills.store import Store, editing, known_stores


@dataclass(frozen=True)
class Switch:
    dependants: list[str]
    """The skills that need it, directly or through others."""
    notes: list[str]


def enable(shelf: Shelf, name: str) -> list[str]:
    """Brings the skill back as it was when it was disabled, and returns what the user should know."""
    with editing():
        begin(shelf)
        record = replace(locked_record(shelf, name), enabled=True)
        if not shelf.trusts(record):
            raise RefusedError("untrusted", f"`{name}` is not trusted on this machine.", shelf.trust_steps(name))
        put_in_lock(shelf, record)
        if not isinstance(record, SkillRecord):
            return []
        try:
            with reading() as reader:
                return place(shelf, record, lambda: obtain(shelf, record, reader), force=False)
        except LocalEditsError:
            return [f"`{name}` has local edits. Runs leave it out until {shelf.command(f'trust {name} --edits')}."]


def disable(shelf: Shelf, name: str, shelves: list[Shelf]) -> Switch:
    """`shelves` are searched for dependants."""
    with editing():
        begin(shelf)
        return Switch(_dependants(name, shelves), _disable(shelf, locked_record(shelf, name)))


def has_local_edits(shelf: Shelf, name: str) -> bool:
    if not isinstance(record := shelf.records().get(name), SkillRecord):
        return False
    store = Store(shelf)
    return any(
        found.present and not store.is_unedited(name, found) and (record.edited or not found.matches(record))
        for found in (read_installed(shelf.root, name), store.parked(name))
    )


def remove(shelf: Shelf, name: str, shelves: list[Shelf], withdraw: Callable[[], None]) -> Switch:
    """Takes out the folder, the lock's entry, the quarantine, the copies and the trust. Local work is saved.

    `withdraw` runs while the lock still names it as disabled, so that copies made for vendors go before it forgets.
    """
    store = Store(shelf)
    with editing():
        dependants, notes, record = _dependants(name, shelves), [], shelf.records().get(name)
        if record:
            begin(shelf)
            store.register(name)
            notes += _disable(shelf, record)
            withdraw()
        notes += save_local_work(store, name, store.parked(name), store.parked_path(name))
        _revoke(shelf, name, record)
        if record:
            write_lock(shelf, [other for other in shelf.records().values() if other.name != name])
        store.forget(name)
    return Switch(dependants if record else [], notes)


def _disable(shelf: Shelf, record: Record) -> list[str]:
    if record.enabled:
        put_in_lock(shelf, replace(record, enabled=False))
    return park(shelf, record) if isinstance(record, SkillRecord) else []


def _dependants(name: str, shelves: list[Shelf]) -> list[str]:
    skills = [record for shelf in shelves for record in shelf.records().values() if isinstance(record, SkillRecord)]
    found = {name}
    while more := {skill.name for skill in skills if not found.isdisjoint(skill.dependencies)} - found:
        found |= more
    return sorted(found - {name})


def _revoke(shelf: Shelf, name: str, record: Record | None) -> None:
    """Withdraws the trust in every version under this name, except for what another lock on this machine names."""
    if not record:
        return
    kind, digest = shelf.approval(record)
    in_use = set()
    for other in {shelf, *(store.shelf for store in known_stores())}:
        with suppress(TerretError):
            in_use |= {other.approval(r)[1] for r in other.records().values() if (other, r.name) != (shelf, name)}
    versions = {key for key, approval in approvals.approved(kind).items() if approval.get("subject") == name}
    for unused in {digest, *versions} - in_use:
        approvals.revoke(kind, unused)
