"""Where a state machine goes next. The language allows gaps and forks that a run cannot follow."""

from collections import Counter

from terret.base.errors import RunError
from terret.language.revision import Revision

FAILING_OUTCOMES = ("blocked", "failed", "rejected")
"""The language has one kind of stop. A stop on one of these is no success, so that its patch is not applied unread."""


def check_routes(revision: Revision) -> None:
    for role in revision.roles:
        if not role.outcomes:
            message = f"Agent `{role.name}` has no outcomes, so the workflow could not go on from it."
            raise RunError("harness", message, "Give it `outcomes { ... }`, and a route for each.")
    for (name, outcome), count in Counter((route.role, route.outcome) for route in revision.workflow.routes).items():
        if count > 1:
            message = f"`{name}.{outcome}` has {count} routes, and a run takes one step at a time."
            raise RunError("harness", message, "Keep one `on` or `stop when` for it.")


def next_role(revision: Revision, role: str, outcome: str) -> str | None:
    """None at a stop. Raises RunError where the workflow ends without success."""
    route = next((r for r in revision.workflow.routes if (r.role, r.outcome) == (role, outcome)), None)
    if route is None:
        message = f"The workflow came to `{role}.{outcome}`, which has no route."
        raise RunError("harness", message, "Add an `on` or a `stop when` for it, then `terret run --continue`.")
    if route.to is None and outcome in FAILING_OUTCOMES:
        advice = "Read its result, then go on with `terret run --continue`."
        raise RunError("verification", f"The workflow stopped at `{role}.{outcome}`.", advice)
    return route.to
