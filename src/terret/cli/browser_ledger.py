"""`terret browser ledger`."""

from typing import TYPE_CHECKING, Any

import click

from terret.base.errors import TerretError
from terret.base.wording import counted
from terret.cli import suggestions
from terret.cli.output import json_option, one_line, print_json, say

if TYPE_CHECKING:
    from terret.browser.ledger import Activity


@click.command("ledger")
@click.argument("holder", metavar="[RUN]", required=False, shell_complete=suggestions.runs_and_sessions)
@click.option("--limit", type=click.IntRange(min=0), default=50, metavar="N", help="How many; 0 for all. Default 50.")
@click.option("--clear", is_flag=True, help="Delete the rows and their screenshots.")
@click.option("--origin", metavar="ORIGIN", help="Only the rows of this site.")
@json_option
def command(holder: str | None, limit: int, clear: bool, origin: str | None, as_json: bool) -> None:
    """Show or clear what agents did in the browser.

    RUN is a run's id or a chat session's name.
    """
    from terret.browser.ledger import browser_folder, read_ledger
    from terret.browser.origins import web_destination
    from terret.runs.browser_records import clear_activity

    origin = origin and web_destination(origin).origin
    if clear:
        if holder:
            raise TerretError("usage", "The ledger is cleared whole, or by origin.", "Leave out the run.")
        removed = clear_activity(origin=origin)
        print_json({"removed": removed}) if as_json else say(f"Deleted {counted(removed, 'row')}.")
        return
    found = [row for row in read_ledger(browser_folder(), task=holder) if origin in (None, row.origin)]
    rows = [_document(row) for row in reversed(found[: limit or None])]
    print_json(rows) if as_json else say("\n".join(map(_line, rows)) or "The ledger has no such row.")


def _document(row: "Activity") -> dict[str, Any]:
    from terret.base.times import time_text
    from terret.browser.ledger import browser_folder
    from terret.browser.screenshots import screenshot_path

    picture = screenshot_path(browser_folder(), row.id) if row.tool == "screenshot" else None
    return {
        "id": row.id,
        "at": time_text(row.at),
        "holder": row.task,
        "tool": row.tool,
        "origin": row.origin or None,
        "detail": row.detail,
        "outcome": row.outcome,
        "irreversible": row.irreversible,
        "screenshot": str(picture) if picture and picture.exists() else None,
    }


def _line(row: dict[str, Any]) -> str:
    mark = "(irreversible)" if row["irreversible"] and row["outcome"] not in ("refused", "denied") else ""
    parts = (row["at"], row["holder"], f"{row['outcome']:<7}", row["tool"], row["origin"], row["detail"])
    return one_line("  ".join(filter(None, [*parts, row["screenshot"], mark])))
