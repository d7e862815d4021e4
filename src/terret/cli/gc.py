"""`terret gc`."""

import click

from terret.cli.output import json_option, print_json, say
from terret.runs.record import recover_runs
from terret.runs.retention import KEPT_DAYS, remove_expired


@click.command("gc")
@click.option(
    "--older-than",
    type=click.IntRange(0, 36500),
    default=KEPT_DAYS,
    metavar="DAYS",
    help=f"0 means all finished runs. Default {KEPT_DAYS}.",
)
@click.option("--unapplied", is_flag=True, help="Also delete those whose patch is neither applied nor discarded.")
@json_option
def command(older_than: int, unapplied: bool, as_json: bool) -> None:
    """Delete old runs."""
    recover_runs()
    sweep = remove_expired(older_than, unapplied)
    if as_json:
        print_json({"removedRuns": [run.id for run in sweep.removed], "keptRuns": [run.id for run in sweep.unapplied]})
        return
    say(f"Deleted {len(sweep.removed):,} run{'s' * (len(sweep.removed) != 1)}.")
    if lost := [run.id for run in sweep.removed if run.receipt["patch"]["state"] == "pending"]:
        say(f"These had a patch that was not applied: {' '.join(lost)}")
    if sweep.unapplied:
        say(f"Kept for their patch, which is not applied: {' '.join(run.id for run in sweep.unapplied)}")
        say("Apply or discard them, or pass --unapplied.")
