"""`terret context`."""

import os
from pathlib import Path
from typing import Literal

import click

from terret.base.git import Repository, find_repository
from terret.cli import suggestions
from terret.cli.output import json_option, print_json, say


@click.command("context")
@click.argument("name", required=False, shell_complete=suggestions.contexts)
@click.option("--query", metavar="TEXT", help="The task or question, in your own words.")
@click.option(
    "--path",
    "paths",
    multiple=True,
    metavar="PATH[:LINE]",
    help="A file or folder that matters. Repeatable.",
    shell_complete=suggestions.files,
)
@click.option("--task", metavar="ID", help="A task to include and search for.", shell_complete=suggestions.tasks)
@click.option("--base", metavar="REV", help="Where the change began. Default: the merge base with the default branch.")
@click.option(
    "--budget", type=click.IntRange(1, 10**7), metavar="TOKENS", help="A hard ceiling. Default: the context's own."
)
@click.option("--format", type=click.Choice(["markdown", "xml"]), default="markdown", help="Default markdown.")
@click.option("--list", "listing", is_flag=True, help="List the contexts and the collectors.")
@click.option("--stats", is_flag=True, help="Show each context's uses, and how its runs ended.")
@json_option
def command(
    name: str | None,
    query: str | None,
    paths: tuple[str, ...],
    task: str | None,
    base: str | None,
    budget: int | None,
    format: Literal["markdown", "xml"],
    listing: bool,
    stats: bool,
    as_json: bool,
) -> None:
    """Gather what an agent needs to know, within a token budget.

    NAME is a context, such as repo-orientation, implementation-context, build-failure or change-review, or a single
    collector, such as repo-map.
    """
    if [name is not None, listing, stats].count(True) != 1:
        raise click.UsageError("Give one of NAME, --list and --stats.")
    repository = find_repository(Path.cwd())
    if name is None:
        return _list(repository, as_json) if listing else _stats(repository, as_json)
    from terret.context.compiler import compile_context
    from terret.context.stats import record_use

    places = [os.path.abspath(path) for path in paths]
    bundle = compile_context(
        repository, name, query=query, paths=places, task=task, base=base, budget=budget, format=format
    )
    record_use(repository, bundle)
    return print_json(bundle.as_json()) if as_json else click.echo(bundle.text.encode(), nl=False)


def _list(repository: Repository, as_json: bool) -> None:
    from terret.context.catalogue import list_contexts

    offers = list_contexts(repository)
    if as_json:
        return print_json([offer.as_json() for offer in offers])
    width = max(len(offer.name) for offer in offers)
    for source, title in {"built-in": "Contexts", "project": "This project's", "collector": "Collectors"}.items():
        rows = [
            f"  {offer.name:{width}}  {offer.problem or (offer.definition and offer.definition.description)}"
            for offer in offers
            if offer.source == source
        ]
        if rows:
            say("\n".join([f"{title}:", *rows]))
    return None


def _stats(repository: Repository, as_json: bool) -> None:
    from terret.base.wording import counted
    from terret.context.stats import read_usage

    usages = read_usage(repository)
    if as_json:
        return print_json([usage.as_json() for usage in usages])
    if not usages:
        return say("No context has been used here yet.")
    width = max(len(usage.name) for usage in usages)
    say(f"{'Context':{width}}  {'Uses':>6}  {'Bytes':>12}  {'Tokens':>11}")
    for usage in usages:
        say(f"{usage.name:{width}}  {usage.uses:6,}  {usage.bytes:12,}  {usage.tokens:11,}")
        for (model, outcome), count in usage.runs.items():
            say(f"  {counted(count, 'run')} with {model or 'an unknown model'}: {outcome or 'unknown'}")
    return None
