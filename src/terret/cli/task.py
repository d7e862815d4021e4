"""`terret task`, with the commands that agents call most. The others load only when they are named."""

from typing import Any

import click

from terret.cli import suggestions
from terret.cli.output import json_option, note, print_json, say
from terret.cli.task_shared import approve_typed, details, field_options, print_rows, project_tasks
from terret.tasks.graph import LEASE_SECONDS
from terret.tasks.project import from_root

_ORDER = "add ready claim renew release done drop update show list graph sync import export prune"


class _TaskGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _ORDER.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            from terret.cli import task_exchange, task_work

            self.commands.update(task_work.group.commands, **task_exchange.group.commands)
        return self.commands.get(cmd_name)


_holder = click.option("--as", "holder", required=True, metavar="NAME", help="Who works on it.")
_minutes = click.option(
    "--minutes",
    type=click.FloatRange(0, 525_600, min_open=True),
    default=LEASE_SECONDS / 60,
    metavar="N",
    help=f"How long the claim lasts. Default {LEASE_SECONDS // 60}.",
)


@click.group("task", cls=_TaskGroup)
def command() -> None:
    """Keep what is to do as a graph, and claim what is ready."""


@command.command()
@click.argument("title")
@field_options
@json_option
def add(title: str, files: tuple[str, ...], as_json: bool, **fields: Any) -> None:
    """Add a task, and print its id."""
    with project_tasks() as (repository, graph):
        given = {name: value for name, value in fields.items() if value is not None}
        task = graph.add(title, files=from_root(repository.root, files), **given)
    approve_typed(repository, task.done_when)
    return print_json(task.to_json()) if as_json else say(task.id)


@command.command()
@click.option("--limit", type=click.IntRange(min=0), default=20, metavar="N", help="How many; 0 for all. Default 20.")
@json_option
def ready(limit: int, as_json: bool) -> None:
    """List the tasks that can be claimed now, most urgent first."""
    with project_tasks() as (_, graph):
        tasks = graph.ready(limit and limit + 1)
    if as_json:
        return print_json([task.to_json() for task in tasks[: limit or None]])
    print_rows(tasks[: limit or None])
    if not tasks:
        note("No task is ready. See `terret task list`, or add one with `terret task add TITLE`.")
    elif 0 < limit < len(tasks):
        note("More are ready. `--limit 0` lists all.")
    return None


@command.command()
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=suggestions.tasks)
@_holder
@_minutes
@json_option
def claim(task_id: str | None, holder: str, minutes: float, as_json: bool) -> None:
    """Claim a task, or the first ready one.

    Nobody else gets it until the claim lapses. Exits with 1 if there is nothing to claim.
    """
    with project_tasks() as (_, graph):
        task = graph.claim(task_id, holder, minutes * 60)
    return print_json(task.to_json()) if as_json else say(details(task))


@command.command()
@click.argument("task_id", metavar="ID", shell_complete=suggestions.tasks)
@_holder
@_minutes
@json_option
def renew(task_id: str, holder: str, minutes: float, as_json: bool) -> None:
    """Extend your claim."""
    with project_tasks() as (_, graph):
        task = graph.renew(task_id, holder, minutes * 60)
    until = task.claim_expires_at or "it is released"
    return print_json(task.to_json()) if as_json else say(f"{task.id} is claimed by {holder} until {until}.")
