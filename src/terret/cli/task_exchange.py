"""The `terret task` commands that move tasks in and out of the store."""

import json
import sys

import click

from terret.base.text import input_name, read_input
from terret.base.wording import counted
from terret.cli.output import confirm, json_option, print_json, say, warn, yes_option
from terret.cli.task_shared import project_tasks
from terret.tasks import conditions, exchange
from terret.tasks.shared_file import SHARED_FILE

group = click.Group()


@group.command()
@json_option
def sync(as_json: bool) -> None:
    """Merge the tasks with _agents/tasks.jsonl, in both directions.

    Run it before you commit, and to resolve a git conflict in that file.
    """
    with project_tasks(follow=False) as (repository, graph):
        intake, written = exchange.sync(graph, repository.root)
    counts = _counts(intake)
    if as_json:
        return print_json({"file": SHARED_FILE, "written": written, **counts})
    if intake.added or intake.changed:
        say(f"From {SHARED_FILE}: {intake.added:,} new, {intake.changed:,} changed.")
    if not (repository.root / SHARED_FILE).exists():
        return say("There are no tasks to sync.")
    return say(f"Wrote {SHARED_FILE}. Commit it to share the tasks." if written else f"{SHARED_FILE} is up to date.")


@group.command("import")
@click.argument("file", type=click.Path(allow_dash=True))
@json_option
def import_(file: str, as_json: bool) -> None:
    """Import a JSONL export of Beads or Terret: all of it, or none.

    FILE may be - for standard input.
    """
    text = read_input(file, exchange.MAX_FILE_BYTES)
    with project_tasks() as (_, graph):
        intake = exchange.import_text(graph, text, input_name(file))
    counts = _counts(intake)
    if as_json:
        return print_json({**counts, "skipped": intake.skipped})
    skipped = f" Lines that are not tasks: {intake.skipped:,}." if intake.skipped else ""
    return say(f"Imported {intake.added:,} new, {intake.changed:,} changed.{skipped}")


@group.command()
@json_option
def export(as_json: bool) -> None:
    """Print every task as JSONL, in the form that import reads."""
    with project_tasks() as (_, graph):
        text = exchange.export_text(graph)
    if as_json:
        return print_json([json.loads(line) for line in text.split("\n")[:-1]])
    return say(text.removesuffix("\n")) if sys.stdout.isatty() else click.echo(text.encode(), nl=False)


@group.command()
@click.option(
    "--older-than",
    type=click.IntRange(0, 36500),
    default=exchange.KEPT_DAYS,
    metavar="DAYS",
    help=f"0 means all closed tasks. Default {exchange.KEPT_DAYS}.",
)
@yes_option
@json_option
def prune(older_than: int, yes: bool, as_json: bool) -> None:
    """Delete tasks that were closed long ago.

    After a sync, they are deleted in every clone that gets the file.
    """
    if not confirm(f"Delete the tasks that were closed more than {older_than} days ago, for good?", yes=yes):
        raise click.Abort
    with project_tasks() as (repository, graph):
        pruned = exchange.prune(graph, older_than)
        conditions.forget(graph, repository, pruned)
    if as_json:
        return print_json({"pruned": [task.id for task in pruned]})
    return say(f"Deleted {counted(len(pruned), 'closed task')}.")


def _counts(intake: exchange.Intake) -> dict[str, object]:
    """Prints the warnings, and returns the keys that sync and import share."""
    warn(*intake.warnings)
    return {"added": intake.added, "changed": intake.changed, "warnings": list(intake.warnings)}
