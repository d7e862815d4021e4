"""`terret approve`."""

import os
from pathlib import Path

import click

from terret.base import approvals
from terret.base.errors import RefusedError
from terret.base.text import read_text
from terret.cli.output import confirm, json_option, note, one_line, print_json, say, yes_option
from terret.context.catalogue import APPROVAL as CONTEXT_APPROVAL
from terret.context.catalogue import PROJECT_FOLDER, context_at
from terret.mcp.connections import APPROVAL as URL_APPROVAL
from terret.mcp.connections import urls_of
from terret.runs.masking import APPROVAL, setting_digest


@click.command("approve")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--revoke", is_flag=True, help="Withdraw the approval, of earlier versions too.")
@yes_option
@json_option
def command(file: Path, revoke: bool, yes: bool, as_json: bool) -> None:
    """Approve a repository's hooks, MCP servers or own context.

    FILE is an agent's own setting, such as .claude/settings.json or .mcp.json, which runs may then load. Or it is a
    folder in _agents/contexts, whose commands and template `terret context` may then run. Or it is a .harness
    file, whose MCP servers' URLs runs may then call. The approval holds until the content or the URL changes.
    """
    if file.suffix == ".harness":
        return _approve_urls(file, revoke, yes, as_json)
    subject = os.path.abspath(file)
    if context := context_at(file):
        top = next(up for up in (Path(subject), *Path(subject).parents) if up.parent.match(PROJECT_FOLDER))
        subject = str(top.resolve())
        kind, digest = CONTEXT_APPROVAL, context.digest
        texts = {name: data.decode(errors="backslashreplace") for name, data in context.files.items()}
        question = f"Let `terret context {context.definition.name}` run this on your machine, with no sandbox?"
        otherwise = "The context stays unusable."
    else:
        texts = {"": read_text(file)}
        kind, digest = APPROVAL, setting_digest(texts[""])
        question = f"Let agents load {file}, and start what it names, in their sandbox?"
        otherwise = "Runs go on hiding it from the agent."
    if revoke:
        approvals.revoke_versions(kind, [digest], subject)
    else:
        for name, text in texts.items():
            lines = [f"  | {one_line(line)}" for line in text.rstrip("\n").split("\n")]
            note("\n".join([one_line(name)] * bool(name) + lines))
        if not confirm(question, yes=yes):
            raise RefusedError("declined", f"{file} was not approved.", otherwise)
        approvals.approve(kind, digest, subject)
    if as_json:
        return print_json({"file": str(file), "digest": digest, "approved": not revoke})
    return say(f"{file} is {'no longer ' * revoke}approved.")


def _approve_urls(file: Path, revoke: bool, yes: bool, as_json: bool) -> None:
    subject = os.path.abspath(file)
    connections, problems = urls_of(file)
    if revoke:
        approvals.revoke_versions(URL_APPROVAL, [connection.digest for connection in connections], subject)
    elif not connections:
        advice = "A server with a command needs no approval, as it runs in the sandbox."
        raise problems[0] if problems else RefusedError("nothing-to-approve", f"{file} connects no URL.", advice)
    else:
        for problem in problems:
            note(f"Left out: {problem.message}")
        for connection in connections:
            note(f"  {connection.name}: {one_line(connection.shown)}")
        if not confirm("Let agents use these servers, and send them whatever they can read?", yes=yes):
            raise RefusedError("declined", f"{file} was not approved.", "Runs go on refusing to connect them.")
        for connection in connections:
            approvals.approve(URL_APPROVAL, connection.digest, subject)
    if as_json:
        servers = [{"name": connection.name, "url": connection.shown} for connection in connections]
        return print_json({"file": str(file), "digest": None, "approved": not revoke, "servers": servers})
    return say(f"The URLs of {file} are {'no longer ' * revoke}approved.")
