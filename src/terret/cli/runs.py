"""`terret runs`."""

import io
import shutil
from datetime import datetime
from pathlib import Path

import click

from terret.base.git import find_project
from terret.base.wording import in_brief
from terret.cli import suggestions
from terret.cli.output import json_option, note, print_json, say, warn, yes_option
from terret.cli.patch_text import confirm_sensitive, print_applied, print_patch
from terret.cli.receipt_text import print_run
from terret.runs import by_name, manage
from terret.runs.sessions import work
from terret.runs.store import Run

_run_id = click.argument("run_id", metavar="ID", shell_complete=suggestions.runs_and_sessions)


@click.group("runs")
def command() -> None:
    """List runs, and read, apply or discard their patches.

    The first characters of an ID are enough. A chat session's name is an ID too.
    """


@command.command("list")
@click.option("--all", "everywhere", is_flag=True, help="Include other repositories.")
@click.option("--limit", type=click.IntRange(min=0), default=20, metavar="N", help="How many; 0 for all. Default 20.")
@json_option
def list_(everywhere: bool, limit: int, as_json: bool) -> None:
    """List this repository's runs, newest first."""
    runs = manage.list_runs(None if everywhere else find_project(Path.cwd()), limit)
    if error := next((run.unheard for run in runs if run.unheard), None):
        warn(f"{error.message} {error.next}")
    if as_json:
        return print_json([run.receipt for run in runs])
    if not runs:
        return note('No runs yet. Start one with `terret run "TASK"`.')
    say(f"{'ID':<10}  {'STARTED':<16}  {'PHASE':<9}  {'RUNTIME':<8}  {'PATCH':<10}  TASK")
    for receipt in (run.receipt for run in runs):
        started = datetime.fromisoformat(receipt["startedAt"]).astimezone()
        row = f"{receipt['id']}  {started:%Y-%m-%d %H:%M}  {receipt['phase']:<9}  "
        row += f"{receipt['resolved']['runtime'] or '-':<8}  {receipt['patch']['state']:<10}  "
        say(row + in_brief(receipt["prompt"], max(20, shutil.get_terminal_size().columns - len(row))))
    return None


@command.command()
@_run_id
@json_option
def show(run_id: str, as_json: bool) -> None:
    """Show a run's receipt."""
    _show(by_name.find(run_id), as_json)


@command.command()
@_run_id
@json_option
def diff(run_id: str, as_json: bool) -> None:
    """Print a run's patch. Piped, it is exact and fits `git apply`."""
    if work.is_session(run_id):
        with work.session_changes(run_id) as changes:
            if not changes.files and not as_json:
                note("No file is changed.")
            return print_patch(run_id, changes.files, changes.patch, as_json)
    run = manage.find_run(run_id)
    patch = manage.patch_of(run)
    if tasks := run.receipt["changedTasks"]:
        note(f"Applying it also adds or edits these tasks: {' '.join(tasks)}")
    with open(patch, "rb") if patch else io.BytesIO() as source:
        return print_patch(run.id, run.receipt["changedFiles"], source, as_json)


@command.command()
@_run_id
@yes_option
@json_option
def apply(run_id: str, yes: bool, as_json: bool) -> None:
    """Write a run's changes to your files: all of them, or none."""
    with by_name.at_rest(run_id) as found:
        known = found.receipt["warnings"]
        run = manage.apply_run(found.id, lambda changes: confirm_sensitive(changes, yes))
    warnings = run.receipt["warnings"][len(known) :]
    warn(*warnings)
    if run.receipt["phase"] != "Succeeded" and not run.session:
        warn(f"run {run.id} did not succeed, so its work may be unfinished.")
    if as_json:
        return print_json(run.receipt)
    print_applied(run.receipt["changedFiles"], run.receipt["repository"])
    if (task := run.receipt["task"]) and run.receipt["phase"] == "Succeeded" and not warnings:
        say(f"Closed task {task}.\nNext: terret task ready")
    return None


@command.command()
@_run_id
@json_option
def discard(run_id: str, as_json: bool) -> None:
    """Delete a run's patch and conversation, and keep its receipt."""
    run = by_name.discard(run_id)
    return print_json(run.receipt) if as_json else say(f"Discarded {run.session or 'run ' + run.id}.")


@command.command()
@_run_id
@json_option
def cancel(run_id: str, as_json: bool) -> None:
    """Stop a run, and keep its work so far."""
    _show(work.cancel_session(run_id) if work.is_session(run_id) else manage.cancel_run(run_id), as_json)


@command.command()
@click.argument("name")
@json_option
def fetch(name: str, as_json: bool) -> None:
    """Wait for a cluster's AgentRun, and keep it as a run of this repository."""
    from terret.cli.live import live_output
    from terret.runs.dispatch.client import fetch_run

    with live_output("Ctrl-C leaves it running") as listener:
        run = fetch_run(name, Path.cwd(), listener)
    if run.unheard:
        raise run.unheard
    _show(run, as_json)


def _show(run: Run, as_json: bool) -> None:
    return print_json(run.receipt) if as_json else print_run(run, with_task=True, with_result=True)
