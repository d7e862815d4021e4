"""The file format of scripted models."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from terret.base.errors import TerretError
from terret.base.text import read_text


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Write:
    path: str
    content: str


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Fail:
    status: int


Action = Say | Shell | Write | Call | Fail
_ACTIONS = ("say", "shell", "write", "call", "error")


@dataclass(frozen=True)
class Rule:
    action: Action
    contains: str = ""
    last: str = ""
    step: int | None = None
    delay: float = 0


@dataclass(frozen=True)
class Script:
    path: Path
    rules: tuple[Rule, ...]


class _Mistake(Exception):
    """What is wrong and what to do, before the place is added."""


def load_script(path: Path) -> Script:
    """Reads and checks a script. An error names the file, the rule and the field."""
    return _parsed(read_text(path), path)


@lru_cache(maxsize=4)  # a preview asks once for each runtime
def _parsed(text: str, path: Path) -> Script:
    from terret.base.yaml_text import parse_yaml

    document = parse_yaml(text, str(path))
    place = str(path)
    rules = []
    try:
        entries = _mapping(document, "a script", ("rules",)).get("rules")
        if not isinstance(entries, list) or not entries:
            raise _Mistake("`rules` must be a list of at least one rule", "Write, for example, `rules: [{say: Hi}]`.")
        for number, entry in enumerate(entries, 1):
            place = f"{path}, rule {number}"
            rules.append(_rule(entry))
    except _Mistake as mistake:
        raise TerretError("bad-script", f"{place}: {mistake.args[0]}.", mistake.args[1]) from None
    return Script(path, tuple(rules))


def _rule(entry: object) -> Rule:
    rule = _mapping(entry, "a rule", ("when", *_ACTIONS, "delay"))
    when = _mapping({} if rule.get("when") is None else rule["when"], "`when`", ("contains", "last", "step"))
    step, delay = when.get("step", 0), rule.get("delay", 0)
    if type(step) is not int or step < 0:
        raise _Mistake("`when.step` must be a whole number from 0", "Give the number of tool results so far.")
    if type(delay) not in (int, float) or not 0 <= delay < math.inf:
        raise _Mistake("`delay` must be a number from 0", "Give it in seconds, without a unit.")
    contains, last = (_text(when.get(name, ""), f"when.{name}") for name in ("contains", "last"))
    return Rule(_action(rule), contains, last, when.get("step"), delay)


def _action(rule: dict[str, Any]) -> Action:
    names = [name for name in _ACTIONS if name in rule]
    if len(names) != 1:
        found = " and ".join(f"`{name}`" for name in names) or "none"
        raise _Mistake(f"a rule needs exactly one answer, and this has {found}", f"Give one of {', '.join(_ACTIONS)}.")
    value = rule[names[0]]
    match names[0]:
        case "say":
            return Say(_text(value, "say"))
        case "shell":
            return Shell(_text(value, "shell"))
        case "write":
            write = _mapping(value, "`write`", ("path", "content"))
            return Write(_text(write.get("path"), "write.path"), _text(write.get("content"), "write.content"))
        case "call":
            call = _mapping(value, "`call`", ("tool", "arguments"))
            return Call(_text(call.get("tool"), "call.tool"), _arguments(call.get("arguments", {})))
    if type(value) is not int or not 400 <= value <= 599:
        raise _Mistake("`error` must be an HTTP status from 400 to 599", "Write, for example, `error: 429`.")
    return Fail(value)


def _mapping(value: object, what: str, fields: tuple[str, ...]) -> dict[str, Any]:
    advice = f"The fields of {what} are: {', '.join(fields)}."
    if not isinstance(value, dict):
        raise _Mistake(f"{what} must be a mapping", advice)
    if unknown := [name for name in value if name not in fields]:
        raise _Mistake(f"{what} has no field `{unknown[0]}`", advice)
    return value


def _text(value: object, name: str) -> str:
    if value is None:
        raise _Mistake(f"`{name}` is missing", "Give it as text.")
    if not isinstance(value, str):
        raise _Mistake(f"`{name}` must be text", "Put it in quotes.")
    return value


def _arguments(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Mistake("`call.arguments` must be a mapping", "Write them like `{path: a.py}`.")
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise _Mistake("`call.arguments` holds a value that JSON lacks, such as a date", "Put it in quotes.") from None
    return value
