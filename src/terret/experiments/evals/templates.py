"""Filling in `{{ variables }}`. Jinja reads what is commonly written in promptfoo's Nunjucks."""

import json
from collections.abc import Mapping
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from terret.experiments.evals.forms import bad_suite


class _Unprintable(Undefined):
    """It may be tested for. Printed as nothing, a misspelt name would make `contains` pass."""

    __str__ = StrictUndefined.__str__


def render(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [render(item, variables) for item in value]
    if not isinstance(value, str) or ("{{" not in value and "{%" not in value):
        return value
    environment = ImmutableSandboxedEnvironment(undefined=_Unprintable, keep_trailing_newline=True, finalize=_shown)
    environment.filters["dump"] = as_text
    try:
        return environment.from_string(value).render(variables)
    except Exception as error:  # a template's expressions can raise anything
        advice = "Give it in `vars`, or put braces that are meant as text between {% raw %} and {% endraw %}."
        raise bad_suite(f"{value[:80]!r} cannot be filled in: {error}.", advice) from None


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def _shown(value: Any) -> Any:
    return as_text(value) if isinstance(value, bool | dict | list) else "" if value is None else value
