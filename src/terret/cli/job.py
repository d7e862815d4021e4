"""`terret job`. Agents call it often, so each subcommand imports only what it uses."""

import sys
from pathlib import Path

import click

from terret.cli import suggestions
from terret.cli.output import json_option, note, one_line, print_json, say
from terret.jobs.summary import Summary

_STILL_RUNNING = 124
_OWN_OPTIONS_FIRST = {"allow_interspersed_args": False}
_argv = click.argument(
    "argv", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- CMD...", shell_complete=suggestions.files
)
_job_id = click.argument("job_id", metavar="ID", shell_complete=suggestions.jobs)


@click.group("job")
def command() -> None:
    """Run a command and get a summary in place of its log."""


@command.command(context_settings=_OWN_OPTIONS_FIRST)
@json_option
@_argv
def run(argv: tuple[str, ...], as_json: bool) -> int:
    """Run a command and wait. Exits with the command's code."""
    from terret.jobs.launch import run_job

    job_id, summary = run_job(argv)
    _show(summary, job_id, as_json)
    return _exit_code(summary)


@command.command(context_settings=_OWN_OPTIONS_FIRST)
@json_option
@_argv
def start(argv: tuple[str, ...], as_json: bool) -> None:
    """Start a command in the background, and print its id as JSON."""
    from terret.jobs.launch import start_job

    say(f'{{"id": "{start_job(argv)}"}}')


@command.command()
@_job_id
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help=f"Stop waiting and exit {_STILL_RUNNING}. The job goes on.",
)
@json_option
def wait(job_id: str, timeout: float | None, as_json: bool) -> int:
    """Wait for a job. Exits with the command's code."""
    from terret.jobs.store import find_job
    from terret.jobs.waiting import wait_for

    job = find_job(Path.cwd(), job_id)
    if summary := wait_for(job, timeout):
        _show(summary, job_id, as_json)
        return _exit_code(summary)
    if as_json:
        print_json(job.to_json())
    else:
        say(f"Job {job_id} is still running.")
    return _STILL_RUNNING


@command.command("list")
@click.option("--limit", type=click.IntRange(0), default=20, metavar="N", help="How many; 0 for all. Default 20.")
@json_option
def list_(limit: int, as_json: bool) -> None:
    """List jobs, newest first."""
    from itertools import islice

    from terret.jobs.store import list_jobs

    rows = [job.to_json() for job in islice(list_jobs(Path.cwd()), min(limit, sys.maxsize) or None)]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        code = "" if row["exitCode"] is None else f"exit {row['exitCode']}"
        seconds = "" if row["durationMs"] is None else f"{row['durationMs'] / 1000:.1f} s"
        say(f"{row['id']}  {row['status']:9}  {code:8}  {seconds:>8}  {one_line(row['command'][:120])}")
    if not rows:
        note("No jobs yet. Start one with `terret job run -- CMD`.")


@command.command()
@_job_id
@click.option("--tail", type=click.IntRange(1), metavar="LINES", help="Print only the last lines.")
@json_option
def log(job_id: str, tail: int | None, as_json: bool) -> None:
    """Print a job's raw output so far."""
    import json
    import shutil

    from terret.jobs.logtext import decoded
    from terret.jobs.store import find_job
    from terret.jobs.waiting import open_log

    with open_log(find_job(Path.cwd(), job_id), tail) as stream:
        if as_json:
            sys.stdout.write(f'{{"id": "{job_id}", "log": "')
            sys.stdout.writelines(json.dumps(text)[1:-1] for text in decoded(stream))
            sys.stdout.write('"}\n')
        elif sys.stdout.isatty():
            from terret.base.terminal import strip_escapes

            sys.stdout.writelines(map(strip_escapes, decoded(stream)))
        else:
            shutil.copyfileobj(stream, sys.stdout.buffer)


@command.command()
@_job_id
@json_option
def cancel(job_id: str, as_json: bool) -> None:
    """End a job and every process that it started."""
    from terret.jobs import waiting
    from terret.jobs.store import find_job

    summary = waiting.cancel(find_job(Path.cwd(), job_id))
    if summary.status != "cancelled":
        note(f"Job {job_id} had already ended.")
    _show(summary, job_id, as_json)


@command.command()
@json_option
def inbox(as_json: bool) -> None:
    """Print each finished background job once, or nothing."""
    from terret.jobs.store import inbox_text, take_inbox

    jobs = take_inbox(Path.cwd())
    if as_json:
        print_json([{"id": job.id, **job.summary.to_json()} for job in jobs if job.summary])
    elif jobs:
        say(inbox_text(jobs))


@command.command()
@click.argument("log_file", metavar="LOG", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--command", "text", default="", metavar="TEXT", help="The command that wrote the log.")
@click.option("--exit-code", type=click.IntRange(-64, 2**32), required=True, metavar="N", help="What it exited with.")
@json_option
def summarize(log_file: str, text: str, exit_code: int, as_json: bool) -> None:
    """Summarize a saved log or report. LOG may be - for standard input."""
    from terret.jobs.summarize import summarize_log

    if log_file == "-":
        summary = summarize_log(sys.stdin.buffer, text, exit_code, root=Path.cwd())
    elif Path(log_file).is_fifo():
        with open(log_file, "rb") as pipe:
            summary = summarize_log(pipe, text, exit_code, root=Path.cwd())
    else:
        summary = summarize_log(Path(log_file).resolve(), text, exit_code, root=Path.cwd())
    _show(summary, None, as_json)


def _show(summary: Summary, job_id: str | None, as_json: bool) -> None:
    if as_json:
        print_json(({"id": job_id} if job_id else {}) | summary.to_json())
    else:
        say(summary.to_text(Path.cwd()))


def _exit_code(summary: Summary) -> int:
    return summary.exit_code if summary.exit_code is not None and summary.exit_code < 256 else 1
