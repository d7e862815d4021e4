"""Finding a name on a shelf, and the version of it that a person is asked to judge."""

from dataclasses import dataclass, replace
from typing import Literal

from terret.base.errors import RefusedError, TerretError
from terret.skills.addresses import absolute
from terret.skills.folder import SkillFolder
from terret.skills.records import Record, SkillRecord, check_name
from terret.skills.shelf import Shelf, read_installed
from terret.skills.sources import Reader, reading
from terret.skills.store import Store


@dataclass(frozen=True)
class Candidate:
    shelf: Shelf
    stage: Literal["quarantined", "locked", "edited"]
    record: Record
    content: SkillFolder | None
    """None for an MCP server."""
    before: Record | None = None
    """What the lock names now, if this would replace it."""
    content_before: SkillFolder | None = None


def shelf_with(name: str, shelves: list[Shelf]) -> Shelf:
    """The first of the shelves that knows the name."""
    check_name(name)
    for shelf in shelves:
        if name in shelf.records() or Store(shelf).entry(name).exists():
            return shelf
    raise _unknown(name)


def locked_record(shelf: Shelf, name: str) -> Record:
    if record := shelf.records().get(name):
        return record
    if Store(shelf).quarantined(name):
        raise RefusedError("untrusted", f"`{name}` is still in quarantine.", shelf.trust_steps(name))
    raise _unknown(name)


def to_review(shelf: Shelf, name: str, *, edits: bool, fetch: bool = True) -> Candidate:
    """The quarantined version, else the local edits, else the locked version."""
    record = shelf.records().get(name)
    if isinstance(record, SkillRecord) and not Store(shelf).quarantined(name):
        installed = read_installed(shelf.root, name)
        edits = edits or (installed.folder is not None and not installed.matches(record))
    return to_trust(shelf, name, edits=edits, fetch=fetch)


def to_trust(shelf: Shelf, name: str, *, edits: bool, fetch: bool = True) -> Candidate:
    """With `edits`, the installed folder as it is now. Otherwise the quarantined version, else the locked one.

    Without `fetch`, it refuses files that only a git source has.
    """
    if edits:
        return _edited(shelf, locked_record(shelf, name))
    waiting, locked = Store(shelf).quarantined(name), shelf.records().get(name)
    if not (record := waiting or locked):
        raise _unknown(name)
    if not fetch and record.source.kind == "git" and isinstance(record, SkillRecord) and not at_hand(shelf, record):
        steps = (
            f"Fetch and read them with {shelf.command(f'review {name}')}, then run {shelf.command(f'trust {name}')}."
        )
        raise RefusedError("not-fetched", f"The files of `{name}` are not on this machine.", steps)
    with reading() as reader:
        content = obtain(shelf, record, reader) if isinstance(record, SkillRecord) else None
    if not waiting:
        return Candidate(shelf, "locked", record, content)
    return Candidate(shelf, "quarantined", record, content, locked, at_hand(shelf, locked))


def as_reviewed(candidate: Candidate, digest: str) -> Candidate:
    """Refuses a candidate that no longer has the digest which a person was shown."""
    if candidate.record.digest != digest:
        raise RefusedError(
            "digest-changed", f"`{candidate.record.name}` changed after it was shown.", "Review it again."
        )
    return candidate


def at_hand(shelf: Shelf, record: Record | None) -> SkillFolder | None:
    """The record's very files, if this machine has them."""
    if not isinstance(record, SkillRecord):
        return None
    store = Store(shelf)
    if (installed := read_installed(shelf.root, record.name)).matches(record):
        return installed.folder
    return parked.folder if (parked := store.parked(record.name)).matches(record) else store.copy(record)


def obtain(shelf: Shelf, record: SkillRecord, reader: Reader) -> SkillFolder:
    """The record's very files, from this machine or from the source."""
    if content := at_hand(shelf, record):
        return content
    source = absolute(record.source, shelf)
    # A folder is tried as it is now, and then as it was committed.
    attempts = [replace(source, commit=""), source] if source.kind == "folder" and source.commit else [source]
    problems = []
    for attempt in attempts:
        offer = reader.offer(attempt)
        if offer.content and offer.content.digest == record.digest:
            return offer.content
        problems.append(offer.refusal.message if offer.refusal else f"{source} holds other files.")
    why = "It includes local edits, which its source never had." if record.edited else problems[0]
    raise RefusedError(
        "source-differs",
        f"The locked version of `{record.name}` cannot be reproduced. {why}",
        f"Restore its folder from git, or take what the source has now with {shelf.command(f'update {record.name}')}.",
    )


def _edited(shelf: Shelf, record: Record) -> Candidate:
    installed = read_installed(shelf.root, record.name)
    if not isinstance(record, SkillRecord) or not installed.present or installed.matches(record):
        raise TerretError("no-edits", f"`{record.name}` has no local edits.", "Leave out --edits.")
    if not installed.folder:
        raise TerretError("bad-skill", installed.fault, f"Correct it, or run {shelf.command('install --force')}.")

    edited = replace(record, files=installed.folder.file_digests, edited=True)
    return Candidate(shelf, "edited", edited, installed.folder, record, at_hand(shelf, record))


def _unknown(name: str) -> TerretError:
    return TerretError("unknown-skill", f"There is no skill or MCP server `{name}`.", "See `terret skill list`.")
