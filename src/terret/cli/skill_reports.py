"""What `terret skill` asks and reports, as text or as JSON."""

from collections.abc import Iterable

from terret.base.errors import RefusedError
from terret.cli import skill_text as text
from terret.cli.output import confirm, note, print_json, say
from terret.skills import quarantine, status, switching
from terret.skills.candidates import at_hand
from terret.skills.changes import changes
from terret.skills.documents import review_document
from terret.skills.records import McpServerRecord, Record
from terret.skills.review import DISCLAIMER, review
from terret.skills.shelf import Shelf


def ask_about(shelf: Shelf, records: list[Record], yes: bool) -> None:
    note("These are new to this machine. What the lock says comes from the repository, and proves nothing.")
    for record in records:
        content = at_hand(shelf, record)
        found = review(record, content) if content or isinstance(record, McpServerRecord) else None
        note(text.shown(["", *text.claim_lines(record, found)]))
    note(f"\n{DISCLAIMER} {shelf.command('review NAME')} shows more.")
    if not confirm(f"Trust and install {', '.join(record.name for record in records)}?", yes=yes):
        raise RefusedError(
            "declined", "Nothing was installed.", f"Choose single ones with {shelf.command('trust NAME')}."
        )


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(text.shown([f"Warning: {warning}"]))


def report(line: str, document: dict[str, object], notes: list[str], as_json: bool) -> None:
    if as_json:
        print_json(document | {"notes": notes})
    else:
        say(text.shown([line, *notes]))


def report_switch(
    line: str, document: dict[str, object], switch: switching.Switch, shelf: Shelf, record: Record | None, as_json: bool
) -> None:
    notes = [*switch.notes, *status.aftermath(shelf, record, switch.dependants)]
    report(line, document | {"dependants": switch.dependants}, notes, as_json)


def report_arrival(arrival: quarantine.Arrival, as_json: bool) -> None:
    candidate, name = arrival.candidate, arrival.candidate.record.name
    found = review(candidate.record, candidate.content)
    changed = changes(candidate, found)
    warn(arrival.warnings)
    if as_json:
        return print_json(review_document(candidate, found, changed))
    if candidate.stage == "locked":
        return say(f"{name} is up to date.")
    if changed:
        say(f"A new version of {name} is in quarantine. The locked one stays in use until you trust this one.")
        say(text.shown([*text.change_lines(changed, with_diff=True), ""]))
    else:
        say(f"{name} is in quarantine: {text.summary(found)}.")
    return note(f"Next: {candidate.shelf.command(f'review {name}')}, then {candidate.shelf.command(f'trust {name}')}.")
