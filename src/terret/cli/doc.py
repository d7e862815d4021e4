"""`terret doc`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from terret.base.wording import in_brief
from terret.cli import suggestions
from terret.cli.agent_options import agent_options
from terret.cli.output import confirm, json_option, note, one_line, print_json, say, yes_option

_draft_id = click.argument("draft_id", metavar="ID", shell_complete=suggestions.drafts)
_tasks_option = click.option("--tasks", is_flag=True, help="Once a plan is saved, load its milestones as tasks.")


def _loop_options(command: Callable[..., int]) -> Callable[..., int]:
    roles = click.option(
        "--role", "roles", multiple=True, metavar="NAME=RUNTIME[,MODEL]", help="NAME is author or reviewer. Repeatable."
    )
    rounds = click.option("--rounds", type=click.IntRange(1, 20), metavar="N", help="Reviews at most. Default 3.")
    return agent_options(roles(rounds(yes_option(json_option(command)))))


@click.group("doc")
def command() -> None:
    """Write a design or a plan under critique, for you to approve."""


@command.command()
@click.argument("topic")
@_loop_options
def design(topic: str, **options: Any) -> int:
    """Have a design drafted and critiqued, then approve it.

    The first sentence of TOPIC names the file.
    """
    from terret.cli.doc_dialogue import Dialogue
    from terret.reviews.documents.places import start_draft

    return Dialogue(**options).write(start_draft("design", topic, Path.cwd()).id)


@command.command()
@click.argument("topic")
@click.option(
    "--design",
    metavar="FILE",
    help="The design to follow: its path, or a part of its name.",
    shell_complete=suggestions.files,
)
@click.option("--no-design", is_flag=True, help="Follow no design, as for a small job.")
@_tasks_option
@_loop_options
def plan(topic: str, design: str | None, no_design: bool, **options: Any) -> int:
    """Have a plan drafted and critiqued, then approve it.

    It follows the hub's approved design that fits TOPIC best.
    """
    from terret.cli.doc_dialogue import Dialogue
    from terret.reviews.documents.places import start_draft

    draft = start_draft("plan", topic, Path.cwd(), design, alone=no_design)
    if draft.design:
        note(f"Following {one_line(draft.design)}")
    return Dialogue(**options).write(draft.id)


@command.command()
@_draft_id
@click.argument("feedback", default="")
@_tasks_option
@_loop_options
def revise(draft_id: str, feedback: str, **options: Any) -> int:
    """Give a draft more rounds, with your feedback."""
    from terret.cli.doc_dialogue import Dialogue

    return Dialogue(**options).write(draft_id, feedback)


@command.command()
@_draft_id
@click.option("--force", is_flag=True, help="Even with an open blocker, or with changes that were not reviewed.")
@_tasks_option
@yes_option
@json_option
def approve(draft_id: str, force: bool, **options: Any) -> int:
    """Save a draft in its hub."""
    from terret.cli.doc_dialogue import Dialogue

    return Dialogue(**options).approve(draft_id, force)


@command.command("list")
@click.option("--all", "everywhere", is_flag=True, help="Include other repositories.")
@json_option
def list_(everywhere: bool, as_json: bool) -> None:
    """List the drafts that wait for you."""
    from terret.base.git import find_repository
    from terret.reviews.documents.drafts import list_drafts

    drafts = list_drafts(None if everywhere else find_repository(Path.cwd()).root)
    if as_json:
        return print_json([draft.to_json() for draft in drafts])
    for draft in drafts:
        place = f"  ({draft.repository})" * everywhere
        say(one_line(f"{draft.id}  {draft.kind:<6}  {draft.state():<10}  {in_brief(draft.topic, 60)}{place}"))
    return None if drafts else say("No draft is waiting.")


@command.command()
@_draft_id
@json_option
def show(draft_id: str, as_json: bool) -> None:
    """Print a draft, and the findings of its last review."""
    from terret.cli.doc_dialogue import print_findings, print_next, print_text
    from terret.reviews.documents.drafts import find_draft

    draft = find_draft(draft_id)
    if as_json:
        return print_json(draft.to_json() | {"text": draft.text()})
    print_text(draft.text(), say)
    print_findings(draft, note)
    return print_next(draft, note)


@command.command()
@_draft_id
@yes_option
@json_option
def discard(draft_id: str, yes: bool, as_json: bool) -> None:
    """Delete a draft."""
    from terret.reviews.documents.drafts import discard_draft

    name = discard_draft(draft_id, lambda name: confirm(f"Delete draft {name} for good?", yes=yes))
    return print_json({"discarded": name}) if as_json else say(f"Deleted draft {name}.")


@command.command()
@click.argument("file", metavar="PLAN", type=click.Path(path_type=Path))
@json_option
def tasks(file: Path, as_json: bool) -> None:
    """Load a plan's milestones into the task graph, in order.

    Loading it again adds only what is new. On a terminal, you can approve the milestones' conditions.
    """
    from terret.cli.doc_dialogue import load_tasks

    document = load_tasks(file, as_json=as_json, may_ask=not as_json)
    if as_json:
        print_json(document)
