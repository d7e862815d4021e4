"""`terret runtime`."""

from collections.abc import Iterator

import click

from terret.cli import suggestions
from terret.cli.output import confirm, json_option, note, one_line, print_json, say, table, yes_option
from terret.control.inventory import runtime_document, what_starts
from terret.control.registry import all_runtimes, find_runtime, runtime_names
from terret.runs.approval import Addition, add_runtime, check_runtime, drop_runtime
from terret.runtimes.logins import login_of
from terret.runtimes.registered import SESSION, Registered


@click.group("runtime")
def command() -> None:
    """Install and approve the coding agents that runs can use."""


@command.command()
@click.argument("name", shell_complete=suggestions.runtimes)
@click.option("--as", "alias", metavar="NAME", help="Approve an agent of the catalogue under this name.")
@click.option("--subscription", is_flag=True, help="Have it use your own login to its vendor, unmetered.")
@click.option("--force", is_flag=True, help="Approve it even if a conformance check fails.")
@yes_option
@json_option
def add(name: str, alias: str | None, subscription: bool, force: bool, yes: bool, as_json: bool) -> None:
    """Install an agent, check it against a scripted model, and approve it.

    NAME is one that `terret runtime list` shows, such as claude or codex, or an AgentRuntime that you have applied.
    """
    shown = []

    def ask(runtime: Registered) -> bool:
        shown.append(runtime)
        note(_card(runtime))
        if subscription:
            login = login_of(runtime.entry)
            note(f"It will hold your login from ~/{login.file}, reach {', '.join(login.hosts)}, and go unmetered.")
        caveat = "" if runtime.conformance == "conformant" else ", although it has not passed the checks"
        return confirm(f"Approve {runtime.entry.title} with this digest{caveat}?", yes=yes)

    runtime = add_runtime(Addition(name, alias, subscription, force), note, ask)
    if not shown:
        note(_card(runtime))
    if as_json:
        return print_json(runtime_document(runtime))
    usage = "" if runtime.entry.contract == SESSION else f": terret run --runtime {runtime.name} TASK"
    return say(f"{runtime.entry.title} is ready{usage}")


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the agents that Terret knows, and whether each is ready."""
    runtimes = all_runtimes()
    if as_json:
        return print_json([runtime_document(runtime) for runtime in runtimes])
    rows = [("NAME", "STATE", "CONFORMANCE", "DIGEST", "MODEL APIS", "ADAPTER-CLAIMED")]
    rows += [
        (r.name, r.state, r.conformance, (r.digest or "-")[:19], ",".join(r.entry.apis), ",".join(r.claims))
        for r in runtimes
    ]
    return say("\n".join(table(rows)))


@command.command()
@click.argument("name", shell_complete=suggestions.runtimes)
@json_option
def check(name: str, as_json: bool) -> int:
    """Check an agent's files against the approved digest, and test it again."""
    runtime = check_runtime(name, note)
    failed = runtime.conformance == "non-conformant"
    if as_json:
        print_json(runtime_document(runtime))
    else:
        approved = "is approved, but not conformant." if failed else "is ready."
        verdict = f"{runtime.problem}. {runtime.advice}" if runtime.problem else approved
        say(f"{_card(runtime)}\n{runtime.entry.title} {verdict}")
    return 1 if runtime.problem or failed else 0


@command.command()
@click.argument("name", shell_complete=suggestions.runtimes)
@json_option
def remove(name: str, as_json: bool) -> None:
    """Withdraw an agent's approval, and delete what Terret stores of it."""
    before = runtime_document(find_runtime(name))
    drop_runtime(name)
    if not as_json:
        return say(f"Removed {name}.")
    gone = before | {"ready": False, "state": "not-installed"}
    return print_json(runtime_document(find_runtime(name)) if name in runtime_names() else gone)


def _card(runtime: Registered) -> str:
    return "\n".join(f"  {label:<12} {one_line(text)}" for label, text in _facts(runtime) if text)


def _facts(runtime: Registered) -> Iterator[tuple[str, str]]:
    yield from what_starts(runtime)
    yield "digest", runtime.digest or ""
    yield "contract", runtime.entry.contract
    yield "owner", runtime.owner
    yield "conformance", runtime.conformance
    yield from (("", f"{check.name:<9} {check.status:<14} {check.detail}") for check in runtime.checks)
    yield "claims", f"{', '.join(runtime.claims)} (adapter-claimed, not enforced)" if runtime.claims else "none"
