"""The published JSON Schemas, and what a document does against them, in words."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from terret.base.errors import TerretError
from terret.control.store import Kind

if TYPE_CHECKING:
    from jsonschema import ValidationError

API_VERSION = "terret.dev/v1alpha1"
KINDS: tuple[Kind, ...] = get_args(Kind)

Field = tuple[str | int, ...]

_SPELLINGS: dict[str, Kind] = {
    **{kind.lower(): kind for kind in KINDS},
    "sympoziumpolicy": "Policy",
    "runtime": "AgentRuntime",
    "run": "AgentRun",
    "session": "HarnessSession",
}
_TYPES = {"object": "a mapping", "array": "a list", "string": "text", "integer": "a whole number", "number": "a number"}


class FieldError(Exception):
    """A fault in one field of a document. `problem` goes on from the field's name."""

    def __init__(self, field: Field, problem: str, next: str) -> None:
        self.field, self.problem, self.next = field, problem, next


def kind_named(text: str) -> Kind:
    """Takes a kind as people type it: in any case, singular or plural."""
    word = text.lower()
    if kind := _SPELLINGS.get(word) or _SPELLINGS.get(re.sub("ies$", "y", word).removesuffix("s")):
        return kind
    raise TerretError("unknown-kind", f"There is no kind {text!r}.", f"Use one of: {', '.join(KINDS)}.")


def schema_of(kind: Kind) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((Path(__file__).with_name("schemas") / f"{kind}.json").read_bytes())
    return schema


def faults(kind: Kind, document: Any) -> Iterator[FieldError]:
    from jsonschema import Draft202012Validator, validators

    validator = validators.extend(Draft202012Validator, {"pattern": _pattern})(schema_of(kind))  # type: ignore[no-untyped-call]
    for error in validator.iter_errors(document):
        yield from _explain(error, f"See `terret resource schema {kind}`.")


def essentials(value: Any, schema: Mapping[str, Any]) -> Any:
    """A copy of a valid value, without the unsupported fields, which the schema lets through only when empty."""
    if isinstance(value, dict):
        fields = {key: schema.get("properties", {}).get(key, {}) for key in value}
        return {key: essentials(value[key], field) for key, field in fields.items() if not _unsupported(field)}
    if isinstance(value, list):
        return [essentials(item, schema.get("items", {})) for item in value]
    return int(value) if schema.get("type") == "integer" else value


def _unsupported(schema: Mapping[str, Any]) -> bool:
    return schema.get("title") == "unsupported"


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator["ValidationError"]:
    """In JSON Schema, unlike Python, `$` does not match before a last newline."""
    from jsonschema import ValidationError

    if isinstance(value, str) and not re.search(re.sub(r"\$$", r"\\Z", pattern), value):
        yield ValidationError(f"does not match {pattern}")


def _explain(error: "ValidationError", advice: str) -> Iterator[FieldError]:
    schema: Any = error.schema
    value: Any = error.instance
    field = tuple(error.absolute_path)
    if _unsupported(schema):
        yield FieldError(field, "is not supported", f"Remove it. {schema['description']}")
    elif error.validator == "additionalProperties":
        known = [key for key, child in schema["properties"].items() if not _unsupported(child)]
        for key in (key for key in value if key not in schema["properties"]):
            near = difflib.get_close_matches(key, known, n=1, cutoff=0.7)
            hint = f"Did you mean {near[0]}?" if near else f"Remove it. The fields here are {', '.join(known)}."
            yield FieldError((*field, key), "is not a field that Terret knows", hint)
    elif error.validator == "required":
        yield from (FieldError((*field, key), "is missing", advice) for key in schema["required"] if key not in value)
    else:
        shown = repr(value) if isinstance(value, str) else json.dumps(value, default=str)
        yield FieldError(field, f"must be {_expectation(error)}, not {shown[:80]}", advice)


def _expectation(error: "ValidationError") -> str:
    schema: Any = error.schema
    rule: Any = error.validator_value
    if "title" in schema:
        return str(schema["title"])
    match error.validator:
        case "type":
            return " or ".join(
                _TYPES.get(name, "true or false") for name in ([rule] if isinstance(rule, str) else rule)
            )
        case "enum":
            return ("one of " if len(rule) > 1 else "") + ", ".join(rule)
        case "minItems" | "minLength":
            return "left out or filled in"
        case "exclusiveMinimum":
            return f"more than {rule}"
        case _:
            return f"at {'least' if error.validator == 'minimum' else 'most'} {rule}"
