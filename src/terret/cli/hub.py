"""`terret hub`."""

from pathlib import Path

import click

from terret.base.wording import counted
from terret.cli.output import json_option, print_json, say, warn


@click.group("hub")
def command() -> None:
    """Share one layer between hubs, and list them."""


@command.command("promote")
@json_option
def promote_command(as_json: bool) -> None:
    """Move _harness/ to the root's _agents/.

    Rewrites every link and manifest. If two files conflict, nothing is changed.
    """
    from terret.hub.promote import promote

    done = promote(Path.cwd())
    warn(*done.warnings)
    if as_json:
        moved = [{"from": old, "to": new} for old, new in done.moved]
        print_json({"moved": moved, "updated": done.rewritten, "synced": done.synced, "warnings": done.warnings})
    elif not done.layers:
        say("The layer is already in the root's _agents/.")
    else:
        say(f"Moved {len(done.moved):,} files from {', '.join(done.layers)} to _agents/.")
        for path in done.rewritten:
            say(f"Updated {path}")
        if done.synced:
            say("Updated the vendors' files with `terret sync`.")
        say("\nNext: run `terret check`.")


@command.command("index")
@json_option
def index_command(as_json: bool) -> None:
    """List the hubs in _agents/HARNESS_INDEX.md."""
    from terret.hub.index import INDEX_PATH, write_index

    index = write_index(Path.cwd())
    warn(*index.warnings)
    if as_json:
        hubs = [hub.folder or "." for hub in index.hubs]
        print_json({"path": INDEX_PATH, "changed": index.changed, "hubs": hubs, "warnings": index.warnings})
    else:
        count = counted(len(index.hubs), "hub")
        say(f"Wrote {INDEX_PATH}, with {count}." if index.changed else f"{INDEX_PATH} is up to date.")
