"""Keeping the default policy for a person who writes no YAML. What an operator wrote in it stays."""

from typing import Any

from terret.base import approvals
from terret.control.policy import ANY, DEFAULT_POLICY, Policy
from terret.control.store import Resource, Store, editing
from terret.runtimes.kept import APPROVAL

SUBSCRIPTION_REASON = "It uses a subscription login, added with `terret runtime add --subscription`."
_KEPT = "keptRuntimes"
"""The status key that holds the list of runtimes as it was last written here."""


def permit_runtime(name: str, subscription: bool = False) -> str | None:
    """Lists an approved runtime. Returns a note if an operator's own entries, which stay, say otherwise."""
    with editing() as store:
        policy = store.get("Policy", DEFAULT_POLICY) or _first_policy(store)
        if (listed := _kept_runtimes(policy)) is not None and {"name": name} not in listed:
            policy = _keep_runtimes(store, policy, [*listed, {"name": name}])
        exceptions = _without_own_exception(policy, name)
        if subscription and not any(entry["runtime"] == name for entry in exceptions):
            exceptions.append({"runtime": name, "reason": SUBSCRIPTION_REASON, "subscription": True})
        now = Policy(DEFAULT_POLICY, _keep_exceptions(store, policy, exceptions).spec)
    exception = now.exception(name)
    if not now.permits_runtime(name):
        return f"The default policy has its own list of runtimes, without {name}. To permit it, add it there."
    if subscription != bool(exception and exception.subscription):
        return f"The default policy has its own `unmetered` entry for {name}, which decides if it uses a subscription."
    return None


def withdraw_runtime(name: str) -> None:
    with editing() as store:
        if not (policy := store.get("Policy", DEFAULT_POLICY)):
            return
        if listed := _kept_runtimes(policy):
            policy = _keep_runtimes(store, policy, [entry for entry in listed if entry["name"] != name])
        _keep_exceptions(store, policy, _without_own_exception(policy, name))


def _first_policy(store: Store) -> Resource:
    """Permits what was permitted while there was none."""
    names = {approval["subject"] for approval in approvals.approved(APPROVAL).values()}
    names |= {runtime.name for runtime in store.list("AgentRuntime") if runtime.spec.get("catalogue") in names}
    policy = store.put(Resource("Policy", DEFAULT_POLICY, {"egress": {"onRequest": [ANY]}}))
    return _keep_runtimes(store, policy, [{"name": name} for name in sorted(names)])


def _kept_runtimes(policy: Resource) -> list[dict[str, Any]] | None:
    """None if the list is an operator's."""
    listed: list[dict[str, Any]] | None = policy.spec.get("runtimes")
    if listed is None:
        return []
    return listed if listed == policy.status.get(_KEPT) else None


def _keep_runtimes(store: Store, policy: Resource, listed: list[dict[str, Any]]) -> Resource:
    store.update_status(policy, {_KEPT: listed or None})
    return store.patch_spec(policy, {"runtimes": listed or None}) or policy


def _without_own_exception(policy: Resource, name: str) -> list[dict[str, Any]]:
    return [e for e in policy.spec.get("unmetered", []) if (e["runtime"], e["reason"]) != (name, SUBSCRIPTION_REASON)]


def _keep_exceptions(store: Store, policy: Resource, exceptions: list[dict[str, Any]]) -> Resource:
    return store.patch_spec(policy, {"unmetered": exceptions or None}) or policy
