"""The rules that the grammar cannot state. Errors are those of the format; Terret adds only warnings."""

from collections.abc import Collection, Iterable, Iterator

from terret.language import syntax
from terret.language.diagnostics import Diagnostic, did_you_mean, error, warning
from terret.language.ir import STANDARD_TOOLS
from terret.language.tokens import Token
from terret.language.workflow_checks import check_agents_fit, check_workflow

_NOUNS = {"mcp": "MCP server"}


def check(document: syntax.Document) -> Iterator[Diagnostic]:
    yield from _check_names(document)
    for skill in document.all(syntax.Skill):
        yield from _check_skill(skill)
    for tool in document.all(syntax.Tool):
        yield from _check_tool(tool)
    for server in document.all(syntax.Mcp):
        yield from _check_mcp(server)
    for workflow in document.all(syntax.Workflow):
        yield from check_workflow(workflow)
    for runtime in document.all(syntax.Runtime):
        if not runtime.adapter.value:
            yield error(runtime.adapter, 'The adapter is empty. Name one, such as "builtin".')
    yield from _check_harnesses(document)
    yield from _check_deployments(document)


def _check_names(document: syntax.Document) -> Iterator[Diagnostic]:
    seen: dict[tuple[str, str], syntax.Declaration] = {}
    for declaration in document.declarations:
        kind, name = declaration.keyword.text, declaration.name
        first = seen.setdefault(("capability" if kind in syntax.VERBS else kind, name.text), declaration)
        if first is not declaration:
            shared = "" if first.keyword.text == kind else " Skills, tools and MCP servers share their names."
            yield error(name, f"`{first.keyword.text} {name.text}` is already on line {first.name.line}.{shared}")


def _check_skill(skill: syntax.Skill) -> Iterator[Diagnostic]:
    if skill.source:
        return
    if not skill.description:
        yield error(skill.name, f"Skill `{skill.name.text}` needs a `source`, a `description`, or both.")
    elif not skill.description.value.strip():
        yield warning(skill.description, f"Skill `{skill.name.text}` has no text, so a run cannot use it.")


def _check_tool(tool: syntax.Tool) -> Iterator[Diagnostic]:
    standard = STANDARD_TOOLS.get(tool.name.text)
    if standard and tool.contract.value != standard:
        yield error(tool.contract, f'`{tool.name.text}` is a standard tool, so its contract must be "{standard}".')
    elif not tool.contract.value:
        yield error(tool.contract, f"The contract of tool `{tool.name.text}` is empty.")


def _check_mcp(server: syntax.Mcp) -> Iterator[Diagnostic]:
    key, value = ("command", server.command) if server.transport.text == "stdio" else ("url", server.url)
    if not value:
        yield error(server.transport, f"Transport `{server.transport.text}` needs a `{key}`.")


def _check_harnesses(document: syntax.Document) -> Iterator[Diagnostic]:
    workflows = document.named(syntax.Workflow)
    kinds = {d.name.text: d.keyword.text for d in reversed(document.declarations) if d.keyword.text in syntax.VERBS}
    for harness in document.all(syntax.Harness):
        yield from _check_reference(document, "workflow", harness.workflow, workflows)
        yield from _check_repeats("Agent", (agent.name for agent in harness.agents))
        for agent in harness.agents:
            yield from _check_repeats("Outcome", agent.outcomes)
            yield from _check_repeats("Requirement", (requirement.name for requirement in agent.requirements))
            for requirement in agent.requirements:
                yield from _check_requirement(document, requirement, kinds)
        if not harness.agents:
            yield error(harness.name, f"Harness `{harness.name.text}` needs at least one `agent`.")
        elif workflow := workflows.get(harness.workflow.text):
            yield from check_agents_fit(harness, workflow)


def _check_requirement(
    document: syntax.Document, requirement: syntax.Requirement, kinds: dict[str, str]
) -> Iterator[Diagnostic]:
    name = requirement.name
    kind = kinds.get(name.text, "tool" if name.text in STANDARD_TOOLS else None)
    if kind is None:
        known = [other for other in kinds if kinds[other] == requirement.kind]
        known += STANDARD_TOOLS if requirement.kind == "tool" else ()
        yield from _check_reference(document, requirement.kind, name, known)
    elif kind != requirement.kind:
        noun = _NOUNS.get(requirement.kind, requirement.kind)
        yield error(name, f"`{name.text}` is no {noun}. Write `{syntax.VERBS[kind]} {kind} {name.text}`.")


def _check_deployments(document: syntax.Document) -> Iterator[Diagnostic]:
    harnesses, runtimes = document.named(syntax.Harness), document.named(syntax.Runtime)
    pairs: dict[tuple[str, str], syntax.Deployment] = {}
    for deployment in document.all(syntax.Deployment):
        yield from _check_reference(document, "harness", deployment.harness, harnesses)
        yield from _check_reference(document, "runtime", deployment.runtime, runtimes)
        first = pairs.setdefault((deployment.harness.text, deployment.runtime.text), deployment)
        if first is not deployment:
            message = f"Deployment `{first.name.text}` on line {first.name.line} has the same harness and runtime."
            yield error(deployment.name, message)


def _check_reference(document: syntax.Document, kind: str, name: Token, known: Collection[str]) -> Iterator[Diagnostic]:
    if name.text not in known and name.text not in document.unparsed_names:
        advice = did_you_mean(name.text, known) or f" Declare it with `{kind} {name.text} {{ ... }}`."
        yield error(name, f"There is no {_NOUNS.get(kind, kind)} `{name.text}`.{advice}")


def _check_repeats(noun: str, names: Iterable[Token]) -> Iterator[Diagnostic]:
    seen: dict[str, Token] = {}
    for name in names:
        if (first := seen.setdefault(name.text, name)) is not name:
            yield error(name, f"{noun} `{name.text}` is already on line {first.line}.")
