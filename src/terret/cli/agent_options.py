"""The options of a command that puts agents to work on a job of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from terret.cli import suggestions
from terret.cli.running import AMOUNT

_Command = TypeVar("_Command", bound=Callable[..., Any])
model_option = click.option(
    "--model", metavar="PROVIDER:NAME", help="The provider is anthropic, openai, openai-chat or google. Or script:FILE."
)
runtime_option = click.option(
    "--runtime",
    metavar="NAME",
    help="The coding agent, such as claude or codex. See `terret runtime list`.",
    shell_complete=suggestions.runtimes,
)
agent_option = click.option(
    "--agent",
    metavar="NAME",
    help="Take the runtime, model, policy and memory of this Agent resource.",
    shell_complete=suggestions.agents,
)
max_cost_option = click.option("--max-cost", type=AMOUNT, metavar="USD", help="Stop when this much is spent.")
max_tokens_option = click.option(
    "--max-tokens", type=click.IntRange(min=1), metavar="N", help="Stop after this many tokens, in and out."
)
deployment_option = click.option("--deployment", metavar="ID", help="Which of the harness file's deployments to run.")
source_root_option = click.option(
    "--source-root", type=click.Path(path_type=Path), metavar="DIR", help="Where the harness's skill sources start."
)
_OPTIONS = (
    model_option,
    runtime_option,
    agent_option,
    click.option("--timeout", type=AMOUNT, metavar="SECONDS", help="For all steps together. Default 3600."),
    max_cost_option,
    max_tokens_option,
    click.option(
        "--no-sandbox",
        "sandboxed",
        flag_value=False,
        default=True,
        help="Run the agents with your own rights, still on a copy.",
    ),
)


def agent_options(command: _Command) -> _Command:
    """Each reaches the command under the name of its field in a RunRequest."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
