"""`terret gc`."""

from pathlib import Path

import click

from terret.cli.output import json_option, print_json, say


@click.command("gc")
@click.option(
    "--older-than",
    type=click.IntRange(0, 36500),
    metavar="DAYS",
    help="Default 90, and 14 for jobs. 0 means all that is finished, and the code index.",
)
@click.option("--unapplied", is_flag=True, help="Also delete patches that are not applied, and saved edits of skills.")
@json_option
def command(older_than: int | None, unapplied: bool, as_json: bool) -> None:
    """Delete old runs, jobs, improve loops, cached skills and browser activity."""
    from terret.experiments.improve.journal import remove_expired_loops
    from terret.experiments.throwaway import remove_abandoned
    from terret.runs.cleanup import clean_up

    remove_abandoned()
    done = clean_up(Path.cwd(), older_than, unapplied)
    loops = remove_expired_loops(older_than, unapplied)
    removed, kept = ([run.id for run in runs] for runs in (done.runs.removed, done.runs.unapplied))
    if as_json:
        of_loops = {"removedLoops": loops.removed, "keptLoops": loops.unapplied}
        print_json({"removedRuns": removed, "keptRuns": kept, "removedJobs": done.jobs, **of_loops})
        return
    cached = len(done.skills.quarantined) + done.skills.copies
    index = f", and {done.index_bytes:,} bytes of index" if done.index_bytes else ""
    counts = f"runs: {len(removed):,}, jobs: {len(done.jobs):,}, improve loops: {len(loops.removed):,}"
    say(f"Deleted {counts}, cached or quarantined skills: {cached:,}{index}.")
    if done.ledger_rows:
        say(f"Deleted rows of the browser's ledger: {done.ledger_rows:,}.")
    if lost := [run.id for run in done.runs.removed if run.receipt["patch"]["state"] == "pending"]:
        say(f"These had a patch that was not applied: {' '.join(lost)}")
    if kept:
        say(f"Kept for their patch, which is not applied: {' '.join(kept)}")
    for spec in loops.unapplied:
        say(f"Kept the loop of {spec}, whose winner is not applied.")
    for path in done.skills.saved_edits:
        say(f"Kept your edits of a skill: {path}")
    if kept or loops.unapplied or done.skills.saved_edits:
        say("Pass --unapplied to delete those too.")
