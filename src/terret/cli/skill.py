"""`terret skill`."""

from pathlib import Path

import click

from terret.base.errors import RefusedError, TerretError
from terret.base.findings import fails
from terret.base.git import find_repository
from terret.cli import skill_text as text
from terret.cli import suggestions
from terret.cli.findings_text import print_findings
from terret.cli.output import confirm, json_option, note, print_json, say, yes_option
from terret.cli.skill_reports import (
    ask_about,
    ask_to_trust,
    report,
    report_arrival,
    report_install,
    report_review,
    report_switch,
    warn,
)
from terret.skills import installing, quarantine, status, switching
from terret.skills.candidates import shelf_with, to_review, to_trust
from terret.skills.documents import record_document, status_document
from terret.skills.mcp_servers import server_from_file, server_from_words
from terret.skills.records import TRUST_LEVELS, Activation, McpServerRecord
from terret.skills.shelf import Shelf, global_shelf, shelves_at

_global_option = click.option("--global", "is_global", is_flag=True, help="Your own skills, for every project.")
_ref_option = click.option("--ref", metavar="REF", help="A branch or tag to follow, or a commit to stay at.")
_force_option = click.option("--force", is_flag=True, help="Replace local edits, after saving a copy of them.")
_edits_option = click.option("--edits", is_flag=True, help="Take the installed folder, as you have edited it.")


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group("skill", cls=_InOrder)
def command() -> None:
    """Review, trust, install and update skills and MCP servers.

    The usual way is add, review, trust. In a clone, run install.
    """


@command.command("discover")
@click.argument("source", shell_complete=suggestions.files)
@_ref_option
@json_option
def discover(source: str, ref: str | None, as_json: bool) -> None:
    """List the skills in a folder or a git repository."""
    offers = quarantine.discover(source, ref or "")
    if as_json:
        return print_json([text.offer_document(offer) for offer in offers])
    for offer in offers:
        say(text.shown(text.offer_lines(offer)))
    return note("Next: `terret skill add SOURCE --name NAME`.")


@command.command("add")
@click.argument("source", shell_complete=suggestions.files)
@click.argument("server", nargs=-1, metavar="[-- COMMAND... | URL]")
@click.option("--name", metavar="NAME", help="Which skill or server of the source, or another name for its only one.")
@_ref_option
@_global_option
@click.option(
    "--runtime",
    "runtimes",
    multiple=True,
    metavar="NAME",
    help="Only for this runtime.",
    shell_complete=suggestions.runtimes,
)
@click.option("--when-folder", multiple=True, metavar="GLOB", help="Only for runs that start in or below this folder.")
@click.option("--when-file", multiple=True, metavar="GLOB", help="Only while such a file exists.")
@click.option("--when-word", multiple=True, metavar="TEXT", help="Only for tasks that say this.")
@click.option(
    "--needs",
    multiple=True,
    metavar="NAME",
    help="Only together with this skill or MCP server.",
    shell_complete=suggestions.skills,
)
@click.option("--mcp", is_flag=True, help="Add an MCP server. SOURCE is a JSON file, or the server's name.")
@click.option("--env", "variables", multiple=True, metavar="VARIABLE", help="Pass this variable to the MCP server.")
@json_option
def add(
    source: str,
    server: tuple[str, ...],
    name: str | None,
    ref: str | None,
    is_global: bool,
    runtimes: tuple[str, ...],
    when_folder: tuple[str, ...],
    when_file: tuple[str, ...],
    when_word: tuple[str, ...],
    needs: tuple[str, ...],
    mcp: bool,
    variables: tuple[str, ...],
    as_json: bool,
) -> None:
    """Put a skill or an MCP server in quarantine.

    SOURCE is a folder, or a git URL with the skill's folder after a `#`. Conditions can be repeated.

    \b
    terret skill add https://github.com/anthropics/skills#skills/pdf
    terret skill add --mcp .mcp.json --name docs
    terret skill add --mcp docs --env DOCS_TOKEN -- npx -y docs-server@1.2.0
    """
    if (server and not mcp) or (variables and not server) or (mcp and ref) or (server and name):
        raise click.UsageError("Give one SOURCE, or --mcp FILE, or --mcp NAME [--env VARIABLE] -- COMMAND.")
    shelf = _shelf(is_global)
    folders, files = (tuple(glob.removeprefix("./").rstrip("/") for glob in g) for g in (when_folder, when_file))
    conditions = quarantine.Conditions(runtimes, Activation(folders, files, when_word), needs)
    if mcp:
        defined = server_from_words(source, server, variables) if server else server_from_file(Path(source), name)
        arrival = quarantine.add_server(shelf, *defined, conditions)
    else:
        arrival = quarantine.add_skill(shelf, source, name=name, ref=ref or "", conditions=conditions)
    warn(f"There is no runtime `{runtime}` yet. See `terret runtime list`." for runtime in _unknown(runtimes))
    report_arrival(arrival, as_json)


@command.command("review")
@click.argument("name", shell_complete=suggestions.skills)
@_edits_option
@_global_option
@json_option
def review_command(name: str, edits: bool, is_global: bool, as_json: bool) -> None:
    """Show a skill's files, scripts, grants, URLs and risks."""
    report_review(to_review(shelf_with(name, _shelves(is_global)), name, edits=edits), as_json)


