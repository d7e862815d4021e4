"""`terret sync`: from the hub to each vendor's files."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from terret.base.files import clear_draft
from terret.base.findings import Finding, fails
from terret.hub.sync.disk import clear_drafts
from terret.hub.sync.own_tools import want_own_tools
from terret.hub.sync.personas import want_personas
from terret.hub.sync.reconcile import Change, Reconciler
from terret.hub.sync.record import RECORD_FILE, VENDORS, SyncRecord, read_sync_record, write_sync_record
from terret.hub.sync.rules import want_rules
from terret.hub.sync.servers import want_servers
from terret.hub.sync.skills import want_skills
from terret.hub.sync.survey import survey
from terret.hub.sync.wanted import Wanted
from terret.hub.sync.witness import Witness
from terret.skills.records import McpServerRecord, SkillRecord
from terret.skills.shelf import SKILLS_FOLDER, Shelf


@dataclass(frozen=True)
class Outcome:
    vendors: tuple[str, ...]
    changes: tuple[Change, ...]
    """What was done, or in a check, what would be."""
    findings: tuple[Finding, ...]
    """After an error, something is still out of date. A warning says what a vendor could not be given."""

    @property
    def failed(self) -> bool:
        return fails(self.findings)


def sync(root: Path, *, check: bool = False, vendors: Sequence[str] | None = None) -> Outcome:
    """Projects the hub for `vendors`, by default those of the last sync. With none, it takes everything back.

    With `check`, nothing is written. Raises TerretError, before any change, if the record or the lock cannot be used.
    """
    with _alone(root):
        before = read_sync_record(root)
        chosen = before.vendors if vendors is None else tuple(vendor for vendor in VENDORS if vendor in vendors)
        witness = Witness(root, before)
        wanted = _wanted(root, chosen, witness.claims)
        claims = replace(witness.claims, owned=tuple(o for o in witness.claims.owned if o.path not in wanted.originals))
        reconciler = Reconciler(root, claims, witness, write=False)
        reconciler.run(wanted.items)
        if not check:
            clear_drafts(root, [*claims.owned, *(item.owned for item in wanted.items)])
            clear_draft(root / RECORD_FILE)
            if changing := bool(reconciler.changes):
                witness.intend(reconciler.record(chosen))
                reconciler = Reconciler(root, claims, witness, write=True)
            try:
                if changing:
                    reconciler.run(wanted.items)
            finally:
                _save(root, before, after := reconciler.record(chosen))
                witness.save(after)
    findings = tuple(dict.fromkeys([*reconciler.findings, *wanted.findings]))
    return Outcome(chosen, tuple(reconciler.changes), findings)


def _wanted(root: Path, vendors: tuple[str, ...], before: SyncRecord) -> Wanted:
    wanted, locked = Wanted(vendors), Shelf(root).records()
    servers = [record for record in locked.values() if isinstance(record, McpServerRecord) and record.enabled]
    places = survey(root, wanted)
    wanted.originals |= {f"{SKILLS_FOLDER}/{name}" for name, r in locked.items() if isinstance(r, SkillRecord)}
    wanted.originals |= {skill.folder for place in places for skill in place.skills}
    if not vendors:
        return Wanted(vendors, originals=wanted.originals)
    want_rules(root, places, {owned.path for owned in before.owned if owned.kind == "link"}, wanted)
    want_skills(root, places, locked, {owned.path for owned in before.owned if owned.kind == "skill"}, wanted)
    want_personas(places, servers, wanted)
    want_servers(root, servers, wanted)
    want_own_tools(root, places, wanted)
    return wanted


def _save(root: Path, before: SyncRecord, after: SyncRecord) -> None:
    if not after.vendors and not after.owned:
        (root / RECORD_FILE).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (root / RECORD_FILE).parent.rmdir()
    elif after != before:
        write_sync_record(root, after)


@contextlib.contextmanager
def _alone(root: Path) -> Iterator[None]:
    """Locks the folder itself, which leaves no file behind."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)
