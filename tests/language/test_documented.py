"""The public names, and the examples in the docs."""

import re
import sys

import pytest

import terret
import terret.exec
from tests.support.user import PROJECT, write_files


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_examples_run(user):
    files = {
        "team.harness": block("language.md", "harness"),
        "skills/house-style/SKILL.md": block("language.md", "markdown"),
        "skills/house-style/naming.md": "Names.",
    }
    write_files(user.folder, files | {"loop.harness": block("workflows.md", "harness")})
    assert user.json("compile", "loop.harness") == {"ok": True, "diagnostics": []}
    assert user.json("compile", "team.harness") == {"ok": True, "diagnostics": []}
    assert user.run(sys.executable, "-c", block("python-api.md", "python")).stdout == block("python-api.md", "text")


@pytest.mark.parametrize("module", [terret, terret.exec])
def test_every_public_name_loads_and_is_documented(module):
    page = (PROJECT / "docs/python-api.md").read_text()
    for name in module.__all__:
        assert getattr(module, name)
        assert f"`{name}" in page
    assert not hasattr(module, "Skill")


def test_importing_loads_nothing_else(user):
    script = """
import sys
before = set(sys.modules)
import terret
print(set(sys.modules) - before)
import terret.exec
print(sorted(name for name in sys.modules if name.startswith("terret")))
"""
    assert user.run(sys.executable, "-c", script).stdout == "{'terret'}\n['terret', 'terret.exec']\n"
