"""`terret browser memory`."""

import click

from terret.base.wording import counted
from terret.browser.sites.memory import canonical, clear_memory, list_memories, read_memory
from terret.cli.output import json_option, note, one_line, print_json, say


@click.group("memory")
def command() -> None:
    """Show or clear what agents remember about each site."""


@command.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the sites that have notes."""
    sites = list_memories()
    if as_json:
        print_json({"sites": sites})
        return
    lines = [f"{one['origin']}  {counted(one['notes'], 'note')}, {counted(one['bytes'], 'byte')}" for one in sites]
    say("\n".join(lines) or "No site has notes.")


@command.command("show")
@click.argument("origin")
@json_option
def show(origin: str, as_json: bool) -> None:
    """List one site's notes, oldest first."""
    memory = read_memory(origin)
    if as_json:
        print_json(memory)
        return
    for one in memory["notes"]:
        say(one_line(f"{one['writtenAt'][:10]}  {one['key']}: {one['text']}"))
    note(f"{memory['origin']} uses {memory['bytes']:,} of {memory['maxBytes']:,} bytes of memory.")


@command.command("clear")
@click.argument("origin")
@click.argument("key", required=False)
@json_option
def clear(origin: str, key: str | None, as_json: bool) -> None:
    """Remove all of one site's notes, or the one with this key."""
    removed = clear_memory(origin, key)
    if as_json:
        print_json({"origin": canonical(origin), "removed": removed})
    else:
        say(f"Removed {counted(removed, 'note')} about {canonical(origin)}.")
