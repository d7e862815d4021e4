"""`terret compare`."""

from pathlib import Path
from typing import Any

import click

from terret.cli import suggestions
from terret.cli.output import json_option, note, print_json, say, warn
from terret.cli.running import AMOUNT, backend_option, cancel_on_signals


@click.command("compare")
@click.argument("manifest", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--without",
    multiple=True,
    metavar="SKILL",
    help="The baseline is the candidate less this skill or file. Repeatable.",
    shell_complete=suggestions.offered_skills,
)
@click.option("--base", metavar="REV", help="For a suite: the baseline has this commit's AGENTS.md and skills.")
@click.option(
    "--baseline",
    multiple=True,
    metavar="KEY=VALUE",
    help="Set the baseline's harness, deployment, runtime or model. Repeatable.",
)
@click.option("--candidate", multiple=True, metavar="KEY=VALUE", help="The same, for the candidate. Repeatable.")
@click.option(
    "--harness",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For a suite: the .harness file that holds the variants.",
)
@click.option(
    "--runtime",
    metavar="NAME",
    help="For each variant that names none of its own.",
    shell_complete=suggestions.runtimes,
)
@click.option("--model", metavar="PROVIDER:NAME", help="For each variant that names none of its own.")
@click.option(
    "--pairs",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Pairs of trials. Default 20, or one for each task of a larger suite.",
)
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Sets the order of the trials.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Trials at once. Default 1.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write or resume here. Default: a folder in comparisons/.",
)
@click.option("--timeout", type=AMOUNT, metavar="SECONDS", help="For each trial's agent.")
@click.option(
    "--max-cost",
    type=AMOUNT,
    metavar="USD",
    help="Stop when the comparison has spent this much, resumed parts included.",
)
@click.option("--max-tokens", type=click.IntRange(min=1), metavar="N", help="Stop when it has used this many tokens.")
@click.option(
    "--max-cost-ratio",
    type=AMOUNT,
    default=1.25,
    metavar="X",
    help="Accept no candidate that costs over X times the baseline. Default 1.25.",
)
@backend_option
@json_option
def command(
    manifest: Path,
    out: Path | None,
    jobs: int,
    max_cost: float | None,
    max_tokens: int | None,
    backend: str,
    as_json: bool,
    **options: Any,
) -> int:
    """Measure whether a change to the harness helped.

    MANIFEST is a suite of tasks, as from `terret suite from-history`, or a harness-compare.v1 file. Given a suite
    alone, it compares your edits to AGENTS.md and skills with the last commit. The same command resumes a comparison
    that was stopped.
    """
    from terret.experiments.compare import REPORT, default_folder, run_comparison
    from terret.experiments.designs import Choices, axes, load_design
    from terret.gateway.evidence import Budget

    ceiling, on_cluster = Budget(max_cost, max_tokens), backend == "kubernetes"
    design = load_design(manifest, Choices(folder=Path.cwd(), ceiling=ceiling, on_cluster=on_cluster, **options))
    out = out or default_folder(manifest, design)
    note(f"Comparing by {' and '.join(axes(design))}: {2 * design.pairs} trials, into {out}")
    if on_cluster:
        note(f"The agents run in the cluster, {jobs} at a time, with its image's toolchains. Grading is done here.")
    with cancel_on_signals(only_interrupt=on_cluster) as cancel:
        verdict = run_comparison(design, out, cancel, note, jobs, ceiling)
    if as_json:
        print_json(verdict)
    else:
        _print_verdict(verdict)
        say(f"Report: {out / REPORT}")
    return int(not verdict["complete"] or verdict["status"] in ("reject", "infrastructure_error"))


def _print_verdict(verdict: dict[str, Any]) -> None:
    from terret.experiments.report import advice

    warn(*verdict["warnings"])
    say(f"{verdict['status']}: {verdict['reason']}")
    say(f"  axis       {verdict['axis']} {' '.join(verdict['changedAgentFiles'][:10])}".rstrip())
    if verdict["interval"]:
        low, high = verdict["interval"]
        say(f"  effect     {verdict['effect']:+.1f} points (90% interval {low:+.1f} to {high:+.1f})")
    tally = f"{verdict['wins']} won, {verdict['losses']} lost, {verdict['ties']} tied"
    by_task = " by task" * (verdict["clusters"] < verdict["pairs"])
    say(f"  pairs      {verdict['pairs']} of {verdict['plannedPairs']}; {tally}{by_task}")
    for side, variant in verdict["variants"].items():
        figures = (
            ("mean score {:.1f}", "meanScore"),
            ("${:.3f} a trial", "meanCostUsd"),
            ("{:,.0f} tokens a trial", "meanTokens"),
        )
        parts = [form.format(variant[key]) for form, key in figures if variant[key] is not None]
        parts += [f"{errors} not graded"] if (errors := variant["infrastructureErrors"]) else []
        say(f"  {side:<10} {', '.join(parts) or 'no trial'}")
    if next_step := advice(verdict):
        say(next_step)
