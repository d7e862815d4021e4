"""`terret controller`."""

import os
import re

import click

from terret.base.errors import TerretError
from terret.cli.output import json_option, note, print_json, say
from terret.controller import client

_PATIENCE_SECONDS = 30


@click.command("controller")
@click.option("--local", is_flag=True, help="Run it on this machine, until it is stopped.")
@click.option("--detach", is_flag=True, help="With --local: run it in the background, unless one runs.")
@click.option("--status", is_flag=True, help="Say whether one runs, and what it is doing. Exits with 1 if none does.")
@click.option("--stop", is_flag=True, help="End it. Its runs are cancelled, and keep their work.")
@json_option
def command(local: bool, detach: bool, status: bool, stop: bool, as_json: bool) -> int:
    """Execute applied AgentRuns, fire schedules and hold chats.

    Model providers' keys come from the controller's own environment.
    """
    if detach + status + stop > 1:
        raise TerretError("usage", "--detach, --status and --stop exclude each other.", "Give one of them.")
    if status:
        return _show_status(as_json)
    if stop:
        stopped = client.stop()
        if as_json:
            print_json({"running": False, "stopped": stopped})
        else:
            say("The controller has stopped." if stopped else "No controller was running.")
        return 0
    if not local:
        if detach or os.environ.get("TERRET_BACKEND") != "kubernetes":
            raise TerretError(
                "no-cluster",
                "Without --local the controller serves a cluster, from the pod that is installed for it.",
                "Run it on this machine with `terret controller --local`, or see `terret cluster manifests -h`.",
            )
        from terret.controller.cluster.process import run_cluster_controller

        run_cluster_controller()
        return 0
    if detach:
        if not client.ensure_running():
            note("A controller runs already, with the keys that it was started with. To change them, --stop it first.")
        return _show_status(as_json)
    from terret.controller.process import run_controller

    run_controller()
    return 0


def _show_status(as_json: bool) -> int:
    try:
        state = client.ask("status", timeout=_PATIENCE_SECONDS)
    except client.NoControllerError:
        state = {"running": False}
    if as_json:
        print_json(state)
    elif not state["running"]:
        say("No controller is running. Start one with `terret controller --local`.")
    else:
        say(f"The controller has run since {state['startedAt']}, as process {state['pid']}.\nLog: {state['log']}")
        for key, value in state.items():
            if isinstance(value, list):
                say(f"{re.sub('(?=[A-Z])', ' ', key).capitalize()}: {', '.join(value) or 'none'}")
    return 0 if state["running"] else 1
