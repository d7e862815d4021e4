"""A project's files as they are now, held in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from terret.backends.dependencies import Dependency, find_dependencies
from terret.backends.listing import list_repository
from terret.base.git import find_project, find_repository
from terret.experiments.files import Files, read_files, read_project


@dataclass(frozen=True)
class Project:
    root: Path
    files: Files
    dependencies: tuple[Dependency, ...]


def root_around(folder: Path) -> Path | None:
    return find_repository(folder).root if find_project(folder) else None


def read_working_tree(folder: Path, wanted: Callable[[str], bool]) -> Project:
    """The repository around `folder`, uncommitted and untracked files included, or else the folder itself."""
    if (root := root_around(folder)) is None:
        files, installed = read_project(folder)
        return Project(folder, {path: file for path, file in files.items() if wanted(path)}, installed)
    listing = list_repository(find_repository(root))
    dependencies = tuple(find_dependencies(root, listing, Path()))
    left_out = tuple(f"{dependency.path}/" for dependency in dependencies)
    paths = (path for path in listing.files if wanted(path) and not path.startswith(left_out))
    return Project(root, read_files(root, paths), dependencies)
