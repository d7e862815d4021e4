"""`terret approve`."""

from pathlib import Path

import click

from terret.base import approvals
from terret.base.errors import RefusedError
from terret.base.text import read_text
from terret.cli.output import confirm, json_option, note, one_line, print_json, say, yes_option
from terret.runs.masking import APPROVAL, setting_digest


@click.command("approve")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--revoke", is_flag=True, help="Withdraw the approval.")
@yes_option
@json_option
def command(file: Path, revoke: bool, yes: bool, as_json: bool) -> None:
    """Let runs load the hooks or MCP servers in a repository's file.

    FILE is an agent's own setting, such as .claude/settings.json or .mcp.json. The approval holds until its content
    changes.
    """
    text = read_text(file)
    digest = setting_digest(text)
    if revoke:
        approvals.revoke(APPROVAL, digest)
    else:
        note("\n".join(f"  | {one_line(line)}" for line in text.rstrip("\n").split("\n")))
        if not confirm(f"Let agents load {file}, and start what it names, in their sandbox?", yes=yes):
            raise RefusedError("declined", f"{file} was not approved.", "Runs go on hiding it from the agent.")
        approvals.approve(APPROVAL, digest, str(file.absolute()))
    if as_json:
        return print_json({"file": str(file), "digest": digest, "approved": not revoke})
    return say(f"{file} is {'no longer ' * revoke}approved.")
