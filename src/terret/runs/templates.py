"""What an AgentRun, or the run that a Schedule describes, asks of the pipeline."""

from terret.base.errors import RunError
from terret.control.durations import seconds
from terret.control.policy import permitted_tools
from terret.control.store import Resource, require_resource
from terret.runs.request import RunRequest


def request_for(resource: Resource) -> RunRequest:
    """Raises TerretError if its Agent is missing, and RunError if it asks for a Secret that is not the Agent's."""
    assert resource.folder is not None
    spec, budget = resource.spec, resource.spec.get("budget", {})
    agent = spec.get("agentRef")
    references = require_resource("Agent", agent).spec.get("authRefs", []) if agent else []
    secret = spec.get("authSecretRef")
    if secret and secret not in (reference.get("secret") for reference in references):
        raise RunError(
            "policy-denied",
            f"Secret {secret} is not among the authRefs of Agent {agent}.",
            "Leave authSecretRef out, or add the Secret to the Agent.",
        )
    return RunRequest(
        prompt=spec["task"],
        folder=resource.folder,
        agent=agent,
        runtime=spec.get("runtimeRef"),
        model=spec.get("model"),
        system_prompt=spec.get("systemPrompt", ""),
        tools=permitted_tools(spec["toolPolicy"]) if "toolPolicy" in spec else None,
        timeout=seconds(spec.get("timeout")),
        verify=spec.get("verify"),
        max_cost=budget.get("maxCostUsd"),
        max_tokens=budget.get("maxTokens"),
        allow_hosts=tuple(spec.get("allowHosts", ())),
        browser=spec.get("browser", False),
        adapter_args=tuple(spec.get("args", ())),
    )
