"""`terret config`."""

import shlex
from pathlib import Path

import click

from terret.base.git import find_project, find_repository
from terret.base.settings import Value, check_key, load_settings, parse_value, store_setting
from terret.cli import suggestions
from terret.cli.output import json_option, note, print_json, say

_project_option = click.option("--project", is_flag=True, help="For this repository alone.")


@click.group("config")
def command() -> None:
    """Store defaults, for you or for one project.

    \b
    model              PROVIDER:NAME
    runtime            the coding agent that runs use
    verify             the check that follows each run
    sandbox.include    further paths that a sandbox may read
    sandbox.memory     a sandbox's memory, in MiB
    sandbox.processes  a sandbox's number of processes
    """


@command.command("set")
@click.argument("key", shell_complete=suggestions.settings)
@click.argument("words", metavar="VALUE...", nargs=-1, required=True, shell_complete=suggestions.values)
@_project_option
@json_option
def set_(key: str, words: tuple[str, ...], project: bool, as_json: bool) -> None:
    """Set a default. sandbox.include takes several values."""
    from terret.runs.defaults import checked_default

    value = checked_default(key, parse_value(key, words), Path.cwd())
    store_setting(key, value, _scope(project))
    _print({key: value}, as_json)


@command.command()
@click.argument("key", required=False, shell_complete=suggestions.settings)
@json_option
def get(key: str | None, as_json: bool) -> None:
    """Print the settings in force here, or the value of one."""
    settings = load_settings(find_project(Path.cwd()))
    if key is None:
        if not settings and not as_json:
            note("Nothing is set. See `terret config -h`.")
        return _print(dict(settings), as_json)
    check_key(key)
    if as_json:
        return print_json({key: settings.get(key)})
    return say(_text(settings[key])) if key in settings else note(f"{key} is not set.")


@command.command()
@click.argument("key", shell_complete=suggestions.settings)
@_project_option
@json_option
def unset(key: str, project: bool, as_json: bool) -> None:
    """Remove a default."""
    store_setting(key, None, _scope(project))
    remaining = load_settings(find_project(Path.cwd())).get(key)
    if remaining is not None:
        note(f"{key} is still set for {'you' if project else 'this project'}.")
    if as_json:
        print_json({key: remaining})


def _scope(project: bool) -> Path | None:
    return find_repository(Path.cwd()).main_root if project else None


def _text(value: Value) -> str:
    return shlex.join(value) if isinstance(value, list) else str(value)


def _print(settings: dict[str, Value], as_json: bool) -> None:
    if as_json:
        return print_json(settings)
    for key, value in settings.items():
        say(f"{key} = {_text(value)}")
    return None
