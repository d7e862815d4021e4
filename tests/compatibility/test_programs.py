"""A program that was written against one release keeps working in every later one."""

import pytest

from tests.compatibility.snapshot import KEYS, SURFACE, compare, printed_keys
from tests.compatibility.surface import surface


def test_commands_flags_routes_and_python_names_are_as_promised():
    compare(SURFACE, surface())


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_json_keys_are_as_promised(user):
    compare(KEYS, printed_keys(user))
