"""Reading JSON whose shape is not to be trusted."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


def fold(key: str) -> str:
    """One spelling for all that some provider takes as the same key: Gemini reads snake_case, and Go ignores case."""
    return key.casefold().replace("_", "")


def parsed(data: bytes | bytearray) -> Any:
    """None for what is not JSON."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    """The objects of a list. A lone object counts as a list of one, as it does for Gemini."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def spelling(node: Json, name: str) -> str:
    """The key under which `node` holds `name`, or else `name`."""
    if name in node:
        return name
    wanted = fold(name)
    return next((key for key in node if fold(key) == wanted), name)


def member(node: object, *path: str) -> Any:
    """The value at `path`, in any spelling, or None."""
    for name in path:
        parent = mapping(node)
        node = parent.get(spelling(parent, name))
    return node


def count(value: object) -> int:
    """A count, or 0 for anything else."""
    return value if type(value) is int and 0 < value < 2**53 else 0


def strings(value: object) -> Iterator[str]:
    """Every string value, in order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))
