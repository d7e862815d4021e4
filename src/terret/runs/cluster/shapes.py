"""Checking JSON from the other side against the TypedDict that describes it."""

import functools
import re
from datetime import datetime
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

_hints = functools.cache(get_type_hints)


def fits(value: Any, kind: Any) -> bool:
    """Keys that `kind` does not know are let through. One that ends in `At` holds a timestamp."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(fits(value, each) for each in inner)
    if origin is Literal:
        return isinstance(value, str) and value in inner
    if origin is list:
        return isinstance(value, list) and all(fits(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, inner[1]) for item in value.values())
    if is_typeddict(kind):
        return isinstance(value, dict) and kind.__required_keys__ <= value.keys() and _values_fit(value, _hints(kind))
    return kind is Any or isinstance(value, int | float if kind is float else kind)


def _values_fit(record: dict[str, Any], hints: dict[str, Any]) -> bool:
    known = [(key, value) for key, value in record.items() if key in hints]
    return all(fits(value, hints[key]) and (not key.endswith("At") or _is_time(value)) for key, value in known)


def _is_time(text: str | None) -> bool:
    try:
        return text is None or bool(re.fullmatch(r"2\d{3}-[\d-]{5}T[\d:.]+Z", text) and datetime.fromisoformat(text))
    except ValueError:
        return False
