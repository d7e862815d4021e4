"""The options of a command that puts agents to work on a job of its own."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from terret.cli import suggestions
from terret.cli.running import AMOUNT

_Command = TypeVar("_Command", bound=Callable[..., Any])
_OPTIONS = (
    click.option("--model", metavar="PROVIDER:NAME", help="anthropic:, openai:, openai-chat:, google: or script:FILE."),
    click.option(
        "--runtime",
        metavar="NAME",
        help="The agent to run. See `terret runtime list`.",
        shell_complete=suggestions.runtimes,
    ),
    click.option(
        "--agent",
        metavar="NAME",
        help="Take an Agent's runtime, model, policy and memory.",
        shell_complete=suggestions.agents,
    ),
    click.option("--timeout", type=AMOUNT, metavar="SECONDS", help="For all steps together. Default 3600."),
    click.option("--max-cost", type=AMOUNT, metavar="USD", help="Stop when this much is spent."),
    click.option("--max-tokens", type=click.IntRange(min=1), metavar="N", help="Stop after this many, in and out."),
    click.option("--no-sandbox", "sandboxed", flag_value=False, default=True, help="Run agents with your own rights."),
)


def agent_options(command: _Command) -> _Command:
    """Each reaches the command under the name of its field in a RunRequest."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
