"""Turning declarations that passed every check into the canonical form."""

import posixpath

from terret.language import ir, syntax
from terret.language.tokens import Token

_Capability = ir.Skill | ir.Tool | ir.McpServer


def lower(document: syntax.Document) -> ir.Bundle:
    capabilities: dict[str, _Capability] = {name: ir.Tool(name, id) for name, id in ir.STANDARD_TOOLS.items()}
    for name, skill in document.named(syntax.Skill).items():
        source = posixpath.normpath(skill.source.value) if skill.source else None
        capabilities[name] = ir.Skill(name, source, _value(skill.description))
    for name, tool in document.named(syntax.Tool).items():
        capabilities[name] = ir.Tool(name, tool.contract.value, _value(tool.description))
    for name, server in document.named(syntax.Mcp).items():
        capabilities[name] = _mcp_server(server)
    workflows = {name: _workflow(workflow) for name, workflow in document.named(syntax.Workflow).items()}
    runtimes = document.named(syntax.Runtime)
    return ir.Bundle(
        tuple(
            _harness(harness, workflows[harness.workflow.text], capabilities)
            for _, harness in sorted(document.named(syntax.Harness).items())
        ),
        tuple(
            ir.Deployment(name, deployment.harness.text, runtimes[deployment.runtime.text].adapter.value)
            for name, deployment in sorted(document.named(syntax.Deployment).items())
        ),
    )


def _value(token: Token | None) -> str | None:
    return token.value if token else None


def _mcp_server(server: syntax.Mcp) -> ir.McpServer:
    url, variable = (server.url, None) if server.url and server.url.kind == "string" else (None, server.url)
    return ir.McpServer(server.name.text, server.transport.text, _value(url), _value(variable), _value(server.command))


def _workflow(workflow: syntax.Workflow) -> ir.Workflow:
    name = workflow.name.text
    if workflow.session:
        return ir.Workflow(name, "session", workflow.session.text)
    if workflow.program:
        language, path = workflow.program
        return ir.Workflow(name, "program", program=ir.Program(language.text, path.value))
    routes = {ir.Route(route.agent.text, route.outcome.text, _value(route.to)) for route in workflow.routes}
    in_order = sorted(routes, key=lambda route: (route.role, route.outcome, route.to or ""))
    return ir.Workflow(name, "state-machine", _value(workflow.entry), tuple(in_order))


def _harness(harness: syntax.Harness, workflow: ir.Workflow, capabilities: dict[str, _Capability]) -> ir.Harness:
    roles = [_role(agent, capabilities) for agent in sorted(harness.agents, key=lambda agent: agent.name.text)]
    used = [capabilities[name] for name in sorted({name for role in roles for name in role.skills})]
    return ir.Harness(harness.name.text, workflow, tuple(roles), tuple(s for s in used if isinstance(s, ir.Skill)))


def _role(agent: syntax.Agent, capabilities: dict[str, _Capability]) -> ir.Role:
    used = [capabilities[name] for name in sorted(requirement.name.text for requirement in agent.requirements)]
    return ir.Role(
        agent.name.text,
        outcomes=tuple(sorted(outcome.text for outcome in agent.outcomes)),
        skills=tuple(skill.name for skill in used if isinstance(skill, ir.Skill)),
        tools=tuple(tool for tool in used if isinstance(tool, ir.Tool)),
        mcp_servers=tuple(server for server in used if isinstance(server, ir.McpServer)),
    )
