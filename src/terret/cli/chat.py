"""`terret chat`."""

import sys

import click

from terret.base.errors import TerretError
from terret.base.text import input_lines
from terret.cli import suggestions
from terret.cli.output import json_option, print_json, say, yes_option
from terret.cli.running import backend_option


@click.command("chat")
@click.argument("agent", required=False, shell_complete=suggestions.chats)
@click.option("--model", metavar="PROVIDER:NAME", help="As for `terret run`. The session keeps it.")
@click.option(
    "--runtime", metavar="NAME", help="As for `terret run`. The session keeps it.", shell_complete=suggestions.runtimes
)
@click.option("--browser/--no-browser", default=None, help="As for `terret run`. The session keeps it.")
@click.option("--stop", is_flag=True, help="Stop the session. Its conversation and changes are kept.")
@backend_option
@yes_option
@json_option
def command(
    agent: str | None,
    model: str | None,
    runtime: str | None,
    browser: bool | None,
    stop: bool,
    backend: str,
    yes: bool,
    as_json: bool,
) -> int:
    """Talk with an agent that works on a copy, in a lasting session.

    AGENT names an Agent or a HarnessSession. Without it, this repository has a session of its own.
    Piped in, each line is one message.
    """
    from terret.cli.chat_client import Chat, stop_chat
    from terret.control.chat_browser import choosing_browser

    kind, stopper = Chat, stop_chat
    if backend == "kubernetes":
        if browser is not None:
            raise TerretError("usage", "--browser is not for a session in a cluster.", "Leave it out, or chat here.")
        from terret.cli.chat_cluster import ClusterChat, stop_cluster_chat

        kind, stopper = ClusterChat, stop_cluster_chat
    if stop:
        session = stopper(agent)
        print_json({"session": session, "turns": []}) if as_json else say(f"{session['name']} is stopped.")
        return 0
    with choosing_browser(agent, browser):
        chat = kind(agent, model, runtime, yes=yes, as_json=as_json)
    if sys.stdin.isatty() and sys.stdout.isatty() and not as_json:
        from terret.cli.chat_prompt import converse

        return converse(chat)
    return chat.send_all(input_lines())
