"""`terret suite`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from terret.cli.output import json_option, note, print_json, say
from terret.cli.running import cancel_on_signals


@click.group("suite")
def command() -> None:
    """Build a suite of tasks for `terret compare`."""


@command.command("from-history")
@click.option(
    "--verify", metavar="CMD", help="Runs the tests; {tests} is a commit's test files. Default: the setting `verify`."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="history.suite.yaml",
    show_default=True,
    help="It is added to if it exists.",
)
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=20, metavar="N", help="Tasks in the file, at most. Default 20."
)
@click.option(
    "--max-commits", type=click.IntRange(1, 10**6), default=1000, metavar="N", help="How far to go back. Default 1000."
)
@click.option("--rev", default="HEAD", metavar="REV", help="Go back from here. Default HEAD.")
@click.option(
    "--timeout", type=click.IntRange(1), default=600, metavar="SECONDS", help="For each test run. Default 600."
)
@click.option("--allow-load-errors", is_flag=True, help="Keep commits that are red only by an import or build error.")
@json_option
def from_history(as_json: bool, **options: Any) -> int:
    """Make tasks of the commits whose tests go red, then green. It needs no model."""
    from terret.experiments.history.mining import Search, mine_history
    from terret.experiments.history.vetting import REASONS

    search = Search(**options)
    with cancel_on_signals() as cancel:
        result = mine_history(Path.cwd(), search, cancel, note)
    if as_json:
        print_json(
            {
                "suite": str(search.out.resolve()) if result.total else None,
                "tasks": result.total,
                "added": [
                    {"id": found.task.id, "commit": commit.id, "subject": commit.subject, "loadError": found.load_error}
                    for commit, found in result.found
                ],
                "passedOver": [
                    {"commit": commit.id, "subject": commit.subject, "reason": why.reason, "detail": why.detail}
                    for commit, why in result.passed_over
                ],
                "interrupted": result.interrupted,
            }
        )
    else:
        say(f"Commits read: {len(result.found) + len(result.passed_over):,}. New tasks: {len(result.found):,}.")
        for reason, count in Counter(why.reason for _, why in result.passed_over).most_common():
            say(f"{count:>7,} passed over: it {REASONS[reason]}")
        if result.interrupted:
            say("It was interrupted. Run it again to add more.")
        if result.total:
            say(f"Tasks in {search.out}: {result.total:,}. Read their prompts, then: terret compare {search.out}")
    return 130 if result.interrupted else 0 if result.total else 1
