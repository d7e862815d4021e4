"""Adding, checking and removing a runtime of any kind."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from terret.base.errors import RefusedError, RunError, TerretError
from terret.control.default_policy import permit_runtime, withdraw_runtime
from terret.control.registry import find_runtime
from terret.control.store import Resource, delete_resource, get_resource, put_resources
from terret.runs.conformance.suite import remove_trial, run_suite
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.described import approve_described
from terret.runtimes.installation import approve_runtime, install_runtime, remove_runtime
from terret.runtimes.kept import forget_runtime
from terret.runtimes.logins import login_of
from terret.runtimes.registered import Registered

Progress = Callable[[str], None]
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,98}[a-z0-9])?")


@dataclass(frozen=True)
class Addition:
    name: str
    alias: str | None = None
    """A further name for a runtime of the catalogue."""
    subscription: bool = False
    force: bool = False
    """Approves it even if the conformance checks fail or cannot run."""


def add_runtime(addition: Addition, progress: Progress, confirm: Callable[[Registered], bool]) -> Registered:
    """`confirm` is asked only if the digest is not approved yet, or a login would be lent."""
    runtime = find_runtime(addition.name)
    _check_addition(addition, runtime)
    if (package := runtime.entry.package) and not runtime.can_start:
        progress(f"Installing {package.name} {package.version}…")
        install_runtime(runtime.entry)
        runtime = find_runtime(addition.name)
    if not runtime.can_start:
        raise RefusedError("runtime-not-ready", f"{runtime.entry.title} {runtime.problem}.", runtime.advice)
    return _approve(runtime, addition, progress, confirm)


def approve_shown(name: str, digest: str, force: bool) -> Registered:
    """Approves a runtime if it still has the digest that a person was shown. It installs nothing."""
    _check_awaiting(runtime := find_runtime(name, thorough=True), digest)

    def is_unchanged(_runtime: Registered) -> bool:
        _check_awaiting(find_runtime(name), digest)
        return True

    if runtime.state == "ready":
        return runtime  # to add it again would end its subscription
    return _approve(runtime, Addition(name, force=force), lambda _line: None, is_unchanged)


def _approve(
    runtime: Registered, addition: Addition, progress: Progress, confirm: Callable[[Registered], bool]
) -> Registered:
    if runtime.conformance != "conformant":
        _prove(runtime, addition.force, progress)
    if (runtime.state != "ready" or addition.subscription) and not confirm(runtime):
        raise RefusedError("declined", "Nothing was approved.", f"`terret runtime remove {runtime.name}` deletes it.")
    if runtime.state != "ready":
        approve_described(runtime) if runtime.kind == "command" else approve_runtime(runtime)
    if addition.alias and not get_resource("AgentRuntime", addition.alias):
        spec = {"catalogue": runtime.entry.name, "contractVersion": runtime.entry.contract}
        put_resources([Resource("AgentRuntime", addition.alias, spec)])
    name = addition.alias or addition.name
    if remark := permit_runtime(name, addition.subscription):
        progress(remark)
    return find_runtime(name)


def check_runtime(name: str, progress: Progress) -> Registered:
    """Reads every file of it, and runs the suite again if it can be started."""
    runtime = find_runtime(name, thorough=True)
    if runtime.can_start:
        progress(f"Checking {runtime.entry.title} against a scripted model…")
        run_suite(runtime)
    return runtime


def drop_runtime(name: str) -> None:
    """A further name goes alone, since others may share its files and its approval."""
    runtime = find_runtime(name)
    if name in CATALOGUE:
        remove_runtime(runtime.entry)
    else:
        forget_runtime(name)
        delete_resource("AgentRuntime", name)
    withdraw_runtime(name)
    remove_trial(name)


def _check_awaiting(runtime: Registered, digest: str) -> None:
    title = runtime.entry.title
    if not runtime.can_start:
        raise RefusedError("runtime-not-ready", f"{title} {runtime.problem}.", runtime.advice)
    if runtime.digest != digest:
        raise RefusedError("digest-changed", f"{title} changed after it was shown.", "Review it again.")


def _prove(runtime: Registered, force: bool, progress: Progress) -> None:
    progress(f"Checking {runtime.entry.title} against a scripted model…")
    try:
        failed = [check for check in run_suite(runtime) if check.status == "failed"]
    except RefusedError as error:
        if not force:
            raise
        progress(error.message)
        return
    if failed and not force:
        shown = failed[:1] if failed[0].name == "turn" else failed
        ending = "" if runtime.state == "ready" else ", and was not approved"
        raise RefusedError(
            "non-conformant",
            "\n".join(
                [f"{runtime.entry.title} is not conformant{ending}:", *(f"  {c.name}: {c.detail}" for c in shown)]
            ),
            "Mend it and add it again, or pass --force to approve it as non-conformant.",
        )


def _check_addition(addition: Addition, runtime: Registered) -> None:
    entry, alias = runtime.entry, addition.alias
    if addition.subscription:
        try:
            login_of(entry)
        except RunError as error:
            raise TerretError("no-subscription", error.message, error.next) from None
    if alias is None:
        return
    if entry.name not in CATALOGUE:
        raise TerretError("usage", "--as is for runtimes of the catalogue.", "Change the name in its manifest.")
    if not _NAME.fullmatch(alias):
        raise TerretError("bad-name", f"{alias!r} is not a name.", "Use lower-case letters, digits, - and .")
    existing = get_resource("AgentRuntime", alias)
    if alias in CATALOGUE or (existing and existing.spec.get("catalogue") != entry.name):
        raise TerretError("name-taken", f"Another runtime is called {alias}.", "Choose another name.")
