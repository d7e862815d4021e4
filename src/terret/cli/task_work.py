"""The `terret task` commands that read, edit and close tasks."""

from typing import Any

import click

from terret.cli import suggestions
from terret.cli.output import confirm, json_option, note, one_line, print_json, say, warn, yes_option
from terret.cli.task_shared import approve_typed, details, field_options, print_rows, project_tasks
from terret.tasks import conditions, drawing
from terret.tasks.graph import SETTABLE_STATUSES
from terret.tasks.project import from_root

group = click.Group()
_task_id = click.argument("task_id", metavar="ID", shell_complete=suggestions.tasks)
_holder = click.option("--as", "holder", metavar="NAME", help="Refuse if someone else has claimed it.")
_reason = click.option("--reason", default="", metavar="TEXT", help="Why it is closed.")
_with_closed = click.option("--all", "closed", is_flag=True, help="Include closed tasks.")


@group.command()
@_task_id
@_holder
@click.option("--force", is_flag=True, help="Release it even if a run holds it.")
@json_option
def release(task_id: str, holder: str | None, force: bool, as_json: bool) -> None:
    """End the claim on a task, so that it is offered again."""
    with project_tasks() as (_, graph):
        task = graph.release(task_id, holder, force=force)
    return print_json(task.to_json()) if as_json else say(f"Nobody has a claim on {task.id} now.")


@group.command()
@_task_id
@_holder
@_reason
@yes_option
@json_option
def done(task_id: str, holder: str | None, reason: str, yes: bool, as_json: bool) -> None:
    """Run a task's condition, and close the task if it passes.

    A condition that you did not type yourself is shown first, and runs only if you approve it.
    """

    def ask(command: str) -> bool:
        note(f"The condition of {task_id} is not approved. It would run outside any sandbox, with your rights:")
        note("\n".join(f"  | {one_line(line)}" for line in command.split("\n")))
        return confirm("Run it, and approve it for this repository?", yes=yes)

    with project_tasks() as (repository, graph):
        obstacles = graph.obstacles(task_id)
        task = conditions.finish(graph, repository, task_id, reason=reason, holder=holder, ask=ask)
        freed = [] if as_json else [other for other in map(graph.get, graph.dependents(task_id)) if other.ready]
    if obstacles:
        warn(f"{task.id} is closed, though {'; '.join(obstacles)}.")
    if as_json:
        return print_json(task.to_json())
    say(f"Closed {task.id}." + " Ready now:" * bool(freed))
    return print_rows(freed[:20])


@group.command()
@_task_id
@_holder
@_reason
@json_option
def drop(task_id: str, holder: str | None, reason: str, as_json: bool) -> None:
    """Close a task that will not be done, without its condition."""
    with project_tasks() as (_, graph):
        task = graph.drop(task_id, reason=reason, holder=holder)
    return print_json(task.to_json()) if as_json else say(f"Closed {task.id}.")


@group.command()
@_task_id
@click.option("--title", metavar="TEXT", help="A new title.")
@click.option("--status", type=click.Choice(SETTABLE_STATUSES), help="`open` also reopens a closed task.")
@field_options
@click.option(
    "--no-after", "no_blockers", multiple=True, metavar="ID", help="Remove a blocker.", shell_complete=suggestions.tasks
)
@click.option(
    "--no-parent", "no_parents", multiple=True, metavar="ID", help="Remove a parent.", shell_complete=suggestions.tasks
)
@click.option(
    "--no-file", "no_files", multiple=True, metavar="PATH", help="Remove a file.", shell_complete=suggestions.files
)
@click.option("--no-decision", "no_decisions", multiple=True, metavar="TEXT", help="Remove a decision.")
@json_option
def update(task_id: str, as_json: bool, **fields: Any) -> None:
    """Change a task, or reopen it.

    An empty text clears its field. --after, --parent, --file and --decision add to what is there.
    """
    if all(value in (None, ()) for value in fields.values()):
        raise click.UsageError("Give at least one option to change.")
    sets = ("blockers", "parents", "files", "decisions")
    add = {name: fields.pop(name) for name in sets}
    remove = {name: fields.pop(f"no_{name}") for name in sets}
    with project_tasks() as (repository, graph):
        add["files"], remove["files"] = (
            from_root(repository.root, add["files"]),
            from_root(repository.root, remove["files"]),
        )
        before = graph.get(task_id)
        task = graph.update(task_id, add=add, remove=remove | {"waitsFor": remove["blockers"]}, **fields)
    present = {*before.blockers, *before.waits_for}, before.parents, before.files, before.decisions
    for name, members in zip(sets, present, strict=True):
        for member in remove[name]:
            if member not in members:
                warn(f"{member} was not among the {name} of {task.id}.")
    approve_typed(repository, fields["done_when"])
    return print_json(task.to_json()) if as_json else say(details(task))


@group.command()
@_task_id
@json_option
def show(task_id: str, as_json: bool) -> None:
    """Show a task, and what it waits for."""
    with project_tasks() as (repository, graph):
        task = graph.get(task_id)
        if as_json:
            return print_json(task.to_json())
        unapproved = task.done_when and not conditions.is_approved(repository, task.done_when)
        more = [
            ("", "Not approved: `terret task done` will ask." if unapproved else ""),
            ("Not ready", "\n".join(graph.obstacles(task_id))),
            ("Before", ", ".join(graph.dependents(task_id))),
            ("Children", ", ".join(graph.children(task_id))),
            ("Design", str(task.extra.get("design", ""))),
            ("Acceptance", str(task.extra.get("acceptance_criteria", ""))),
        ]
    return say(details(task, more))


@group.command("list")
@_with_closed
@click.option(
    "--limit", type=click.IntRange(min=0), default=0, metavar="N", help="How many; 0 for all, which is the default."
)
@json_option
def list_(closed: bool, limit: int, as_json: bool) -> None:
    """List the tasks that are not closed, most urgent first."""
    with project_tasks() as (_, graph):
        tasks = graph.list(closed=closed, limit=limit)
    if as_json:
        return print_json([task.to_json() for task in tasks])
    return print_rows(tasks, [drawing.state(task) for task in tasks]) if tasks else _nothing(closed)


@group.command("graph")
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=suggestions.tasks)
@click.option("--format", "form", type=click.Choice(["text", "mermaid"]), default="text", help="Default text.")
@_with_closed
@json_option
def graph_(task_id: str | None, form: str, closed: bool, as_json: bool) -> None:
    """Draw the graph, or the part that leads to and from one task."""
    with project_tasks() as (_, graph):
        tasks = graph.list(closed=closed or (task_id is not None and graph.get(task_id).status == "closed"))
    tasks = drawing.around(tasks, task_id) if task_id else tasks
    text = drawing.as_mermaid(tasks) if form == "mermaid" else drawing.as_tree(tasks)
    if as_json:
        edges = [edge._asdict() for edge in drawing.edges(tasks)]
        return print_json({"tasks": [task.to_json() for task in tasks], "edges": edges, "text": text})
    return say(text) if text else _nothing(closed)


def _nothing(closed: bool) -> None:
    note(f"There are no {'' if closed else 'open '}tasks. Add one with `terret task add TITLE`.")
