"""What all commands share: `--json`, `--yes`, and the two output streams."""

import json
import os
import sys
from collections.abc import Sequence

import click

from terret.base.errors import TerretError
from terret.base.terminal import strip_escapes

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
yes_option = click.option("--yes", is_flag=True, help="Answer yes to the confirmation.")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def say(text: str = "") -> None:
    """Prints a result on stdout. Any text may have come from an agent or a repository, so escapes are removed."""
    click.echo(printable(text))


def note(text: str = "") -> None:
    """Prints progress or a warning on stderr."""
    click.echo(printable(text), err=True)


def warn(*warnings: str) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row, with the columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip(" ") for row in rows]


def printable(text: str) -> str:
    return strip_escapes(text).encode(errors="replace").decode()


def one_line(text: str) -> str:
    """For text that a person must judge, such as a file name or a diff: control characters are shown, not removed."""
    return "".join(c if c.isprintable() or c == "\t" else c.encode("unicode_escape").decode() for c in text)


def colour_allowed() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, *, yes: bool) -> bool:
    """Asks on a terminal. Without one, only `--yes` answers."""
    if yes:
        return True
    if not has_terminal():
        raise TerretError("confirmation-needed", f"There is no terminal to ask: {question}", "Pass --yes to confirm.")
    return click.confirm(question, err=True)
