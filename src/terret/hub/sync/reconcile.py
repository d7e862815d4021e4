"""Bringing the disk in line with what is wanted, without touching what is a person's."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terret.base.errors import DiskFullError, TerretError
from terret.base.findings import Finding, Severity
from terret.hub.sync.disk import Disk
from terret.hub.sync.record import Key, Owned, SyncRecord
from terret.hub.sync.wanted import BUILT_IN, Item
from terret.hub.sync.witness import Witness

Action = Literal["add", "update", "remove"]


@dataclass(frozen=True)
class Change:
    action: Action
    path: str
    key: Key
    source: str


class Reconciler:
    """`record` is true after every step, so it can be saved however the work ends."""

    def __init__(self, root: Path, record: SyncRecord, witness: Witness, *, write: bool) -> None:
        self.changes: list[Change] = []
        self.findings: list[Finding] = []
        self._owned = {owned.place: owned for owned in record.owned}
        self._created = set(record.created)
        self._disk = Disk(root, self._created, write=write)
        self._witness = witness

    def record(self, vendors: tuple[str, ...]) -> SyncRecord:
        holders = {(o.path, *o.key[:depth]) for o in self._owned.values() if o.key for depth in range(len(o.key) + 1)}
        return SyncRecord(vendors, tuple(sorted(self._owned.values())), frozenset(self._created & holders))

    def run(self, items: Iterable[Item]) -> None:
        wanted: dict[tuple[object, ...], Item] = {}
        for item in items:
            first = wanted.setdefault(item.owned.place, item).owned
            if first != item.owned:
                self._tell(
                    "not-delivered", "warning", item.owned, f"is taken by {first.source}. Rename one of the two."
                )
        gone = [owned for place, owned in self._owned.items() if place not in wanted]
        for owned in gone:
            with self._going_on():
                self._take_back(owned)
        for item in wanted.values():
            with self._going_on():
                self._give(item)

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """One vendor's broken file does not hold up the others."""
        try:
            yield
        except DiskFullError:
            raise
        except TerretError as error:
            self.findings.append(Finding(error.code, "error", ".", 1, f"{error.message} {error.next}"))

    def _give(self, item: Item) -> None:
        new, old = item.owned, self._owned.get(item.owned.place)
        if not new.is_allowed:
            self._tell("not-delivered", "warning", new, "has a name that sync does not write. Rename its source.")
            return
        found = self._disk.digest(new)
        if item.held:
            if old and found == new.digest:
                self._owned[new.place] = new
            elif old and found is not None:
                self._take_back(old)
        elif found == new.digest:
            # A copy that equals its source can be taken over at no loss. A person's own setting stays theirs.
            if old or not new.key or new.path.endswith(".md"):
                self._own(new)
        elif found is None or (old and self._may_change(old, found)):
            self._disk.put(item)
            self._own(new)
            self.changes.append(Change("add" if found is None else "update", new.path, new.key, new.source))
        elif old:
            home = "a file of your own" if new.source == BUILT_IN else new.source
            advice = f"Move any edit to {home}, delete this, and sync again."
            self._tell("edited", "error", new, f"was edited outside sync, and is left as it is. {advice}")
        else:
            content = "Terret's version" if new.source == BUILT_IN else new.source
            advice = f"To get {content} there, delete it and sync again."
            self._tell("not-owned", "warning", new, f"was not written by sync, and is left as it is. {advice}")

    def _take_back(self, old: Owned) -> None:
        found = self._disk.digest(old)
        if found is not None and self._may_change(old, found):
            self._disk.delete(old)
            self.changes.append(Change("remove", old.path, old.key, old.source))
        elif found is not None and old.kind != "link":
            self._tell("edited", "warning", old, "no longer applies, but was edited. It is yours to keep or delete.")
        del self._owned[old.place]

    def _may_change(self, owned: Owned, found: str) -> bool:
        as_claimed = found == owned.digest and self._witness.confirms(owned)
        return (as_claimed or self._witness.wrote(owned, found)) and not self._disk.has_comment(owned)

    def _own(self, owned: Owned) -> None:
        self._owned[owned.place] = owned
        self._witness.note(owned)

    def _tell(self, rule: str, severity: Severity, owned: Owned, problem: str) -> None:
        subject = f"`{'.'.join(owned.key)}`" if owned.key else "This"
        self.findings.append(Finding(rule, severity, owned.path, 1, f"{subject} {problem}"))
