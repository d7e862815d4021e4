"""`terret run`."""

import sys
from pathlib import Path
from typing import Any

import click

from terret.base.errors import TerretError
from terret.base.text import MAX_INPUT_BYTES, read_input
from terret.cli import suggestions
from terret.cli.agent_options import (
    agent_option,
    deployment_option,
    max_cost_option,
    max_tokens_option,
    model_option,
    runtime_option,
    source_root_option,
)
from terret.cli.output import json_option, note, print_json, yes_option
from terret.cli.running import AMOUNT, backend_option, cancel_on_signals


@click.command("run")
@click.argument("prompt", default="")
@model_option
@runtime_option
@agent_option
@click.option(
    "--persona",
    metavar="NAME",
    help="Adopt one of the hub's personas, with its limits on tools.",
    shell_complete=suggestions.personas,
)
@click.option(
    "--task",
    metavar="ID",
    help="Claim this task and do it. It closes when the patch is applied.",
    shell_complete=suggestions.tasks,
)
@click.option("--verify", metavar="CMD", help="Run this check afterwards, in a fresh sandbox. It must pass.")
@click.option("--harness", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Run this .harness file.")
@deployment_option
@source_root_option
@click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="NAME=RUNTIME[,MODEL]",
    help="Set these for one role of the harness. Repeatable.",
)
@click.option(
    "--max-steps", type=click.IntRange(1, 200), metavar="N", help="Stop a workflow after this many steps. Default 20."
)
@click.option(
    "--continue",
    "continues",
    metavar="ID",
    help="Go on from a run's files and conversation.",
    shell_complete=suggestions.runs,
)
@click.option("--timeout", type=AMOUNT, metavar="SECONDS", help="For the agent, and again for the check. Default 3600.")
@max_cost_option
@max_tokens_option
@click.option(
    "--allow-host", "allow_hosts", multiple=True, metavar="HOST", help="Let the agent reach this host. Repeatable."
)
@click.option(
    "--browser", is_flag=True, help="Give the agent the guarded browser. To act on a site, it needs your grant."
)
@click.option("--apply", is_flag=True, help="Apply the patch if the run succeeds.")
@click.option("--no-context", is_flag=True, help="Send the task alone, without the files that seem to matter.")
@click.option("--no-sandbox", is_flag=True, help="Run the agent with your own rights, still on a copy.")
@click.option("--dry-run", is_flag=True, help="Say what would run and whether policy allows it. Start nothing.")
@backend_option
@yes_option
@json_option
def command(
    prompt: str,
    apply: bool,
    no_sandbox: bool,
    no_context: bool,
    dry_run: bool,
    backend: str,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Have an agent do a task on a copy, and get a patch and a receipt.

    PROMPT is the task, or - to read it from standard input. With --task it may be left out.
    """
    if prompt == "-":
        prompt = read_input("-", MAX_INPUT_BYTES)
    options |= {"prompt": prompt, "folder": Path.cwd(), "sandboxed": not no_sandbox, "context": not no_context}
    on_cluster = backend == "kubernetes"
    if dry_run:
        from terret.cli.dry_run import show_preview

        return show_preview(options, as_json, on_cluster)
    note("Preparing a copy of the repository…")
    with cancel_on_signals(only_interrupt=on_cluster) as cancel:
        from terret.cli.live import live_output
        from terret.cli.patch_text import confirm_sensitive
        from terret.cli.receipt_text import print_run
        from terret.runs.manage import apply_run
        from terret.runs.placement import perform
        from terret.runs.request import RunRequest
        from terret.runs.retention import overdue_runs

        with live_output() as listener:
            run = perform(RunRequest(**options), listener, cancel, on_cluster)

    done = run.receipt["phase"] in ("Succeeded", "Skipped")
    if apply and done and not run.skipped and run.receipt["patch"]["state"] == "pending":
        try:
            run = apply_run(run.id, lambda changes: confirm_sensitive(changes, yes))
        except TerretError as error:
            run.warn(f"The patch was not applied. {error.message} {error.next}")
            done = False
    if overdue := len(overdue_runs()):
        note(f"Old runs that are kept only for a patch that is not applied: {overdue:,}. `terret gc` names them.")
    if as_json:
        print_json(run.receipt)
    else:
        print_run(run, with_task=False, with_result=not (sys.stdout.isatty() and sys.stderr.isatty()))
    return 0 if done else 1