@command.command("trust")
@click.argument("name", shell_complete=suggestions.skills)
@click.option("--note", "reason", metavar="TEXT", help="Why you trust it, for those who clone the repository.")
@click.option(
    "--level", type=click.Choice(TRUST_LEVELS), help="You read it (the default), trust its publisher, or own it."
)
@_edits_option
@_force_option
@_global_option
@yes_option
@json_option
def trust(
    name: str,
    reason: str | None,
    level: str | None,
    edits: bool,
    force: bool,
    is_global: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Approve a version on this machine, lock it and install it."""
    shelf = shelf_with(name, _shelves(is_global))
    candidate = to_trust(shelf, name, edits=edits)
    installing.check_replaceable(candidate, force=force)
    ask_to_trust(candidate, yes)
    record, notes = installing.trust(candidate, level=level, note=reason and " ".join(reason.split()), force=force)
    _refresh()
    if not record.enabled:
        outcome = f"It stays disabled until {shelf.command(f'enable {name}')}."
    elif isinstance(record, McpServerRecord):
        outcome = "`terret sync` gives it to agents."
    else:
        outcome = f"It is installed in {shelf.folder(name)}"
    report(f"Trusted {name}. {outcome}", record_document(record), [*notes, *_obstacles(shelf, name)], as_json)


@command.command("install")
@_force_option
@_global_option
@yes_option
@json_option
def install(force: bool, is_global: bool, yes: bool, as_json: bool) -> None:
    """Install exactly what the lock names. Asks once about all that is new to this machine."""
    shelf = _shelf(is_global)
    if asked := installing.untrusted(shelf):
        ask_about(shelf, asked, yes)
    outcome = installing.install(shelf, asked, force=force)
    _refresh()
    report_install(outcome, as_json)
    click.get_current_context().exit(1 if outcome.failed else 0)


@command.command("update")
@click.argument("name", shell_complete=suggestions.skills)
@_ref_option
@_global_option
@json_option
def update(name: str, ref: str | None, is_global: bool, as_json: bool) -> None:
    """Quarantine the source's newest version, and show the diff."""
    report_arrival(quarantine.update(shelf_with(name, _shelves(is_global)), name, ref), as_json)


@command.command("enable")
@click.argument("name", shell_complete=suggestions.skills)
@_global_option
@json_option
def enable(name: str, is_global: bool, as_json: bool) -> None:
    """Bring a disabled skill back, with any local edits."""
    shelf = shelf_with(name, _shelves(is_global))
    notes = switching.enable(shelf, name)
    _refresh()
    report(f"Enabled {name}.", {"name": name, "enabled": True}, [*notes, *_obstacles(shelf, name)], as_json)


@command.command("disable")
@click.argument("name", shell_complete=suggestions.skills)
@_global_option
@json_option
def disable(name: str, is_global: bool, as_json: bool) -> None:
    """Take a skill away from every agent, and keep it for later."""
    shelf = shelf_with(name, _shelves(is_global))
    switch = switching.disable(shelf, name, _shelves(False))
    _refresh()
    report_switch(f"Disabled {name}.", {"name": name, "enabled": False}, switch, shelf, shelf.records()[name], as_json)


@command.command("remove")
@click.argument("name", shell_complete=suggestions.skills)
@_global_option
@yes_option
@json_option
def remove(name: str, is_global: bool, yes: bool, as_json: bool) -> None:
    """Delete a skill, with its entry in the lock and your trust in it."""
    shelf = shelf_with(name, _shelves(is_global))
    question = f"{name} has local edits. Save a copy of them, and remove it?"
    if switching.has_local_edits(shelf, name) and not confirm(question, yes=yes):
        raise RefusedError("declined", f"`{name}` was not removed.", f"See {shelf.command(f'review {name}')}.")
    record = shelf.records().get(name)
    switch = switching.remove(shelf, name, _shelves(False), _refresh)
    _refresh()
    report_switch(f"Removed {name}.", {"name": name, "removed": True}, switch, shelf, record, as_json)


@command.command("list")
@_global_option
@json_option
def list_command(is_global: bool, as_json: bool) -> None:
    """List skills and MCP servers, with the state of each."""
    found = status.statuses(_shelves(is_global))
    if as_json:
        return print_json([status_document(entry) for entry in found])
    return say(
        text.shown(text.status_lines(found)) if found else "No skills yet. Start with `terret skill add SOURCE`."
    )


@command.command("verify")
@_global_option
@json_option
def verify(is_global: bool, as_json: bool) -> None:
    """Check every installed file against the lock. Writes nothing."""
    shelves = _shelves(is_global)
    findings = status.verify(shelves)
    has_lock = any(shelf.lock_file.exists() for shelf in shelves)
    clean = "Everything matches the lock." if has_lock else "There is no lock, so there is nothing to verify."
    print_findings(findings, as_json=as_json, clean=clean)
    click.get_current_context().exit(1 if fails(findings) else 0)


def _shelf(is_global: bool) -> Shelf:
    try:
        return global_shelf() if is_global else Shelf(find_repository(Path.cwd()).root)
    except TerretError as error:
        if error.code != "not-a-repository":
            raise
        raise TerretError(error.code, error.message, "Go to your project's folder, or pass --global.") from None


def _shelves(only_global: bool) -> list[Shelf]:
    return [global_shelf()] if only_global else shelves_at(Path.cwd())


def _unknown(runtimes: tuple[str, ...]) -> list[str]:
    if not runtimes:
        return []
    from terret.control.registry import runtime_names

    return [runtime for runtime in runtimes if runtime not in runtime_names()]


def _refresh() -> None:
    from terret.hub.sync.refresh import refresh_skills

    if (shelf := _shelves(False)[0]).scope == "project":
        warn(refresh_skills(shelf.root))


def _obstacles(shelf: Shelf, name: str) -> list[str]:
    return status.obstacles(shelf, name, _shelves(False))
