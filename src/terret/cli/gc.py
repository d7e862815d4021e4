"""`terret gc`."""

import contextlib
from pathlib import Path

import click

from terret.cli.output import json_option, note, print_json, say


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
    from terret.reviews.falsify.bench import remove_abandoned_benches
    from terret.runs.cleanup import clean_up

    for remove in (remove_abandoned, remove_abandoned_benches):
        with contextlib.suppress(OSError):  # a full disk must not keep the rest from making room
            remove()
    done = clean_up(Path.cwd(), older_than, unapplied)
    loops = remove_expired_loops(older_than, unapplied)
    removed, kept = ([run.id for run in runs] for runs in (done.runs.removed, done.runs.unapplied))
    lost = [run.id for run in done.runs.removed if run.receipt["patch"]["state"] == "pending"]
    if as_json:
        of_loops = {"removedLoops": loops.removed, "keptLoops": loops.unapplied}
        print_json({"removedRuns": removed, "keptRuns": kept, "removedJobs": done.jobs, **of_loops})
    else:
        cached = len(done.skills.quarantined) + done.skills.copies
        index = f", and {done.index_bytes:,} bytes of index" if done.index_bytes else ""
        counts = f"runs: {len(removed):,}, jobs: {len(done.jobs):,}, improve loops: {len(loops.removed):,}"
        say(f"Deleted {counts}, cached or quarantined skills: {cached:,}{index}.")
        if done.ledger_rows:
            say(f"Deleted rows of the browser's ledger: {done.ledger_rows:,}.")

    verb, tell = "Deleted" if unapplied else "Kept", note if as_json else say
    work = [
        *[f"These had a patch that was not applied: {' '.join(lost)}"] * bool(lost),
        *[f"Kept for their patch, which is not applied: {' '.join(kept)}"] * bool(kept),
        *(f"{verb} the changes of the deleted session {name}, which are not applied." for name in done.sessions),
        *(f"{verb} the loop of {spec}, whose winner is not applied." for spec in (*loops.unapplied, *loops.dropped)),
        *(f"{verb} your edits of a skill: {path}" for path in done.skills.saved_edits),
        *(f"{verb} the work of a run that has no receipt: {path}" for path in done.strays),
    ]
    for line in work:
        tell(line)
    if work and not unapplied:
        tell("Pass --unapplied to delete those too.")
