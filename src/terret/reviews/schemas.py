"""The pieces of JSON Schema from which the reviewing roles' typed results are made."""

from collections.abc import Mapping
from typing import Any

SEVERITIES = ("blocker", "important", "suggestion")
"""The worst first."""
TEXT = {"type": "string", "pattern": r"\S"}


def list_of(**keys: Mapping[str, Any]) -> dict[str, Any]:
    """A list of objects that each have all of these keys."""
    return {"type": "array", "items": {"type": "object", "required": list(keys), "properties": keys}}
