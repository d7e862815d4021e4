"""How `terret skill` shows reviews, changes and lists. All of it may be a stranger's text, so nothing is hidden."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from terret.base.wording import counted, in_brief
from terret.cli.output import one_line, table
from terret.skills.candidates import Candidate
from terret.skills.changes import Changes
from terret.skills.documents import folder_to_read
from terret.skills.records import McpServerRecord, Record, SkillRecord
from terret.skills.review import DISCLAIMER, Review, Sighting, command_line
from terret.skills.risks import INVISIBLE
from terret.skills.sources import Offer
from terret.skills.status import Status

_STAGES = {"quarantined": "in quarantine", "locked": "as locked", "edited": "with local edits"}
_BRIEF = 10


def offer_document(offer: Offer) -> dict[str, object]:
    return {
        "name": offer.name,
        "description": offer.description,
        "source": str(offer.source),
        "digest": offer.content and offer.content.digest,
        "warnings": offer.warnings,
        "refused": offer.refusal and offer.refusal.message,
    }


def offer_lines(offer: Offer) -> Iterator[str]:
    yield f"{offer.name}  {offer.source}"
    yield f"  Refused: {offer.refusal.message}" if offer.refusal else f"  {in_brief(offer.description, 116)}"
    yield from (f"  Warning: {warning}" for warning in offer.warnings)


def review_lines(candidate: Candidate, review: Review, changes: Changes | None, *, whole: bool) -> Iterator[str]:
    """Unless `whole`, as before a confirmation, long lists are cut and the diff is left out."""
    record, limit = candidate.record, None if whole else _BRIEF
    yield f"{record.name}, {_STAGES[candidate.stage]}"
    yield from _facts(record)
    if candidate.stage == "locked":
        yield from _claims(record)
    if review.description:
        yield f"  Description: {in_brief(review.description, 1024)}"
    if folder := folder_to_read(candidate):
        yield f"  Read it in: {folder}"
    if changes:
        yield from change_lines(changes, with_diff=whole)
    if isinstance(record, SkillRecord):
        sizes = [f"{file.path}  ({file.size:,} bytes{', binary, not searched' * file.binary})" for file in review.files]
        yield from _section("Files", sizes, limit)
        yield from _section("Scripts", review.scripts, limit)
    yield from _section("Tool grants", _lines(review.grants), None)
    yield from _section("Risky commands", _lines(review.risks), limit)
    yield from _section("Invisible characters and hidden text", _lines(review.invisible), limit)
    yield from _section("URLs", _url_lines(review.urls), limit)
    yield from _section("Warnings", review.warnings, None, always=False)
    yield ""
    yield DISCLAIMER


def change_lines(changes: Changes, *, with_diff: bool) -> Iterator[str]:
    for title, lines in {
        "New scripts": changes.new_scripts,
        "New tool grants": _lines(changes.new_grants),
        "Changed scripts": changes.changed_scripts,
        "New risky commands": _lines(changes.new_risks),
        "New invisible characters and hidden text": _lines(changes.new_invisible),
        "New URLs": _url_lines(changes.new_urls),
        "Changed settings": changes.settings,
        "Changed files": [f"{file.change:8}{file.path}" for file in changes.files],
    }.items():
        yield from _section(title, lines, None, always=False)
    for file in changes.files if with_diff else ():
        if file.diff:
            yield from ("", f"=== {file.path}", *file.diff.split("\n"))


def claim_lines(record: Record, review: Review | None) -> Iterator[str]:
    """What `install` shows of a record before it asks. There is no review if the files are not here yet."""
    yield record.name
    yield from _facts(record)
    yield from _claims(record)
    if review and isinstance(record, SkillRecord):
        yield f"  Terret found: {summary(review)}"
    elif isinstance(record, SkillRecord):
        yield f"  Not reviewed here: its {counted(len(record.files), 'file')} will be fetched."
    yield from (f"  Warning: {warning}" for warning in (review.warnings if review else ()))
    yield from (f"  Grant: {grant.what}: {grant.text}" for grant in (review.grants if review else ()))


def summary(review: Review) -> str:
    counts: dict[str, Sequence[object]] = {"file": review.files, "script": review.scripts, "tool grant": review.grants}
    counts |= {"risky command": review.risks, "hidden text": review.invisible, "URL": _url_lines(review.urls)}
    return ", ".join(counted(len(found), noun) for noun, found in counts.items() if found)


def status_lines(statuses: Sequence[Status]) -> Iterator[str]:
    rows = [("NAME", "KIND", "SCOPE", "STATE", "VERSION", "SOURCE")]
    for status in statuses:
        record = status.record
        kind = "skill" if isinstance(record, SkillRecord) else "mcp"
        source = command_line(record) if isinstance(record, McpServerRecord) else str(record.source)
        rows.append((record.name, kind, record.scope, status.state, in_brief(record.version, 20) or "-", source))
    heading, *lines = table(rows)
    yield heading
    for line, status in zip(lines, statuses, strict=True):
        yield line
        yield from _conditions(status.record)
        if status.message and status.state != "inactive":
            yield f"  {status.message}"
        if status.update_waiting:
            yield f"  A new version is in quarantine. See {status.shelf.command(f'review {status.record.name}')}."


def shown(lines: Iterable[str]) -> str:
    return "\n".join(one_line(_visible(line)) for line in lines)


def _facts(record: Record) -> Iterator[str]:
    source = record.source
    yield (
        f"  Source: {source}"
        + f" ({source.ref})" * bool(source.ref)
        + f" at {source.commit[:12]}" * bool(source.commit)
    )
    if isinstance(record, SkillRecord):
        yield f"  Owner: {record.owner or 'unknown'}. Version: {record.version}. Scope: {record.scope}."
    yield f"  Digest: {record.digest}"
    yield from _conditions(record)


def _claims(record: Record) -> Iterator[str]:
    yield f"  The lock says: {record.trust_level}, {record.date}: {record.trust_note or '(no note)'}"


def _conditions(record: Record) -> Iterator[str]:
    conditions = {"Runtimes": record.runtimes}
    if isinstance(record, SkillRecord):
        when = record.activation
        conditions |= {"Needs": record.dependencies, "When the run starts in": when.folders}
        conditions |= {"When a file matches": when.files, "When the task says": when.words}
    return (f"  {title}: {', '.join(values)}" for title, values in conditions.items() if values)


def _section(title: str, lines: Sequence[str], limit: int | None, *, always: bool = True) -> Iterator[str]:
    if lines or always:
        yield ""
        yield f"{title} ({len(lines):,}):" if lines else f"{title}: none found."
    yield from (f"  {line}" for line in lines[:limit])
    if limit and len(lines) > limit:
        yield f"  and {len(lines) - limit:,} more, which `terret skill review` lists"


def _lines(sightings: Sequence[Sighting]) -> list[str]:
    return [f"{sighting.file}:{sighting.line}  {sighting.what}: {sighting.text}" for sighting in sightings]


def _url_lines(urls: Sequence[Sighting]) -> list[str]:
    counts, firsts = Counter(url.text for url in urls), {url.text: url for url in reversed(urls)}
    return [
        f"{text}  ({url.file}:{url.line}{f' and {counts[text] - 1} more' * (counts[text] > 1)})"
        for text, url in sorted(firsts.items(), key=lambda item: (item[1].what, item[0]))
    ]


def _visible(text: str) -> str:
    """Python counts some characters as printable that show nothing, such as variation selectors."""
    return INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
