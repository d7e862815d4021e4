"""A run on the user's subscription: the login is lent for as long as the sandbox lives, and is then wiped from it."""

import contextlib
from collections.abc import Iterator

from terret.base.errors import RunError
from terret.runs.execution import Execution
from terret.runs.receipt import unknown_usage
from terret.runs.wiping import wipe_exposed
from terret.runtimes.entry import Setup, Wiring
from terret.runtimes.loans import Loan, lending
from terret.runtimes.logins import login_of


def setup_for(execution: Execution, wiring: Wiring) -> Setup:
    entry, variables = execution.resolution.runtime.entry, execution.plan.model_variables
    setup = entry.setup(wiring)
    return login_of(entry).setup(setup, wiring, variables) if execution.resolution.subscription else setup


@contextlib.contextmanager
def lent_login(execution: Execution) -> Iterator[None]:
    """Does nothing for a run on an API key. The sandbox must be gone when the block ends."""
    if not execution.resolution.subscription:
        yield
        return
    run, entry, surroundings = execution.run, execution.resolution.runtime.entry, execution.ready.surroundings
    login, variables = login_of(entry), execution.plan.model_variables
    loan = Loan(entry.name, str(login.path(variables)), str(surroundings.home.source))
    whole = execution.events.run
    others = (*run.secrets, *whole.secrets)

    def hide(tokens: list[str]) -> None:
        run.secrets = whole.secrets = tuple(dict.fromkeys([*others, *tokens]))

    if token := variables.get(login.token_variable or ""):
        loan.tokens.append(token)
        hide(loan.tokens)
    run.warn(f"Credentials were not isolated: {entry.title} held your login, and the agent could read it.")
    run.warn("Delivery was not observed: the model was called past the gateway, which saw no model, skill or usage.")
    record_unmetered(execution)
    try:
        with contextlib.nullcontext() if token else lending(loan, hide):
            yield
    finally:
        wipe_exposed(loan, whole)


def subscription_failure(execution: Execution, said: str) -> RunError | None:
    """For a turn that no gateway saw. `said` is the agent's own account of a failure, if it gave one."""
    entry, egress = execution.resolution.runtime.entry, execution.run.receipt["egress"]
    login = login_of(entry)
    reached = any(line["host"] in login.hosts for line in egress["reached"]) or egress["omitted"]
    if reached and not said:
        return None
    message = f"{entry.title} failed on your subscription: {said or 'it never reached its vendor.'}"
    return RunError("model", message, f"See whether a host was refused, or the login has expired. {login.sign_in}")


def record_unmetered(execution: Execution) -> None:
    usage = execution.run.receipt["usage"] = unknown_usage()
    usage["state"], usage["reason"] = "unmetered-exception", execution.resolution.unmetered
