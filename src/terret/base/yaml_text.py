"""Parsing YAML that people wrote, with bounds on what it may expand to."""

import contextlib
from collections.abc import Iterable
from typing import Any

import yaml

from terret.base.errors import TerretError

MAX_DEPTH = 100
MAX_NODES = 1_000_000

_FAULTS = (yaml.YAMLError, ValueError, AttributeError, LookupError, OverflowError)  # also of bad tags and escapes


def parse_yaml(text: str, name: str) -> Any:
    """Parses one document. Errors name `name` and the line."""
    # libyaml is several times faster, but it refuses JSON's escape for an emoji, and its errors say less.
    if yaml.__with_libyaml__:
        with contextlib.suppress(*_FAULTS):
            _check_size(yaml.parse(text, yaml.CSafeLoader), name)
            return yaml.load(text, yaml.CSafeLoader)
    try:
        _check_size(yaml.parse(text, yaml.SafeLoader), name)
        return yaml.safe_load(text)
    except _FAULTS as error:
        raise _bad_yaml(error, name) from None


def parse_documents(text: str, name: str) -> list[tuple[Any, yaml.Node]]:
    """Each document's value, and the tree as it was written, which knows its lines."""
    try:
        _check_size(yaml.parse(text, yaml.SafeLoader), name)
        return list(zip(yaml.safe_load_all(text), yaml.compose_all(text, yaml.SafeLoader), strict=True))
    except _FAULTS as error:
        raise _bad_yaml(error, name) from None


def _bad_yaml(error: Exception, name: str) -> TerretError:
    mark = getattr(error, "problem_mark", None)
    place = f"{name}:{mark.line + 1}" if mark else name
    problem = getattr(error, "problem", None) or error
    return TerretError(
        "bad-yaml", f"{place} is not valid YAML: {problem}.", "Correct it; quote text that contains `: ` or `#`."
    )


def _check_size(events: Iterable[yaml.Event], name: str) -> None:
    """Counts the nodes as if every alias were written out."""
    total = 0
    anchored: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            anchored[event.anchor] = MAX_NODES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            anchored[anchor] = total - start
        total += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if total > MAX_NODES or len(open_nodes) > MAX_DEPTH:
            raise TerretError(
                "file-too-large",
                f"{name} expands to more than {MAX_NODES:,} values or {MAX_DEPTH} levels.",
                "Remove the nested aliases.",
            )
