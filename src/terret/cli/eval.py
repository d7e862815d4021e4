"""`terret eval`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terret.cli.agent_options import model_option, runtime_option
from terret.cli.output import json_option, note, print_json, say, warn
from terret.cli.running import AMOUNT, cancel_on_signals

if TYPE_CHECKING:
    from terret.experiments.evals.running import Outcome

_STOPS = {"ceiling": "The ceiling on spending was reached.", "interrupted": "It was interrupted."}


@click.command("eval")
@click.argument("suite", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@model_option
@runtime_option
@click.option("--only", default="", metavar="TEXT", help="Run the tests whose description holds this.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Runs at once. Default 1.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep each run's patch and receipt here.",
)
@click.option("--max-cost", type=AMOUNT, metavar="USD", help="Stop when the whole suite has spent this much.")
@click.option("--max-tokens", type=click.IntRange(min=1), metavar="N", help="Stop when it has used this many tokens.")
@json_option
def command(
    suite: Path,
    max_cost: float | None,
    max_tokens: int | None,
    as_json: bool,
    **choices: Any,
) -> int:
    """Run a regression suite for skills.

    SUITE has promptfoo's form: prompts, and tests with assertions. Each test is one run in a sandbox.
    """
    from terret.experiments.evals.report import Options, evaluate
    from terret.gateway.evidence import Budget

    options = Options(ceiling=Budget(max_cost, max_tokens), **choices)
    with cancel_on_signals() as cancel:
        report = evaluate(suite, options, cancel, partial(_show, note if as_json else say))
    of_runs = (warning for outcome in report.outcomes for warning in outcome.trial.warnings)
    warn(*dict.fromkeys([*report.warnings, *of_runs]))
    if as_json:
        print_json(report.to_json())
    else:
        counts = [f"{report.count('passed')} passed", f"{report.count('failed')} failed"]
        counts += [f"{errors} not graded for an infrastructure error"] if (errors := report.count("error")) else []
        counts += [f"{left} not run"] if (left := report.planned - len(report.outcomes)) else []
        say(f"{', '.join(counts)}. {_STOPS.get(report.stopped or '', '')}".rstrip())
    return 130 if report.stopped == "interrupted" else 0 if report.ok else 1


def _show(write: Callable[[str], None], outcome: "Outcome") -> None:
    write(f"{outcome.status:<7}{outcome.case.name}")
    for line in outcome.explanation():
        write(f"{'':<9}{line}")
