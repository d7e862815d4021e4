"""The Agent and the Policy that a run comes under, and the defaults that they give it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from terret.control.durations import seconds
from terret.control.policy import ANY, DEFAULT_POLICY, Policy
from terret.control.store import Resource, get_resource, require_resource

OPEN_POLICY = Policy(None, {"runtimes": [{"name": ANY}], "egress": {"onRequest": [ANY]}})
"""Governs while no default is stored. A runtime still has to be approved."""


@dataclass(frozen=True)
class Governance:
    agent: Resource | None = None
    policy: Policy = OPEN_POLICY

    @property
    def agent_name(self) -> str | None:
        return self.agent.name if self.agent else None

    @property
    def defaults(self) -> Mapping[str, Any]:
        """The Agent's spec."""
        return self.agent.spec if self.agent else {}

    def default_runtime(self, configured: str | None) -> str | None:
        """An Agent that names no runtime means the built-in one, whatever the user has configured."""
        return self.agent.spec.get("runtimeRef") if self.agent else configured

    def default_model(self, runtime: str | None) -> str | None:
        """The model that the runtime's own resource names, else the Agent's."""
        described = get_resource("AgentRuntime", runtime) if runtime else None
        model: str | None = (described.spec.get("model") if described else None) or self.defaults.get("model")
        return model

    def timeout(self, asked: float | None, default: float) -> float:
        wanted = asked or seconds(self.defaults.get("timeout")) or default
        return min(wanted, self.policy.timeout or wanted)


def load_governance(agent_name: str | None) -> Governance:
    """Raises TerretError if there is no such Agent."""
    if agent_name is None:
        stored = get_resource("Policy", DEFAULT_POLICY)
        return Governance(None, Policy(stored.name, stored.spec)) if stored else Governance()
    agent = require_resource("Agent", agent_name)
    if (name := agent.spec.get("policyRef")) is None:
        return Governance(agent, Policy(None))
    if stored := get_resource("Policy", name):
        return Governance(agent, Policy(name, stored.spec))
    if name == DEFAULT_POLICY:
        return Governance(agent, OPEN_POLICY)
    return Governance(agent, Policy(name, missing=True))
