"""`terret review`."""

from pathlib import Path
from typing import Any

import click

from terret.cli import suggestions
from terret.cli.agent_options import agent_options
from terret.cli.output import json_option, note, print_json
from terret.cli.running import cancel_on_signals

_DEFAULT_ROUNDS = 3


@click.command("review")
@click.option("--base", metavar="REV", help="Where the change began. Default: the merge base with the default branch.")
@click.option(
    "--run",
    metavar="ID",
    help="Review this run's unapplied patch, and not your files.",
    shell_complete=suggestions.runs,
)
@click.option("--fix", is_flag=True, help="Fix and re-review until the findings are resolved. Gives a patch.")
@click.option(
    "--rounds", type=click.IntRange(1, 20), metavar="N", help=f"With --fix: fixes at most. Default {_DEFAULT_ROUNDS}."
)
@click.option("--fixer", metavar="[RUNTIME,]MODEL", help="Who fixes. Default: the reviewer's runtime and model.")
@click.option("--verify", metavar="CMD", help="The test command, for the suite and for falsify.")
@click.option("--allow-load-errors", is_flag=True, help="In falsify, count an import or build error as red.")
@click.option(
    "--part-tokens",
    type=click.IntRange(500),
    default=20_000,
    metavar="N",
    help="Tokens of diff for one reviewer. Default 20000.",
)
@agent_options
@click.option("--sarif", is_flag=True, help="Print SARIF 2.1.0.")
@json_option
def command(fix: bool, rounds: int | None, sarif: bool, as_json: bool, **options: Any) -> int:
    """Have a fresh, read-only agent review your change.

    The change is all that differs from the base: committed, uncommitted and untracked. Exits with 1 if a blocker or an
    important finding is open, if the suite or falsify fails, or if the review could not finish.
    """
    if sarif and as_json:
        raise click.UsageError("Choose one of --json and --sarif.")
    if not fix and (rounds or options["fixer"] is not None):
        raise click.UsageError("--rounds and --fixer need --fix.")
    from terret.cli.live import live_output, without_answers
    from terret.cli.review_text import print_review
    from terret.reviews.diff.report import review_sarif
    from terret.reviews.diff.review import ReviewRequest, review_change
    from terret.runs.request import RunRequest

    own = {name: options.pop(name) for name in ("base", "run", "fixer", "part_tokens", "allow_load_errors")}
    agent = RunRequest(prompt="", folder=Path.cwd(), **options)
    request = ReviewRequest(agent=agent, rounds=(rounds or _DEFAULT_ROUNDS) * fix, **own)
    with cancel_on_signals() as cancel, live_output() as listener:
        review = review_change(request, without_answers(listener), note, cancel)
    if sarif:
        from importlib.metadata import version

        print_json(review_sarif(review.document, version("terret")))
        note(" ".join(filter(None, [review.document["reason"], review.document["next"]])))
    elif as_json:
        print_json(review.document)
    else:
        print_review(review)
    return 0 if review.ok else 1
