"""A patch as people read it, and as they agree to apply it."""

import os
import shutil
import sys
from collections.abc import Sequence
from typing import IO

import click

from terret.base.wording import counted
from terret.cli.output import colour_allowed, confirm, note, one_line, print_json, say
from terret.runs.receipt import SensitiveChange

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def print_patch(run_id: str, files: list[str], source: IO[bytes], as_json: bool) -> None:
    if as_json:
        print_json({"id": run_id, "changedFiles": files, "diff": os.fsdecode(source.read())})
    elif sys.stdout.isatty():
        for line in source:
            text = one_line(line.decode(errors="replace").removesuffix("\n").removesuffix("\r"))
            click.secho(
                text, fg=_DIFF_COLOURS.get(text[:1]), bold=text.startswith("diff ") or None, color=colour_allowed()
            )
    else:
        shutil.copyfileobj(source, sys.stdout.buffer)


def confirm_sensitive(changes: Sequence[SensitiveChange], yes: bool) -> bool:
    note("These changes can run code, or alter what is trusted, without your opening them:")
    for change in changes:
        note(f"  {one_line(change['path'])}  ({change['reason']})")
    return confirm("Apply them?", yes=yes)


def print_applied(files: Sequence[str], root: object) -> None:
    say(f"Applied {counted(len(files), 'changed file')} to {root}. Nothing is staged.")
