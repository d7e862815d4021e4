"""`terret resource`."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import click

from terret.base.errors import TerretError
from terret.cli import suggestions
from terret.cli.output import json_option, note, one_line, print_json, say, table, warn
from terret.control.durations import DURATION, seconds
from terret.control.schema import kind_named, schema_of
from terret.control.store import Resource, list_resources, require_resource

_NO_CONTROLLER = "No controller is running, so nothing starts yet. Start one with `terret controller --local`."
_COLUMNS = {
    "AgentRuntime": ("contractVersion", "catalogue", "conformance"),
    "Policy": ("runtimes", "maxConcurrentRuns"),
    "Agent": ("runtimeRef", "policyRef", "model"),
    "AgentRun": ("agentRef", "runId", "createdAt"),
    "HarnessSession": ("agentRef", "runtimeRef", "desiredState"),
    "Schedule": ("agentRef", "schedule", "timeZone", "nextScheduleTime"),
}


@click.group("resource")
def command() -> None:
    """Declare runtimes, policies, agents, runs and schedules in YAML.

    The kinds are AgentRuntime, Policy, Agent, AgentRun, HarnessSession and Schedule.
    """


@command.command("apply")
@click.option(
    "-f",
    "--file",
    "files",
    metavar="FILE",
    multiple=True,
    required=True,
    help="A YAML file, or - for standard input. Repeatable.",
    shell_complete=suggestions.files,
)
@json_option
def apply(files: tuple[str, ...], as_json: bool) -> None:
    """Store all the resources of a file, or none.

    Runs, sessions and schedules work on the repository in which they are applied.
    """
    from terret.base.text import input_name, read_input
    from terret.control.manifests import read_manifests
    from terret.control.resources import DRIVEN, apply_manifests, has_settled, label
    from terret.controller.client import nudge

    manifests = []
    for file in files:
        manifests += read_manifests(read_input(file), input_name(file), Path(file).absolute().parent)
    applied = apply_manifests(manifests, Path.cwd())
    waiting = any(r.kind == "Schedule" or (r.kind in DRIVEN and not has_settled(r)) for r, _ in applied.changes)
    running = nudge()
    warnings = [*applied.warnings, _NO_CONTROLLER] if waiting and not running else applied.warnings
    if as_json:
        changes = [{"kind": r.kind, "name": r.name, "action": action} for r, action in applied.changes]
        print_json({"resources": changes, "warnings": warnings})
    else:
        say("\n".join(f"{label(resource)} {action}" for resource, action in applied.changes))
    warn(*warnings)


@command.command("get")
@click.argument("kind", shell_complete=suggestions.kinds)
@click.argument("name", required=False, shell_complete=suggestions.resources)
@json_option
def get(kind: str, name: str | None, as_json: bool) -> None:
    """List the resources of a kind, or print one as a manifest."""
    from terret.control.manifests import as_manifest, as_yaml
    from terret.control.resources import observed

    if name or "/" in kind:
        found = observed(_find(kind, name))
        if as_json:
            print_json(as_manifest(found))
        else:
            say(as_yaml(found))
        return
    resources = [observed(resource) for resource in list_resources(kind_named(kind))]
    if as_json:
        print_json([as_manifest(resource) for resource in resources])
    elif resources:
        _print_table(resources)
    else:
        note(f"There is no {kind_named(kind)}. Add one with `terret resource apply -f FILE`.")


@command.command("delete")
@click.argument("kind", shell_complete=suggestions.kinds)
@click.argument("name", required=False, shell_complete=suggestions.resources)
@json_option
def delete(kind: str, name: str | None, as_json: bool) -> None:
    """Delete a resource. A run or session that is going on is stopped; receipts stay."""
    from terret.control.resources import label, remove_resource
    from terret.controller.client import nudge

    resource = _find(kind, name)
    warnings = remove_resource(resource)
    nudge()
    if as_json:
        print_json({"kind": resource.kind, "name": resource.name, "action": "deleted", "warnings": warnings})
    else:
        say(f"{label(resource)} deleted")
    warn(*warnings)


@command.command("wait")
@click.argument("target", metavar="KIND/NAME", shell_complete=suggestions.kinds)
@click.argument("name", required=False, metavar="", shell_complete=suggestions.resources)
@click.option("--timeout", metavar="SECONDS", help="Give up after this long, such as 90 or 2m. Default: never.")
@json_option
def wait(target: str, name: str | None, timeout: str | None, as_json: bool) -> int:
    """Wait until a run has ended, or a session or runtime is ready.

    Exits with 1 if it failed or was cancelled, or the time ran out.
    """
    from terret.control.manifests import as_manifest
    from terret.control.resources import DRIVEN, has_settled, label, state_of, wait_for
    from terret.controller.client import is_running

    limit = math.inf if timeout is None else _seconds(timeout)
    resource = _find(target, name)
    if resource.kind in DRIVEN and not has_settled(resource) and not is_running():
        warn(_NO_CONTROLLER)
    resource = wait_for(resource, limit)
    if as_json:
        print_json(as_manifest(resource))
    else:
        say(f"{label(resource)} {state_of(resource) or 'exists'}")
        if failure := resource.status.get("failure"):
            say(f"{failure['category']}: {failure['message']}\nNext: {failure['next']}")
        elif run_id := resource.kind == "AgentRun" and resource.status.get("runId"):
            say(f"Next: terret runs show {run_id}")
    return int(state_of(resource) in ("Failed", "Cancelled"))


@command.command("schema")
@click.argument("kind", shell_complete=suggestions.kinds)
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def schema(kind: str) -> None:
    """Print the JSON Schema by which a kind is validated."""
    print_json(schema_of(kind_named(kind)))


def _find(kind: str, name: str | None) -> Resource:
    if name is None:
        kind, _, name = kind.partition("/")
    if not name:
        raise TerretError("usage", "The resource's name is missing.", "Write its kind and name, as in AgentRun/review.")
    return require_resource(kind_named(kind), name)


def _seconds(text: str) -> float:
    duration = text if text[-1:].isalpha() else f"{text}s"
    if not re.fullmatch(DURATION, duration):
        raise TerretError("usage", f"{text!r} is not a timeout.", "Write seconds, or a duration such as 2m.")
    return seconds(duration) or 0


def _print_table(resources: Sequence[Resource]) -> None:
    from terret.control.resources import state_of

    keys = _COLUMNS[resources[0].kind]
    rows = [["NAME", "STATE", *(re.sub("(?<=[a-z])(?=[A-Z])", "-", key.removesuffix("Ref")).upper() for key in keys)]]
    for resource in resources:
        values = resource.spec | resource.status | {"createdAt": resource.created_at}
        values["runtimes"] = ",".join(entry["name"] for entry in resource.spec.get("runtimes", []))
        rows.append([resource.name, state_of(resource), *(one_line(str(values.get(key) or "-")) for key in keys)])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    say("\n".join(table([*zip(*columns, strict=True)])))
