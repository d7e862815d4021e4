"""Keeping what came after a task's commit out of the dependency folders that its agent sees."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from terret.backends.dependencies import Dependency
from terret.base.errors import TerretError
from terret.base.git import git, split_paths
from terret.base.json_text import parse_json
from terret.base.text import read_text
from terret.context.roles import role_of


def without_later_work(root: Path, dependencies: Sequence[Dependency]) -> tuple[Dependency, ...]:
    """Leaves out build folders, and refuses dependencies that hold a copy of the project as it is today."""
    paths = split_paths(git(root, "ls-files", "-z"))
    for dependency in dependencies:
        folder = (root / dependency.path).resolve()
        for copy in _INSTALLED_AS.get(dependency.kind, lambda *_: ())(root, paths, folder):
            if copy.exists() and not _leads_to_source(copy.resolve(), root, folder):
                raise TerretError(
                    "installed-copy",
                    f"{copy} is an installed copy of the project, in which an agent could read a task's solution.",
                    "Uninstall it, or install it as a link to the source: `pip install -e .` or `uv sync`.",
                )
    return tuple(dependency for dependency in dependencies if dependency.kind != "build")


def _leads_to_source(real: Path, root: Path, dependency: Path) -> bool:
    return real.is_relative_to(root) and not real.is_relative_to(dependency)


def _python_places(_root: Path, paths: list[str], environment: Path) -> Iterator[Path]:
    modules = {path for path in paths if path.endswith(".py") and role_of(path) == "source"}
    names = set()
    for path in modules:
        top = Path(path).parent
        while top.name and f"{top}/__init__.py" in modules:
            top = top.parent
        if top != Path(path).parent or top == Path() or top.name == "src":
            names.add(Path(path).relative_to(top))
        if "src" in (parts := Path(path).parts):  # a namespace package has no __init__.py
            names.add(Path(*parts[parts.index("src") + 1 :]))
    # An empty __init__.py is common to all the members of a namespace.
    for site in environment.glob("lib/python*/site-packages"):
        for file in (site / name for name in sorted(names)):
            if file.is_file() and file.stat().st_size:
                yield file


def _node_places(root: Path, paths: list[str], modules: Path) -> Iterator[Path]:
    for path in (path for path in paths if Path(path).name == "package.json" and role_of(path) != "fixture"):
        with contextlib.suppress(TerretError, ValueError, LookupError, TypeError):
            yield modules / parse_json(read_text(root / path), path)["name"] / "package.json"


_INSTALLED_AS = {"python": _python_places, "node": _node_places}
