"""promptfoo's deterministic assertions on text. Each takes what was written, and returns a test of a text."""

import contextlib
import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from jsonschema import Draft7Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from terret.base.yaml_text import parse_yaml
from terret.experiments.evals.forms import bad_suite
from terret.experiments.evals.templates import as_text
from terret.experiments.grading import GraderError

TextTest = Callable[[str], bool]
_DEFAULT_DISTANCE = 5


def one_text(value: Any) -> str:
    if type(value) not in (str, int, float) or value == "":
        raise bad_suite("Its value must be a text that is not empty, or a number.", "Put it in quotes.")
    return str(value)


def texts(value: Any) -> list[str]:
    items = value
    if isinstance(value, str):
        try:
            items = [item.strip() for item in next(csv.reader([value.strip()], skipinitialspace=True))]
        except csv.Error:
            raise bad_suite("Its value cannot be split at its commas.", "Write it as a list.") from None
    if not isinstance(items, list) or not items:
        raise bad_suite("Its value must be a list that is not empty.")
    return [one_text(item) for item in items]


def _equals(value: Any, _threshold: float | None) -> TextTest:
    if isinstance(value, dict | list):
        return lambda text: any(_same(found, value) for found in _whole_json(text))
    wanted = value if isinstance(value, str) else as_text(value) if isinstance(value, bool) else one_text(value)
    return lambda text: text == wanted


def _same(one: Any, other: Any) -> bool:
    """Python's own equality takes true for 1."""
    return Draft7Validator({"const": other}).is_valid(one)


def _contains(
    combine: Callable[[Iterable[bool]], bool] | None, fold: Callable[[str], str], value: Any, _threshold: float | None
) -> TextTest:
    wanted = [fold(item) for item in (texts(value) if combine else [one_text(value)])]
    return lambda text: (combine or all)(item in fold(text) for item in wanted)


def _starts_with(value: Any, _threshold: float | None) -> TextTest:
    wanted = one_text(value)
    return lambda text: text.startswith(wanted)


def _regex(value: Any, _threshold: float | None) -> TextTest:
    try:
        pattern = re.compile(re.sub(r"(?<!\\)\(\?<(?=[A-Za-z_])", "(?P<", one_text(value)))  # JavaScript's named groups
    except (re.error, OverflowError) as error:
        raise bad_suite(f"Its value is no regular expression: {error}.") from None
    return lambda text: pattern.search(text) is not None


def _json(find: Callable[[str], Iterator[Any]], value: Any, _threshold: float | None) -> TextTest:
    schema = parse_yaml(value, "Its value") if isinstance(value, str) else {} if value is None else value
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise bad_suite("Its value must be a JSON Schema, or be left out.")
    kind = validator_for(schema, default=Draft7Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise bad_suite(f"Its value is no JSON Schema: {error.message}.") from None
    validator = kind(schema, registry=Registry())  # without a registry of its own, it would fetch a `$ref`

    def test(text: str) -> bool:
        try:
            return any(map(validator.is_valid, find(text)))
        except (Unresolvable, RecursionError) as error:
            raise GraderError(f"A JSON Schema has a `$ref` that leads out of it, or nowhere: {error}") from None

    return test


def _no_constant(name: str) -> Any:
    raise ValueError(name)


def _whole_json(text: str) -> Iterator[Any]:
    with contextlib.suppress(ValueError, RecursionError):
        yield json.loads(text, parse_constant=_no_constant)


def _json_within(text: str) -> Iterator[Any]:
    """Outermost objects, and lists of them. A bare list, such as the [1] of a footnote, does not count."""
    decoder, end = json.JSONDecoder(parse_constant=_no_constant), 0
    for start in re.finditer(r'\{(?=\s*["}])|\[(?=\s*\{)', text):
        with contextlib.suppress(ValueError, RecursionError):
            if start.start() >= end:
                found, end = decoder.raw_decode(text, start.start())
                yield from [found, *found] if isinstance(found, list) else [found]


def _levenshtein(value: Any, threshold: float | None) -> TextTest:
    wanted, most = one_text(value), _DEFAULT_DISTANCE if threshold is None else threshold
    return lambda text: abs(len(text) - len(wanted)) <= most and _distance(text, wanted) <= most


def _distance(one: str, other: str) -> int:
    row = list(range(len(other) + 1))
    for number, letter in enumerate(one, 1):
        above, row = row, [number]
        for column, against in enumerate(other):
            row.append(min(row[-1] + 1, above[column + 1] + 1, above[column] + (letter != against)))
    return row[-1]


TEXT_CHECKS: dict[str, Callable[[Any, float | None], TextTest]] = {
    "equals": _equals,
    "contains": partial(_contains, None, str),
    "contains-any": partial(_contains, any, str),
    "contains-all": partial(_contains, all, str),
    "icontains": partial(_contains, None, str.lower),
    "icontains-any": partial(_contains, any, str.lower),
    "icontains-all": partial(_contains, all, str.lower),
    "starts-with": _starts_with,
    "regex": _regex,
    "is-json": partial(_json, _whole_json),
    "contains-json": partial(_json, _json_within),
    "levenshtein": _levenshtein,
}
