"""`terret runtime`."""

import click

from terret.base.errors import RefusedError
from terret.cli.output import confirm, json_option, note, print_json, say, yes_option
from terret.runtimes.catalogue import CATALOGUE, catalogue_entry
from terret.runtimes.installation import (
    CONFORMANCE,
    Runtime,
    approve_runtime,
    inspect_runtime,
    install_runtime,
    remove_runtime,
)


@click.group("runtime")
def command() -> None:
    """Install and approve the agents that runs can use."""


@command.command()
@click.argument("name")
@yes_option
@json_option
def add(name: str, yes: bool, as_json: bool) -> None:
    """Install an agent's pinned version under the Terret home, and approve it."""
    entry = catalogue_entry(name)
    if entry.package:
        note(f"Installing {entry.package.name} {entry.package.version}…")
    runtime = install_runtime(entry)
    note(_card(runtime))
    if runtime.state != "ready":
        if not confirm(f"Approve {entry.title} with this digest?", yes=yes):
            raise RefusedError(
                "declined", f"{entry.title} was not approved.", f"`terret runtime remove {name}` deletes it."
            )
        runtime = approve_runtime(runtime)
    return (
        print_json(_document(runtime)) if as_json else say(f"{entry.title} is ready: terret run --runtime {name} TASK")
    )


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the agents that Terret knows, and whether each is ready."""
    runtimes = [inspect_runtime(entry) for entry in CATALOGUE.values()]
    if as_json:
        return print_json([_document(runtime) for runtime in runtimes])
    say(f"{'NAME':<9} {'STATE':<14} {'DIGEST':<20} MODEL APIS")
    for runtime in runtimes:
        entry = runtime.entry
        say(f"{entry.name:<9} {runtime.state:<14} {(runtime.digest or '-')[:19]:<20} {', '.join(entry.apis)}")
    return None


@command.command()
@click.argument("name")
@json_option
def check(name: str, as_json: bool) -> int:
    """Read every installed file, and compare them with the approved digest."""
    runtime = inspect_runtime(catalogue_entry(name), thorough=True)
    if as_json:
        print_json(_document(runtime))
    else:
        verdict = f"{runtime.problem}. Run `terret runtime add {name}`" if runtime.problem else "is ready"
        say(f"{_card(runtime)}\n{runtime.entry.title} {verdict}.")
    return 1 if runtime.problem else 0


@command.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Delete an agent's files and withdraw its approval."""
    entry = catalogue_entry(name)
    remove_runtime(entry)
    return print_json(_document(inspect_runtime(entry))) if as_json else say(f"Removed {entry.title}.")


def _document(runtime: Runtime) -> dict[str, object]:
    entry = runtime.entry
    return {
        "name": entry.name,
        "ready": runtime.problem is None,
        "state": runtime.state,
        "package": entry.package and entry.package.name,
        "version": entry.package and entry.package.version,
        "digest": runtime.digest,
        "contract": entry.contract,
        "owner": entry.owner,
        "conformance": CONFORMANCE,
        "modelApis": list(entry.apis),
    }


def _card(runtime: Runtime) -> str:
    document = _document(runtime)
    keys = ("package", "version", "digest", "contract", "owner", "conformance")
    return "\n".join(f"  {key:<12} {document[key]}" for key in keys if document[key])
