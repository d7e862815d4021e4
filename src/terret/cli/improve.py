"""`terret improve`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from terret.base.errors import TerretError
from terret.cli.agent_options import model_option, runtime_option
from terret.cli.output import json_option, note, one_line, print_json, say, yes_option
from terret.cli.running import AMOUNT, cancel_on_signals

if TYPE_CHECKING:
    from terret.experiments.improve.summary import Summary

_STOPS = {
    "ceiling": "The ceiling on spending was reached. Raise it to resume.",
    "interrupted": "It was interrupted. Run it again to resume.",
}


@click.command("improve")
@click.argument("spec", type=click.Path(dir_okay=False, path_type=Path))
@model_option
@runtime_option
@click.option(
    "--max-cost", type=AMOUNT, metavar="USD", help="Stop when all rounds have spent this much, resumed ones included."
)
@click.option(
    "--max-tokens", type=click.IntRange(min=1), metavar="N", help="Stop when they have used this many tokens."
)
@click.option("--apply", is_flag=True, help="Run nothing, and apply the winner so far.")
@click.option("--discard", is_flag=True, help="Run nothing, and delete the log and the winner.")
@yes_option
@json_option
def command(
    spec: Path,
    model: str | None,
    runtime: str | None,
    max_cost: float | None,
    max_tokens: int | None,
    apply: bool,
    discard: bool,
    yes: bool,
    as_json: bool,
) -> int:
    """Have an agent raise a frozen score, round by round.

    A change is kept only if it wins again on fresh trials. Your files stay as they are until --apply. The same command
    resumes a loop that was stopped.
    """
    from terret.cli.patch_text import confirm_sensitive
    from terret.experiments.improve import summary as results
    from terret.experiments.improve.loop import Options, improve
    from terret.gateway.evidence import Budget

    if apply and discard:
        raise TerretError("usage", "--apply and --discard exclude each other.", "Pass one of them.")
    if discard:
        found = results.discard(spec.resolve())
        print_json({"discarded": found}) if as_json else say("Discarded." if found else "There was nothing to discard.")
        return 0
    if apply:
        summary = results.apply_winner(spec.resolve(), lambda changes: confirm_sensitive(changes, yes))
    else:
        options = Options(runtime=runtime, model=model, ceiling=Budget(max_cost, max_tokens))
        with cancel_on_signals() as cancel:
            summary = improve(spec.resolve(), options, cancel, note)
    print_json(summary) if as_json else _print(summary, f"terret improve {shlex.quote(str(spec))}")
    return 130 if summary["stopped"] == "interrupted" else 0 if summary["improved"] else 1


def _print(summary: "Summary", again: str) -> None:
    for each in summary["rounds"]:
        said = each["summary"].strip().partition("\n")[0][:100]
        say(f"{each['number']:>3}  {each['outcome'] or 'not judged':<13}{said}".rstrip())
    if summary["improved"]:
        say(f"The score went from {summary['baseline']:g} to {summary['best']:g}.")
        say(
            one_line(f"{'Applied' if summary['applied'] else 'Not applied'}: {', '.join(summary['changedFiles'][:20])}")
        )
    else:
        say("No change was confirmed to be better.")
    if summary["costUsd"]:
        say(f"It cost ${summary['costUsd']:.2f}.")
    if summary["log"]:
        say(f"Log: {summary['log']}")
    if summary["stopped"]:
        say(_STOPS[summary["stopped"]])
    if summary["patch"] and not summary["applied"]:
        say(f"Read {summary['patch']}, then: {again} --apply")
    elif not summary["stopped"]:
        say(f"To start afresh: {again} --discard")
