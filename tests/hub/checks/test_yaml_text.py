"""YAML as people and programs write it."""

import pytest

from terret.base.errors import TerretError
from terret.base.yaml_text import parse_yaml


@pytest.mark.parametrize(("text", "value"), [('"\\ud83d\\ude00"', "\U0001f600"), ("[b:]", [{"b": None}])])
def test_what_only_libyaml_refuses_is_read(text, value):
    assert parse_yaml(f"a: {text}", "a.yaml") == {"a": value}


def test_an_error_names_its_line_and_its_cause():
    with pytest.raises(TerretError, match=r"a\.yaml:2 .* alias 'x'"):
        parse_yaml("a: 1\nb: *x", "a.yaml")


@pytest.mark.parametrize(
    "text", ["[" * 50_000, "&a [*a]", '["\\ud800", &a [*a]]'], ids=["deep", "loop", "both parsers"]
)
def test_what_expands_without_bound_is_refused(text):
    with pytest.raises(TerretError, match=r"expands|nested"):
        parse_yaml(text, "a.yaml")
