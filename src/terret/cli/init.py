"""`terret init`."""

from dataclasses import asdict
from pathlib import Path

import click

from terret.cli.output import json_option, print_json, say, warn


@click.command("init")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--spoke",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Give FOLDER an AGENTS.md that routes back to the hub at DIR, or else to the nearest hub.",
)
@json_option
def command(folder: Path | None, spoke: Path | None, as_json: bool) -> None:
    """Make a hub for a repository or a component.

    Writes AGENTS.md and _agents/ in DIR, by default the current folder, from its own commands, folders and docs.
    Your files stay as they are.
    """
    from terret.hub.scaffold.init import init

    outcome = init(folder, spoke)
    warn(*outcome.warnings)
    if as_json:
        print_json({**asdict(outcome), "hub": outcome.hub.folder or "."})
        return
    for verb, paths in (("Created", outcome.created), ("Updated", outcome.updated)):
        for path in paths:
            say(f"{verb} {path}")
    if not outcome.created:
        say("Nothing to create.")
    for addition in outcome.additions:
        say(f"\n{addition.file} was left as it is. Add to it:\n  {addition.line}")
    if outcome.created:
        rules = ((spoke or folder or Path()) / "AGENTS.md").as_posix()
        say(f"\nNext: add to {rules} the rules that the code cannot teach, then run `terret check` and `terret sync`.")
