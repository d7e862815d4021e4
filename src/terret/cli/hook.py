"""`terret hook`: what the hooks and the advice that `terret sync` writes need beyond `terret job`."""

import contextlib
import json
import sys
import time
from pathlib import Path

import click

from terret.base.errors import TerretError
from terret.cli.output import print_json, printable, say


@click.group("hook", hidden=True)
def command() -> None:
    """Serve the hooks that `terret sync` writes."""


@command.command()
@click.argument("event")
def inbox(event: str) -> None:
    """Print `job inbox` as Codex and Gemini CLI take it from a hook, or nothing."""
    from terret.jobs.store import inbox_text, take_inbox

    # To these agents, a hook's exit code 2 means "discard the prompt or the tool's result".
    with contextlib.suppress(TerretError, OSError):
        if jobs := take_inbox(Path.cwd()):
            text = printable(inbox_text(jobs))
            print_json({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})


@command.command()
def hold() -> None:
    """Pass on the output of `job start`, and last until that job ends. Its result stays in the inbox.

    Codex's sandbox ends every process when the command that it was given returns.
    """
    from terret.jobs.folder import JobFolder
    from terret.jobs.store import find_job

    started = sys.stdin.buffer.readline(1000).decode(errors="replace")
    try:
        job_id = str(json.loads(started)["id"])
    except (ValueError, KeyError, TypeError):
        raise TerretError("usage", "No job was started.", "Use `terret job start -- CMD | terret hook hold`.") from None
    say(started.strip())
    with JobFolder(find_job(Path.cwd(), job_id).path) as files:
        while files.is_running():
            time.sleep(0.2)
