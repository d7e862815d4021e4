"""`terret memory`."""

import click

from terret.base.errors import TerretError
from terret.cli import suggestions
from terret.cli.output import json_option, note, print_json, say
from terret.control.memory import capacity, clear_notes, memory_document, read_notes, size_of
from terret.control.store import require_resource


@click.group("memory")
def command() -> None:
    """Show or clear what an Agent remembers between runs."""


@command.command("show")
@click.argument("name", metavar="AGENT", shell_complete=suggestions.agents)
@json_option
def show(name: str, as_json: bool) -> None:
    """List an Agent's notes, oldest first."""
    agent = require_resource("Agent", name)
    if as_json:
        print_json(memory_document(agent))
        return
    notes, room = read_notes(agent), capacity(agent)
    for one in notes:
        say(f"{one['id']}  {one['writtenAt'][:10]}  run {one['runId']}  {one['text']}")
    if room:
        note(f"{name} uses {size_of(notes):,} of {room:,} bytes of memory.")
    else:
        note(f"{name} has its memory turned off. To turn it on, add `memory: {{enabled: true}}` to its spec.")


@command.command("clear")
@click.argument("name", metavar="AGENT", shell_complete=suggestions.agents)
@click.argument("ids", metavar="[NOTE]...", nargs=-1)
@json_option
def clear(name: str, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove all of an Agent's notes, or those with these ids."""
    agent = require_resource("Agent", name)
    if ids and (unknown := set(ids) - {one["id"] for one in read_notes(agent)}):
        message = f"{name} has no note {', '.join(sorted(unknown))}."
        raise TerretError("unknown-note", message, f"See `terret memory show {name}`.")
    clear_notes(agent, ids)
    left = len(read_notes(agent))
    if as_json:
        print_json({"agent": name, "notesLeft": left})
    else:
        say(f"Cleared. {name} has {left or 'no'} note{'s' * (left != 1)} left.")
