"""`terret sync`."""

import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from terret.base.findings import findings_document
from terret.base.git import find_repository
from terret.base.wording import counted
from terret.cli.output import json_option, note, one_line, print_json, say
from terret.hub.sync.record import VENDORS

if TYPE_CHECKING:
    from terret.hub.sync.engine import Outcome


@click.command("sync")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if anything is out of date.")
@click.option(
    "--runtime",
    "runtimes",
    multiple=True,
    type=click.Choice([*VENDORS, "all"]),
    help="Sync only for this runtime. Repeatable. The choice is remembered.",
)
@click.option("--clear", is_flag=True, help="Remove all that sync wrote.")
@json_option
def command(check: bool, runtimes: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """Give each vendor's agent the rules, skills, personas and servers.

    Sync writes the files that each agent reads by itself. It also adds `terret mcp`, and advice and hooks for
    background jobs. It changes only what it wrote, and approves nothing.
    """
    from terret.hub.sync.engine import sync

    if clear and runtimes:
        raise click.UsageError("--clear and --runtime cannot be used together.")
    vendors = () if clear else tuple(VENDORS) if "all" in runtimes else runtimes or None
    outcome = sync(find_repository(Path.cwd()).root, check=check, vendors=vendors)
    if as_json:
        changes = [asdict(change) for change in outcome.changes]
        print_json({"runtimes": outcome.vendors, "changes": changes, **findings_document(outcome.findings)})
    else:
        _print(outcome, check, clear)
    if outcome.failed or (check and outcome.changes):
        sys.exit(1)


def _print(outcome: "Outcome", check: bool, clear: bool) -> None:
    for (action, path, key), count in Counter((c.action, c.path, c.key) for c in outcome.changes).items():
        entry = f" ({'.'.join(key)}{f', {count} entries' * (count > 1)})" if key else ""
        say(one_line(f"{action:<7}{path}{entry}"))
    for finding in outcome.findings:
        place = "" if finding.file == "." else f"{finding.file}: "
        note(one_line(f"{finding.severity.capitalize()}: {place}{finding.message}"))
    changes = counted(len(outcome.changes), "change")
    if check and clear:
        say(f"`terret sync --clear` would make {changes}.")
    elif check and outcome.changes:
        say(f"Out of date: `terret sync` would make {changes}.")
    elif outcome.failed:
        say("Not in sync: see the errors above.")
    elif outcome.changes:
        say(f"Made {changes}.")
    else:
        say("Up to date.")
