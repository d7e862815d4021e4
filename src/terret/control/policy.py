"""A Policy's spec as the questions that admission asks of it. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from terret.control.durations import seconds
from terret.gateway.evidence import Budget
from terret.gateway.hosts import parse_host
from terret.language.ir import STANDARD_TOOLS
from terret.runtimes.catalogue import BUILTIN

DEFAULT_POLICY = "default"
ANY = "*"


@dataclass(frozen=True)
class Exemption:
    """Leave for a runtime to go unmetered."""

    reason: str
    subscription: bool


@dataclass(frozen=True)
class Policy:
    name: str | None
    """None for an Agent that names no policy, and where no default is stored."""
    spec: Mapping[str, Any] = field(default_factory=dict)
    missing: bool = False
    """An Agent names it, and it does not exist. That permits nothing."""

    @property
    def max_concurrent(self) -> int | None:
        return self.spec.get("maxConcurrentRuns")

    @property
    def budget(self) -> Budget:
        budget = self.spec.get("budget", {})
        return Budget(budget.get("maxCostUsd"), budget.get("maxTokens"))

    @property
    def timeout(self) -> float | None:
        return seconds(self.spec.get("budget", {}).get("timeout"))

    @property
    def tools(self) -> tuple[str, ...]:
        return permitted_tools(self.spec.get("tools", {}))

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(self.spec.get("egress", {}).get("hosts", ()))

    @property
    def requires_sandbox(self) -> bool:
        """Unless it says otherwise, it does if it limits hosts or tools, which only a sandbox holds an agent to."""
        return bool(self.spec.get("requireSandbox", self._limits))

    @property
    def permits_browser(self) -> bool:
        """It must say so, unless it is a default that limits neither hosts nor tools."""
        return bool(self.spec.get("browser", self.name in (None, DEFAULT_POLICY) and not self._limits))

    @property
    def _limits(self) -> bool:
        return not self.permits_host(ANY) or self.tools != tuple(STANDARD_TOOLS)

    def permits_runtime(self, name: str) -> bool:
        return name == BUILTIN or self._runtime(name) is not None

    def permits_digest(self, name: str, digest: str | None) -> bool:
        pinned = (self._runtime(name) or {}).get("digests")
        return pinned is None or digest in pinned

    def permits_image(self, image: str) -> bool:
        return image.startswith(tuple(self.spec.get("images", [""])))

    def permits_model(self, spec: str) -> bool:
        """A pattern without a provider never matches a script's path."""
        provider, _, name = spec.partition(":")
        spellings = (spec,) if provider == "script" else (spec, name)
        return any(fnmatchcase(text, pattern) for pattern in self.spec.get("models", [ANY]) for text in spellings)

    def permits_host(self, host: str) -> bool:
        listed = (*self.hosts, *self.spec.get("egress", {}).get("onRequest", ()))
        return any(parse_host(pattern).covers(parse_host(host)) for pattern in listed)

    def exception(self, runtime: str) -> Exemption | None:
        entry = _most_specific(self.spec.get("unmetered", []), "runtime", runtime)
        return Exemption(entry["reason"], entry.get("subscription", False)) if entry else None

    def _runtime(self, name: str) -> Mapping[str, Any] | None:
        listed = self.spec.get("runtimes", [])
        return _most_specific([r for r in listed if name != BUILTIN or r["name"] != ANY], "name", name)


def permitted_tools(rule: Mapping[str, Any]) -> tuple[str, ...]:
    """The standard tools that an `allow` and a `deny` list leave."""
    allowed, denied = rule.get("allow", STANDARD_TOOLS), rule.get("deny", ())
    return tuple(tool for tool in STANDARD_TOOLS if tool in allowed and tool not in denied)


def _most_specific(entries: list[dict[str, Any]], key: str, name: str) -> dict[str, Any] | None:
    return next((entry for wanted in (name, ANY) for entry in entries if entry[key] == wanted), None)
