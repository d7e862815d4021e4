"""Reading a context's `context.yaml` and template."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from terret.base.errors import TerretError
from terret.base.yaml_text import parse_yaml

MANIFEST = "context.yaml"
TEMPLATE = "template.md"
NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
FACTS = "{{ facts }}"
PLAIN_TEMPLATE = FACTS

COLLECTORS = {
    "repo-map": "The files that best match the query, or else the most central, with their symbols.",
    "source-excerpt": "The lines that matter in the best files.",
    "git-diff-context": "The changes of this branch and worktree.",
    "changed-symbols": "The definitions that those changes add, alter or remove.",
    "dependency-impact": "The files and tests that depend on the given or changed files.",
    "build-summary": "The errors of the latest job that built or checked the code.",
    "test-summary": "The failures of the latest job that ran tests.",
    "project-context": "Languages, layout, commands and the rules that apply.",
    "task-state": "The given task, or else those that are ready.",
    "active-capabilities": "The skills, personas and MCP servers that are active.",
}
LIMITS = {
    "maxTokens": 4000,
    "maxFiles": 25,
    "maxSymbols": 6,
    "maxExcerpts": 6,
    "maxSourceExcerptLines": 40,
    "maxDiffLines": 200,
    "maxErrors": 20,
    "maxRuleLines": 40,
    "maxCommandSeconds": 30,
}
_INPUTS = ("query", "path", "task", "base")
_ACTIVATIONS = ("on-demand", "session-start", "on-failure")
_KEYS = ("name", "version", "description", "inputs", "output", "limits", "activation")


@dataclass(frozen=True)
class Output:
    """One section of a bundle."""

    name: str
    share: int = 1
    """Its part of the budget, against the other sections' shares."""
    command: str | None = None
    """What a project's own collector runs. Without one, `name` is a built-in collector."""


@dataclass(frozen=True)
class Definition:
    name: str
    version: int
    description: str
    output: tuple[Output, ...]
    inputs: Mapping[str, str] = field(default_factory=dict)
    """For each input that it uses, `required` or `optional`."""
    limits: Mapping[str, int] = field(default_factory=LIMITS.copy)
    activation: str = "on-demand"
    template: str = PLAIN_TEMPLATE
    folder: str = ""
    """From the repository's root. Empty for a built-in context."""

    @property
    def runs_command(self) -> bool:
        return any(output.command for output in self.output)

    def has(self, collector: str) -> bool:
        return any(output.name == collector for output in self.output)


def parse_definition(manifest: str, template: str | None, name: str, folder: str = "") -> Definition:
    """`name` is that of the context's folder. Raises TerretError."""
    place = f"{folder or name}/{MANIFEST}"
    try:
        record = _mapping(parse_yaml(manifest, place), "the file", _KEYS)
        _require(record.get("name", name) == name, f"`name` must be {name}, as its folder is named")
        description, activation = record.get("description"), record.get("activation", "on-demand")
        _require(isinstance(description, str) and description.strip(), "`description` must be text")
        _require(activation in _ACTIVATIONS, f"`activation` must be one of {', '.join(_ACTIVATIONS)}")
        inputs = _mapping(record.get("inputs") or {}, "`inputs`", _INPUTS)
        _require(all(need in ("required", "optional") for need in inputs.values()), "an input is required or optional")
        limits = _mapping(record.get("limits") or {}, "`limits`", tuple(LIMITS))
        return Definition(
            name,
            _number(record.get("version", 1), "version", 1),
            " ".join(str(description).split()),
            _outputs(record.get("output")),
            inputs,
            LIMITS | {key: _number(value, key, int(key == "maxTokens")) for key, value in limits.items()},
            activation,
            PLAIN_TEMPLATE if template is None else template,
            folder,
        )
    except ValueError as error:
        raise TerretError("bad-context", f"{place}: {error}.", "Correct it. docs/context.md has an example.") from None


def _outputs(value: Any) -> tuple[Output, ...]:
    _require(isinstance(value, list) and value, "`output` must list the collectors")
    outputs = []
    for entry in value:
        keys = ("collector", "share", "command")
        record = {"collector": entry} if isinstance(entry, str) else _mapping(entry, "an entry of `output`", keys)
        name, command = record.get("collector"), record.get("command")
        _require(isinstance(name, str) and NAME.fullmatch(name), "a `collector` is a name such as repo-map")
        if command is None:
            _require(name in COLLECTORS, f"{name} needs a `command`, or must be one of {', '.join(COLLECTORS)}")
        else:
            _require(isinstance(command, str) and command.strip() and "\0" not in command, "a `command` must be text")
            _require(name not in (*COLLECTORS, "files", "lines"), f"the name {name} is taken, so choose another")
        outputs.append(Output(str(name), _number(record.get("share", 1), "share", 1), command))
    _require(len({output.name for output in outputs}) == len(outputs), "`output` names a collector twice")
    return tuple(outputs)


def _mapping(value: Any, what: str, keys: tuple[str, ...]) -> dict[str, Any]:
    _require(isinstance(value, dict), f"{what} must be a mapping of {', '.join(keys)}")
    for key in value:
        _require(key in keys, f"{what} has the unknown key {key!r}; the keys are {', '.join(keys)}")
    return dict(value)


def _number(value: Any, key: str, least: int) -> int:
    value = int(value) if isinstance(value, str) and value.isdecimal() else value
    _require(type(value) is int and least <= value <= 10**7, f"`{key}` must be a whole number from {least} to 10000000")
    return int(value)


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
