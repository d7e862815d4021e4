"""Choosing a run's runtime, and deciding whether it can honour what the run asks. These functions do no I/O."""

from dataclasses import dataclass
from typing import Literal

from terret.base.errors import RunError
from terret.gateway.models import Api, Model
from terret.language.ir import STANDARD_TOOLS
from terret.runtimes.catalogue import BUILTIN, CATALOGUE
from terret.runtimes.entry import Entry
from terret.runtimes.installation import Runtime

_WRITING_TOOLS = {"workspace.edit", "workspace.write"}


@dataclass(frozen=True)
class Choice:
    source: Literal["override", "agent-default", "none"]
    runtime: str | None


@dataclass(frozen=True)
class Permissions:
    tools: tuple[str, ...] | None = None
    """The standard tools that may be used. None means all."""

    @property
    def read_only(self) -> bool:
        return self.tools is not None and _WRITING_TOOLS.isdisjoint(self.tools)

    def within(self, tools: tuple[str, ...]) -> "Permissions":
        """Narrows these to `tools`. All six are no restriction, so a vendor keeps its further tools."""
        if set(tools) == set(STANDARD_TOOLS):
            return self
        return Permissions(tuple(tool for tool in tools if self.tools is None or tool in self.tools))


def choose_runtime(override: str | None, default: str | None) -> Choice:
    if override:
        return Choice("override", override)
    return Choice("agent-default", default) if default else Choice("none", None)


def chosen_entry(choice: Choice) -> Entry:
    name = choice.runtime or BUILTIN
    if name not in CATALOGUE:
        raise RunError(
            "runtime-not-ready",
            f"There is no runtime {name!r}.",
            f"Pass --runtime with one of: {', '.join(CATALOGUE)}.",
        )
    return CATALOGUE[name]


def admit(runtime: Runtime, model: Model) -> Api:
    """Returns the API in which the runtime will call the model."""
    entry = runtime.entry
    if model.api is not None and model.api not in entry.apis:
        raise RunError(
            "policy-denied",
            f"{entry.title} does not speak the API of {model.spec}, and the gateway does not translate.",
            f"Use a model that starts with {' or '.join(f'{api}:' for api in entry.apis)}, or another runtime.",
        )
    if runtime.problem:
        raise RunError(
            "runtime-not-ready", f"{entry.title} {runtime.problem}.", f"Run `terret runtime add {entry.name}`."
        )
    return model.api or entry.apis[0]
