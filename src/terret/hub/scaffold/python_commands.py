"""The commands of a Python project: only for tools that it declares or configures."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from terret.hub.scaffold.packages import Package, requirement_name
from terret.hub.scaffold.survey import Survey, strings, table

_CONFIGURATION = {
    "pytest": ("pytest.ini", "conftest.py", "tests/conftest.py"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
}
_EXTRAS = "optional-dependencies"
_REQUIREMENTS = ("requirements-dev.txt", "dev-requirements.txt", "requirements/dev.txt", "requirements.txt")


def python_commands(survey: Survey, package: Package) -> Iterator[tuple[str, str]]:
    """Pairs of a purpose and a command."""
    project = _Project(survey, package)
    if set_up := project.set_up():
        yield "Set up", set_up
    if test := project.run("pytest") or project.tests_by_their_form():
        yield "Test", test
    if survey.find(package.folder, "tox.ini") or table(project.data, "tool", "tox"):
        yield "Test every environment", project.run("tox") or "tox"
    elif survey.find(package.folder, "noxfile.py"):
        yield "Test every environment", project.run("nox") or "nox"
    if lint := project.run("ruff", "check .") or project.run("flake8"):
        yield "Lint", lint
    if formatter := project.run("black", ".") or (project.formats_with_ruff() and project.run("ruff", "format .")):
        yield "Format", formatter
    if types := project.run("mypy", project.mypy_arguments()) or project.run("pyright"):
        yield "Type check", types


class _Project:
    def __init__(self, survey: Survey, package: Package) -> None:
        self.survey, self.package, self.folder = survey, package, package.folder
        self.data = survey.data(survey.find(self.folder, "pyproject.toml"))
        self.requirements = survey.find(self.folder, *_REQUIREMENTS)

    def set_up(self) -> str | None:
        if self.package.manager != "pip":
            return "uv sync" if self.package.manager == "uv" else f"{self.package.manager} install"
        group, extra = self._holder("pytest", "dependency-groups"), self._holder("pytest", "project", _EXTRAS)
        parts = []
        if table(self.data, "project") or "build-system" in self.data or self.survey.find(self.folder, "setup.py"):
            parts.append(f"-e {shlex.quote(f'.[{extra}]')}" if extra and not group else "-e .")
        if group:
            parts.append(f"--group {shlex.quote(group)}")
        elif self.requirements and not extra:
            parts.append(f"-r {posixpath.relpath(self.requirements, self.folder or '.')}")
        return f"python -m pip install {' '.join(parts)}" if parts else None

    def run(self, tool: str, arguments: str = "") -> str | None:
        """The command that runs `tool` in the project's environment, if the project uses it."""
        group, extra = self._holder(tool, "dependency-groups"), self._holder(tool, "project", _EXTRAS)
        declared = group or extra or tool in self.package.requires or self._is_declared_elsewhere(tool)
        configured = tool in table(self.data, "tool") or self.survey.find(self.folder, *_CONFIGURATION.get(tool, ()))
        if not declared and not configured:
            return None
        command, manager = f"{tool} {arguments}".strip(), self.package.manager
        if manager != "uv":
            return command if manager == "pip" else f"{manager} run {command}"
        if group:
            return f"uv run {command}" if group in self._default_groups() else f"uv run --group {group} {command}"
        if extra:
            return f"uv run --extra {extra} {command}"
        return f"uv run {command}" if declared else f"uv run --with {tool} {command}"

    def tests_by_their_form(self) -> str | None:
        """For a project that names no test runner."""
        files = [path for path in self.survey.below(self.folder) if re.search(r"(?:^|/)test_[^/]*\.py$", path)]
        if not files:
            return None
        manager = self.package.manager
        prefix = "" if manager == "pip" else f"{manager} run "
        texts = [self.survey.text(path) for path in files[:20]]
        if any(re.search(r"^(?:import pytest|(?:async )?def test_)", text, re.MULTILINE) for text in texts):
            return "uv run --with pytest pytest" if manager == "uv" else f"{prefix}pytest"
        if self.survey.find(self.folder, "manage.py"):
            return f"{prefix}python manage.py test"
        start = posixpath.relpath(
            posixpath.commonpath([posixpath.dirname(f) for f in files]) or ".", self.folder or "."
        )
        return f"{prefix}python -m unittest discover -s {shlex.quote(start)}" if "unittest" in texts[0] else None

    def formats_with_ruff(self) -> bool:
        """Many projects lint with ruff and do not format with it, where it would rewrite every file."""
        hooks = self.survey.text(self.survey.find_above(self.folder, ".pre-commit-config.yaml"))
        own = self.survey.data(self.survey.find(self.folder, *_CONFIGURATION["ruff"]))
        workflows = (self.survey.text(path) for path in self.survey.below(".github/workflows"))
        configured = "format" in own or "format" in table(self.data, "tool", "ruff")
        return configured or "ruff-format" in hooks or any("ruff format" in text for text in workflows)

    def mypy_arguments(self) -> str:
        ini = self.survey.text(self.survey.find(self.folder, *_CONFIGURATION["mypy"]))
        if {"files", "packages"} & table(self.data, "tool", "mypy").keys() or re.search(
            r"(?m)^(files|packages)\b", ini
        ):
            return ""
        tops = ("src", self.package.name.replace("-", "_"))
        return next((top for top in tops if top and self.survey.below(posixpath.join(self.folder, top))), ".")

    def _holder(self, tool: str, *keys: str) -> str | None:
        """The group or extra that installs `tool`. One that is installed by default is preferred."""
        groups = table(self.data, *keys)
        holders = [name for name in groups if re.fullmatch(r"[\w.-]+", name) and tool in _members(groups, name)]
        return min(holders, key=lambda name: (name not in self._default_groups(), "test" not in name), default=None)

    def _default_groups(self) -> list[str]:
        chosen = table(self.data, "tool", "uv").get("default-groups", ["dev"])
        return list(table(self.data, "dependency-groups")) if chosen == "all" else strings(chosen)

    def _is_declared_elsewhere(self, tool: str) -> bool:
        poetry = table(self.data, "tool", "poetry")
        names = [
            *strings(table(self.data, "tool", "uv").get("dev-dependencies")),
            *table(poetry, "dev-dependencies"),
            *(name for group in table(poetry, "group").values() for name in table(group, "dependencies")),
            *(self.survey.text(self.requirements).splitlines() if self.package.manager == "pip" else ()),
        ]
        return tool in map(requirement_name, names)


def _members(groups: dict[str, Any], name: str) -> set[str]:
    """What a group installs, with the groups that it includes."""
    found: set[str] = set()
    queue = [name]
    for current in queue:
        items = groups.get(current)
        found.update(map(requirement_name, strings(items)))
        included = strings([table(item).get("include-group") for item in items] if isinstance(items, list) else [])
        queue.extend(group for group in included if group not in queue)
    return found
