import json

import pytest

from terret.hub.scaffold.commands import commands_in
from terret.hub.scaffold.survey import Survey
from tests.support.user import write_files

PROJECT = '[project]\nname = "a"\n'
UV = {"uv.lock": ""}


def node(**fields):
    return {"package.json": json.dumps({"scripts": {"test": "jest"}, **fields})}


@pytest.mark.parametrize(
    ("files", "purpose", "expected"),
    [
        (node(), "Test", "npm test"),
        (node() | {"package-lock.json": ""}, "Set up", "npm ci"),
        (node() | {"yarn.lock": ""}, "Test", "yarn run test"),
        (node() | {"bun.lock": ""}, "Test", "bun run test"),
        (node(packageManager="pnpm@9.1.0") | {"package-lock.json": ""}, "Test", "pnpm run test"),
        (node(scripts={"test": 'echo "Error: no test specified" && exit 1'}), "Test", None),
        (node(scripts={"test": "jest --watch", "test:unit": "jest"}), "Test", "npm run test:unit"),
        (node(scripts=["test"], bin=3, engines=[]), "Test", None),
        ({"package.json": '\ufeff{\r\n"scripts": {"lint": "x"}}'}, "Lint", "npm run lint"),
        (node() | {"Makefile": "all test: build\n\tjest\n"}, "Test", "make test"),
        ({"Makefile": ".PHONY: test\ntest := 1\nlint: FLAGS = x\ndefine x\ntest:\nendef\n"}, "Test", None),
        ({"Makefile": "lint: FLAGS = x\n"}, "Lint", None),
        ({"Makefile": "install:\n\tuv sync\n"}, "Set up", "make install"),
        ({"Makefile": "install:\n\tcp a /usr/bin\n"}, "Set up", None),
        ({"justfile": "@test *args:\n  pytest\n"}, "Test", "just test"),
        ({"justfile": "test name:\n  pytest\ntest := 'x'\n"}, "Test", None),
        ({"pyproject.toml": PROJECT}, "Test", None),
        (UV | {"pyproject.toml": PROJECT + '[dependency-groups]\nqa = ["pytest"]'}, "Test", "uv run --group qa pytest"),
        (
            UV | {"pyproject.toml": '[dependency-groups]\nqa = ["pytest"]\ndev = [{include-group = "qa"}]'},
            "Test",
            "uv run pytest",
        ),
        (UV | {"pyproject.toml": '[project.optional-dependencies]\nt = ["pytest"]'}, "Test", "uv run --extra t pytest"),
        (UV | {"pyproject.toml": "[tool.ruff]"}, "Lint", "uv run --with ruff ruff check ."),
        ({"pyproject.toml": "[tool.ruff]"}, "Format", None),
        ({"pyproject.toml": "[tool.ruff.format]"}, "Format", "ruff format ."),
        ({"pyproject.toml": '[tool.poetry.group.dev.dependencies]\npytest = "*"'}, "Test", "poetry run pytest"),
        (
            {"pyproject.toml": '[project.optional-dependencies]\nt = ["pytest"]'},
            "Set up",
            "python -m pip install -e '.[t]'",
        ),
        ({"requirements.txt": "pytest==8\n"}, "Set up", "python -m pip install -r requirements.txt"),
        ({"setup.py": "", "tests/test_a.py": "import unittest\n"}, "Test", "python -m unittest discover -s tests"),
        ({"setup.py": "", "tox.ini": ""}, "Test every environment", "tox"),
        ({"pyproject.toml": "[tool.mypy]", "src/a.py": ""}, "Type check", "mypy src"),
        ({"go.mod": "module a\n", ".golangci.yml": ""}, "Lint", "golangci-lint run"),
        ({"Cargo.toml": "[workspace]"}, "Test", "cargo test --workspace"),
        ({"Cargo.toml": '[package]\nname = "a"'}, "Test", "cargo test"),
    ],
)
def test_a_command_is_named_only_as_the_project_has_it(tmp_path, files, purpose, expected):
    write_files(tmp_path, files)
    assert commands_in(Survey(tmp_path, sorted(files)), "").get(purpose) == (expected and [expected])


def test_a_workspace_member_uses_the_workspaces_package_manager(tmp_path):
    files = {"pnpm-lock.yaml": "", "apps/web/package.json": node()["package.json"]}
    write_files(tmp_path, files)
    assert commands_in(Survey(tmp_path, sorted(files)), "apps/web")["Test"] == ["pnpm run test"]
