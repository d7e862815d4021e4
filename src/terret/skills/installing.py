"""`trust` and `install`: the only two ways in which anything gets approved."""

import os
from dataclasses import dataclass, field, replace

from terret.base import approvals
from terret.base.errors import RefusedError, TerretError
from terret.base.git import git, split_paths
from terret.skills.candidates import Candidate, obtain
from terret.skills.lock_format import checked
from terret.skills.placing import (
    LocalEditsError,
    begin,
    park,
    place,
    put_in_lock,
    save_local_work,
    take_out,
    would_lose_edits,
)
from terret.skills.records import Record, SkillRecord
from terret.skills.shelf import SKILLS_FOLDER, Shelf, read_installed
from terret.skills.sources import Reader, reading
from terret.skills.store import Store, editing


@dataclass
class Installation:
    installed: list[str] = field(default_factory=list)
    """What was newly trusted or written."""
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    failed: dict[str, TerretError] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_replaceable(candidate: Candidate, *, force: bool) -> None:
    """Refuses if trusting the candidate would overwrite someone's work."""
    shelf, record, before = candidate.shelf, candidate.record, candidate.before
    shelf.refuse_link(SKILLS_FOLDER)
    if force or not isinstance(record, SkillRecord):
        return
    installed = read_installed(shelf.root, record.name)
    is_as_locked = isinstance(before, SkillRecord) and installed.matches(before) and not before.edited
    if is_as_locked or not would_lose_edits(shelf, record, installed):
        return
    if record.name in shelf.records():
        raise LocalEditsError(shelf, record.name)
    next = "Add the skill under another --name, or pass --force to save a copy and replace it."
    raise RefusedError("name-taken", f"{shelf.folder(record.name)} exists, and holds other files.", next)


def trust(candidate: Candidate, *, level: str | None, note: str | None, force: bool) -> tuple[Record, list[str]]:
    """Approves exactly the candidate's content, locks it and installs it. Returns the record, and what to tell."""
    shelf, content, store = candidate.shelf, candidate.content, Store(candidate.shelf)
    with editing():
        begin(shelf)
        locked = shelf.records().get(candidate.record.name)
        check_replaceable(replace(candidate, before=locked), force=force)
        # A note speaks of the version that its author saw.
        claims = locked if locked and locked.digest == candidate.record.digest else None
        record = replace(
            candidate.record,
            trust_level=level or (claims.trust_level if claims else "reviewed"),
            trust_note=note if note is not None else claims.trust_note if claims else "",
            enabled=locked.enabled if locked else True,
        )
        checked(record)
        if isinstance(locked, SkillRecord) and candidate.content_before and locked == candidate.before:
            store.keep_copy(locked, candidate.content_before)
        _approve(shelf, record)
        if record != locked:
            put_in_lock(shelf, record)
        notes = []
        if isinstance(record, SkillRecord) and content:
            store.keep_copy(record, content)
            notes = place(shelf, record, lambda: content, force=True) if record.enabled else park(shelf, record)
            notes += _ignored_files(shelf, record)
        if (waiting := store.quarantined(record.name)) and waiting.digest == record.digest:
            store.release(record.name)
    return record, notes


def untrusted(shelf: Shelf) -> list[Record]:
    """What `install` has to ask about."""
    return [record for record in shelf.records().values() if record.enabled and not shelf.trusts(record)]


def install(shelf: Shelf, accepted: list[Record], *, force: bool) -> Installation:
    """Makes the folders match the lock, which is not changed. `accepted` is what the user has just agreed to trust."""
    outcome = Installation()
    with editing(), reading() as reader:
        if not (records := shelf.records()) and not Store(shelf).names():
            return outcome
        begin(shelf)
        for record in records.values():
            try:
                _install_one(shelf, record, record in accepted, reader, force, outcome)
            except TerretError as failure:
                outcome.failed[record.name] = failure
        for name in Store(shelf).names():
            if name not in records:
                _drop_if_orphaned(shelf, name, outcome)
    return outcome


def _install_one(
    shelf: Shelf, record: Record, accepted: bool, reader: Reader, force: bool, outcome: Installation
) -> None:
    if not record.enabled:
        if isinstance(record, SkillRecord) and os.path.lexists(shelf.folder(record.name)):
            outcome.notes += park(shelf, record)
            place_now = Store(shelf).parked_path(record.name)
            outcome.notes.append(f"The lock disables `{record.name}`, so its folder was moved to {place_now}")
        return
    if not (accepted or shelf.trusts(record)):
        raise RefusedError("untrusted", f"`{record.name}` changed in the lock meanwhile.", "Run the command again.")
    was_in_place = True
    if isinstance(record, SkillRecord):
        was_in_place = read_installed(shelf.root, record.name).matches(record)
        outcome.notes += place(shelf, record, lambda: obtain(shelf, record, reader), force=force)
    Store(shelf).register(record.name)
    if accepted:
        _approve(shelf, record)
    (outcome.unchanged if was_in_place and not accepted else outcome.installed).append(record.name)


def _drop_if_orphaned(shelf: Shelf, name: str, outcome: Installation) -> None:
    """A pull that takes a skill out of the lock leaves its folder behind if git ignores that."""
    store, installed = Store(shelf), read_installed(shelf.root, name)
    if store.quarantined(name):
        outcome.notes.append(f"`{name}` is in quarantine. Install it with {shelf.command(f'trust {name}')}.")
    elif store.is_unedited(name, installed) and _ignored(shelf, [f"{SKILLS_FOLDER}/{name}"]):
        outcome.notes += save_local_work(store, name, installed, shelf.folder(name))
        take_out(shelf, name)
        outcome.removed.append(name)


def _approve(shelf: Shelf, record: Record) -> None:
    Store(shelf).register(record.name)
    approvals.approve(*shelf.approval(record), record.name)


def _ignored_files(shelf: Shelf, record: SkillRecord) -> list[str]:
    paths = [f"{SKILLS_FOLDER}/{record.name}/{path}" for path in record.files]
    if not 0 < len(ignored := _ignored(shelf, paths)) < len(paths):
        return []
    return [
        f"git ignores {len(ignored)} of the files of `{record.name}`, such as {ignored[0]}, so clones would lack them. "
        f"Commit it with `git add --force {SKILLS_FOLDER}/{record.name}`."
    ]


def _ignored(shelf: Shelf, paths: list[str]) -> list[str]:
    if shelf.scope == "global":
        return []
    return split_paths(git(shelf.root, "check-ignore", "-z", "--stdin", stdin="\0".join(paths).encode(), check=False))
