"""`add` and `update`: bringing a skill or an MCP server into quarantine. Neither touches the repository."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from terret.base.errors import TerretError
from terret.skills.addresses import absolute, checked_ref, parse_source, portable
from terret.skills.candidates import Candidate, at_hand, locked_record
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder
from terret.skills.front_matter import read_front_matter
from terret.skills.lock_format import checked
from terret.skills.mcp_servers import server_from_file
from terret.skills.records import Activation, McpServerRecord, Record, SkillRecord, Source, check_name
from terret.skills.shelf import Shelf
from terret.skills.sources import Offer, Reader, entry_warnings, reading
from terret.skills.store import Store, editing


@dataclass(frozen=True)
class Conditions:
    runtimes: tuple[str, ...] = ()
    activation: Activation = field(default_factory=Activation)
    dependencies: tuple[str, ...] = ()


@dataclass(frozen=True)
class Arrival:
    candidate: Candidate
    """Its stage is `locked` if there was nothing new to quarantine."""
    warnings: list[str]


def discover(source: str, ref: str) -> Iterator[Offer]:
    parsed = parse_source(source, ref)
    with reading() as reader:
        yield from reader.offers(parsed)


def add_skill(shelf: Shelf, source: str, *, name: str | None, ref: str, conditions: Conditions) -> Arrival:
    """`name` chooses among the skills of the source, or renames its only one."""
    if name is not None:
        check_name(name)
    parsed = parse_source(source, ref)
    with reading() as reader:
        offer = _choose(reader, parsed, name)
        record, content = _record(shelf, reader, offer, name or offer.name)
    known = _known(shelf, record, named=name is not None)
    if known and conditions == Conditions():
        conditions = _conditions_of(known)
    return _arrive(shelf, replace(record, **vars(conditions)), content, [])


def add_server(shelf: Shelf, server: McpServerRecord, warnings: list[str], conditions: Conditions) -> Arrival:
    if shelf.scope == "global" or conditions != Conditions(conditions.runtimes):
        problem = "An MCP server belongs to a project, and starts with every session of the runtimes it supports."
        raise TerretError("usage", problem, "Leave out --global, --needs and the --when options.")
    known = _known(shelf, server, named=True)
    runtimes = conditions.runtimes or (known.runtimes if known else ())
    source = portable(server.source, shelf)
    return _arrive(shelf, replace(server, source=source, runtimes=runtimes, date=_today()), None, warnings)


def update(shelf: Shelf, name: str, ref: str | None) -> Arrival:
    """Quarantines what the source holds now. The installed version stays as it is."""
    known = Store(shelf).quarantined(name) or locked_record(shelf, name)
    source = absolute(replace(known.source, commit=""), shelf)
    if ref is not None:
        if source.kind != "git":
            raise TerretError("usage", f"`{name}` does not come from a git URL.", "Leave out --ref.")
        source = replace(source, ref=checked_ref(ref))
    if source.kind == "typed":
        next = f"Define it again: `terret skill add --mcp {name} -- COMMAND`."
        raise TerretError("no-source", f"`{name}` was defined on the command line.", next)
    if source.kind == "file":
        server, warnings = server_from_file(Path(source.location), name)
        return add_server(shelf, server, warnings, Conditions())
    with reading() as reader:
        record, content = _record(shelf, reader, reader.offer(source), name)
    return _arrive(shelf, replace(record, **vars(_conditions_of(known))), content, [])


def _choose(reader: Reader, source: Source, name: str | None) -> Offer:
    offers = reader.offers(source)
    first = next(offers)
    is_the_source = str(first.source) == str(source)
    if is_the_source and name in (None, first.name):
        return first
    names, matches = [], []
    for offer in chain([first], offers):
        names.append(offer.name)
        matches += [offer] if offer.name == name else []
    if len(matches) > 1:
        places = " and ".join(str(offer.source) for offer in matches)
        raise TerretError("which-skill", f"`{name}` is in {places}.", "Give one of those as the source.")
    if matches or is_the_source or len(names) == 1:
        return matches[0] if matches else first
    raise TerretError("which-skill", f"{source} holds {', '.join(names)}.", "Choose one of them with --name.")


def _record(shelf: Shelf, reader: Reader, offer: Offer, name: str) -> tuple[SkillRecord, SkillFolder]:
    if offer.refusal:
        raise offer.refusal
    assert offer.content
    try:
        check_name(name)
    except TerretError as error:
        raise TerretError(error.code, error.message, f"Choose one with --name. {error.next}") from None
    source = reader.with_commit(offer)
    record = SkillRecord(
        name=name,
        source=portable(source, shelf),
        owner=reader.owner(source),
        version=offer.version or source.commit[:12] or offer.content.digest[7:19],
        date=_today(),
        scope=shelf.scope,
        files=offer.content.file_digests,
    )
    return record, offer.content


def _known(shelf: Shelf, record: Record, *, named: bool) -> Record | None:
    """What already has the record's name. Another source may take a name over only if the user gave that name."""
    if not (known := Store(shelf).quarantined(record.name) or shelf.records().get(record.name)):
        return None
    if type(known) is not type(record) or not (named or str(known.source) == str(record.source)):
        replacing = f", or replace it with --name {record.name}" if type(known) is type(record) else ""
        next = f"Choose another name with --name{replacing}."
        raise TerretError("name-taken", f"There already is a `{record.name}`, from {known.source}.", next)
    return known


def _conditions_of(record: Record) -> Conditions:
    if isinstance(record, SkillRecord):
        return Conditions(record.runtimes, record.activation, record.dependencies)
    return Conditions(record.runtimes)


def _arrive(shelf: Shelf, record: Record, content: SkillFolder | None, warnings: list[str]) -> Arrival:
    checked(record)
    store = Store(shelf)
    with editing():
        locked = shelf.records().get(record.name)
        if locked and _essence(locked) == _essence(record):
            store.release(record.name)
            return Arrival(Candidate(shelf, "locked", locked, content), warnings)
        store.quarantine(record, content)
    if content:
        warnings = entry_warnings(record.name, read_front_matter(content.entry.content, SKILL_ENTRY_FILE))
        warnings += [f"{path} is left out." for path in content.left_out]
    return Arrival(Candidate(shelf, "quarantined", record, content, locked, at_hand(shelf, locked)), warnings)


def _essence(record: Record) -> tuple[object, ...]:
    """All that makes a version worth a new review. A commit that leaves the skill's files alone does not."""
    return (
        record.digest,
        isinstance(record, SkillRecord) and record.edited,
        replace(record.source, commit=""),
        _conditions_of(record),
    )


def _today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())
