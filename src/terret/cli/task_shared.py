"""What the `terret task` commands share: the graph, the options for a task's fields, and tasks as text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from terret.base.git import Repository, find_repository
from terret.cli import suggestions
from terret.cli.output import note, one_line, say, warn
from terret.tasks.graph import TaskGraph
from terret.tasks.project import open_tasks
from terret.tasks.task import Task

_FIELD_OPTIONS = (
    click.option(
        "--after",
        "blockers",
        multiple=True,
        metavar="ID",
        help="A task that must close first. Repeatable.",
        shell_complete=suggestions.tasks,
    ),
    click.option(
        "--parent",
        "parents",
        multiple=True,
        metavar="ID",
        help="A task that this is part of. Repeatable.",
        shell_complete=suggestions.tasks,
    ),
    click.option("--priority", "-p", type=click.IntRange(0, 4), metavar="N", help="From 0, the highest, to 4."),
    click.option("--done-when", metavar="CMD", help="A shell command that must exit 0 before the task closes."),
    click.option("--description", metavar="TEXT", help="What is to be done."),
    click.option("--notes", metavar="TEXT", help="Where the work stands."),
    click.option("--defer-until", metavar="DATE", help="Do not offer it before this date, such as 2030-01-31."),
    click.option(
        "--file",
        "files",
        multiple=True,
        metavar="PATH",
        help="A file that it touches. Repeatable.",
        shell_complete=suggestions.files,
    ),
    click.option("--decision", "decisions", multiple=True, metavar="TEXT", help="A decision made. Repeatable."),
)


def field_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_FIELD_OPTIONS):
        function = option(function)
    return function


@contextmanager
def project_tasks(*, follow: bool = True) -> Iterator[tuple[Repository, TaskGraph]]:
    repository = find_repository(Path.cwd())
    with open_tasks(repository, warn, follow=follow) as graph:
        yield repository, graph


def approve_typed(repository: Repository, command: str | None) -> None:
    """Whoever typed the command at a shell could have run it there, so typing it approves it."""
    if command and command.strip():
        from terret.tasks.conditions import approve

        if not approve(repository, command):
            note("The Terret home is not writable, so `terret task done` will ask before it runs the condition.")


def print_rows(tasks: Sequence[Task], states: Sequence[str] = ()) -> None:
    """One line for each task, with a column for its state if `states` gives them."""
    width = max((len(task.id) for task in tasks), default=0)
    columns = [f"{state:<8}  " for state in states] or [""] * len(tasks)
    rows = [
        f"{task.id:<{width}}  P{task.priority}  {column}{task.title}"
        + (f"  (claimed by {task.claimed_by})" if task.claimed_by else "")
        for task, column in zip(tasks, columns, strict=True)
    ]
    if rows:
        say("\n".join(rows))


def details(task: Task, more: Sequence[tuple[str, str]] = ()) -> str:
    until = f" until {task.claim_expires_at}" if task.claim_expires_at else ""
    rows = [
        ("Status", task.status + (f" ({task.close_reason})" if task.close_reason else "")),
        ("Priority", str(task.priority)),
        ("Claimed by", task.claimed_by and task.claimed_by + until),
        ("Not before", task.defer_until),
        ("After", ", ".join([*task.blockers, *(f"the children of {parent}" for parent in task.waits_for)])),
        ("Part of", ", ".join(task.parents)),
        ("Done when", one_line(task.done_when or "")),
        *more,
        ("Description", task.description),
        ("Notes", task.notes),
        ("Files", "\n".join(task.files)),
        ("Decisions", "\n".join(task.decisions)),
    ]
    lines = [f"  {label:<11}  " + text.replace("\n", "\n" + " " * 15) for label, text in rows if text]
    return "\n".join([f"{task.id}  {task.title}", *lines])
