"""The rules for a workflow, alone and with the agents of a harness that uses it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from terret.language import syntax
from terret.language.diagnostics import MAX_DIAGNOSTICS, Diagnostic, did_you_mean, error, warning
from terret.language.tokens import Token


def check_workflow(workflow: syntax.Workflow) -> Iterator[Diagnostic]:
    name = workflow.name
    if len(workflow.forms) != 1:
        at = workflow.forms[1] if workflow.forms else name
        yield error(at, f"Workflow `{name.text}` needs exactly one of `session`, `state-machine` and `program`.")
    elif (form := workflow.forms[0].text) != "state-machine":
        if extra := workflow.entry or next((route.keyword for route in workflow.routes), None):
            yield error(extra, f"`entry`, `on` and `stop` belong in a `state-machine`, not in a `{form}`.")
    else:
        if not workflow.entry:
            yield error(name, f"State machine `{name.text}` needs an `entry AGENT`.")
        if all(route.to for route in workflow.routes):
            yield error(name, f"State machine `{name.text}` needs a `stop when AGENT.OUTCOME`.")
        seen: dict[tuple[str, str], syntax.Route] = {}
        for route in workflow.routes:
            if (first := seen.setdefault((route.agent.text, route.outcome.text), route)) is not route:
                outcome = f"{route.agent.text}.{route.outcome.text}"
                yield warning(route.keyword, f"`{outcome}` already has a route on line {first.keyword.line}.")


def check_agents_fit(harness: syntax.Harness, workflow: syntax.Workflow) -> Iterator[Diagnostic]:
    if len(workflow.forms) != 1 or workflow.program:
        return
    outcomes = {agent.name.text: {outcome.text for outcome in agent.outcomes} for agent in reversed(harness.agents)}
    errors = list(islice(_check_references(harness, workflow, outcomes), MAX_DIAGNOSTICS))
    yield from errors
    if errors:
        return  # a misspelt name would also show as an agent that is left out
    if workflow.session:
        for agent in harness.agents:
            if agent.name.text != workflow.session.text:
                yield error(
                    agent.name,
                    f"Workflow `{workflow.name.text}` is a session of `{workflow.session.text}` alone. "
                    f"Remove agent `{agent.name.text}`, or use a `state-machine`.",
                )
    elif workflow.entry:
        yield from _check_coverage(harness, workflow, workflow.entry.text)


def _check_references(
    harness: syntax.Harness, workflow: syntax.Workflow, outcomes: dict[str, set[str]]
) -> Iterator[Diagnostic]:
    names: list[Token | None] = [workflow.session, workflow.entry]
    for route in workflow.distinct_routes:
        names += (route.agent, route.to)
        agent, outcome = route.agent.text, route.outcome.text
        if agent in outcomes and outcome not in outcomes[agent]:
            advice = did_you_mean(outcome, outcomes[agent]) or " Add it to the agent's `outcomes { ... }`."
            yield error(route.outcome, f"Agent `{agent}` of `{harness.name.text}` has no outcome `{outcome}`.{advice}")
    for name in names:
        if name and name.text not in outcomes:
            advice = did_you_mean(name.text, outcomes)
            yield error(name, f"Harness `{harness.name.text}` has no agent `{name.text}`.{advice}")


def _check_coverage(harness: syntax.Harness, workflow: syntax.Workflow, entry: str) -> Iterator[Diagnostic]:
    reached = _reachable(workflow, entry)
    routed = {(route.agent.text, route.outcome.text) for route in workflow.distinct_routes}
    for agent in harness.agents:
        name = agent.name.text
        if name not in reached:
            yield error(agent.name, f"No route of workflow `{workflow.name.text}` leads from `{entry}` to `{name}`.")
            continue
        if not agent.outcomes:
            yield warning(agent.name, f"Agent `{name}` has no outcomes, so the workflow cannot go on from it.")
        for outcome in agent.outcomes:
            if (name, outcome.text) not in routed:
                yield warning(outcome, f"`{name}.{outcome.text}` has no route. Add an `on` or a `stop when` for it.")


def _reachable(workflow: syntax.Workflow, entry: str) -> set[str]:
    successors = defaultdict(set)
    for route in workflow.distinct_routes:
        if route.to:
            successors[route.agent.text].add(route.to.text)
    reached, waiting = {entry}, [entry]
    while waiting:
        found = successors[waiting.pop()] - reached
        reached |= found
        waiting += found
    return reached
