"""`terret browser script`."""

from typing import Any

import click

from terret.browser.scripts import store
from terret.browser.scripts.script import Repeat
from terret.cli.output import json_option, one_line, print_json, say


@click.group("script")
def command() -> None:
    """Show the scripts that agents have saved, and end their schedules."""


@command.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the scripts, each with its schedules."""
    scripts, schedules = store.list_scripts(), store.list_schedules()
    if as_json:
        print_json({"scripts": scripts, "schedules": schedules})
        return
    for script in scripts:
        say(f"{script['id']}  {script['name']}  hosts: {', '.join(script['hosts']) or 'none'}")
        for schedule in schedules:
            if schedule["script"] == script["id"]:
                say(f"  {_schedule_line(schedule)}")
    if not scripts:
        say("No script is saved.")


@command.command("show")
@click.argument("id", metavar="SCRIPT")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a script's hosts and source, and the last results of its schedules."""
    script = store.require_script(id)
    schedules = [one for one in store.list_schedules() if one["script"] == id]
    if as_json:
        print_json({**script, "schedules": schedules})
        return
    say(f"{script['name']}  hosts: {', '.join(script['hosts']) or 'none'}\n\n{script['source']}")
    for schedule in schedules:
        say(f"\n{_schedule_line(schedule)}")
        for one in schedule["results"]:
            say(one_line(f"  {one['at']}  {one['result'] if 'result' in one else 'failed: ' + one['error']}"))


@command.command("cancel")
@click.argument("id", metavar="SCHEDULE")
@json_option
def cancel(id: str, as_json: bool) -> None:
    """End a schedule. A firing in progress can fetch nothing more."""
    schedule = store.cancel_schedule(id)
    if as_json:
        print_json(schedule)
    else:
        say(_schedule_line(schedule))


@command.command("remove")
@click.argument("id", metavar="SCRIPT")
@json_option
def remove(id: str, as_json: bool) -> None:
    """Remove a script with its schedules and their results."""
    store.remove_script(id)
    if as_json:
        print_json({"removed": id})
    else:
        say(f"Removed {id}.")


def _schedule_line(schedule: dict[str, Any]) -> str:
    repeat = Repeat(schedule["everySeconds"], schedule["times"])
    return f"{schedule['id']}  {schedule['state']}  {repeat}  fired: {schedule['fired']}  {schedule['holder']}".rstrip()
