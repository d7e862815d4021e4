"""What `terret skill` asks and reports, as text or as JSON."""

from collections.abc import Iterable

from terret.base.errors import RefusedError, error_json
from terret.cli import skill_text as text
from terret.cli.output import confirm, note, print_json, say
from terret.skills import installing, quarantine, status, switching
from terret.skills.candidates import Candidate, at_hand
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


def ask_to_trust(candidate: Candidate, yes: bool) -> None:
    shelf, name = candidate.shelf, candidate.record.name
    found = review(candidate.record, candidate.content)
    note(text.shown(text.review_lines(candidate, found, changes(candidate, found), whole=False)))
    if not confirm(f"Trust {name}, and let agents use it?", yes=yes):
        raise RefusedError(
            "declined", f"`{name}` was not trusted.", f"To drop it, run {shelf.command(f'remove {name}')}."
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


def report_review(candidate: Candidate, as_json: bool) -> None:
    found = review(candidate.record, candidate.content)
    if as_json:
        return print_json(review_document(candidate, found, changes(candidate, found)))
    say(text.shown(text.review_lines(candidate, found, changes(candidate, found), whole=True)))
    shelf, name = candidate.shelf, candidate.record.name
    if candidate.stage == "edited":
        keep, undo = shelf.command(f"trust {name} --edits"), shelf.command("install --force")
        note(f"Next: {keep} keeps the edits, and {undo} undoes them.")
    elif candidate.stage == "quarantined" or not shelf.trusts(candidate.record):
        note(f"Next: {shelf.command(f'trust {name}')}.")
    return None


def report_install(outcome: installing.Installation, as_json: bool) -> None:
    warn(outcome.notes)
    if as_json:
        failed = [{"name": n, **error_json(e)} for n, e in outcome.failed.items()]
        print_json(vars(outcome) | {"failed": failed})
    else:
        done = {"Installed": outcome.installed, "Already in place": outcome.unchanged, "Removed": outcome.removed}
        lines = [f"{title}: {', '.join(names)}." for title, names in done.items() if names]
        say("\n".join(lines) or "Nothing was installed.")
        for name, error in outcome.failed.items():
            note(text.shown([f"Error: {name}: {error.message}", f"Next: {error.next}"]))
