"""A project's installed dependencies, which a sandbox sees in place and never changes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terret.backends.listing import Listing
from terret.base.files import crosses_link

Kind = Literal["python", "node", "build", "vendored", "version"]

_BESIDE: dict[str, dict[str, Kind]] = {
    "package.json": {"node_modules": "node"},
    "Cargo.toml": {"target": "build"},
    "go.mod": {"vendor": "vendored"},
    "composer.json": {"vendor": "vendored"},
}
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
# setuptools-scm, hatch-vcs and their like write one of these at installation, and the package imports it.
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")


@dataclass(frozen=True)
class Dependency:
    path: str
    """From the repository's root."""
    kind: Kind

    def is_in(self, root: Path) -> bool:
        """An applied patch may have changed what lies there since it was found."""
        if self.kind == "version":
            return not crosses_link(root, self.path) and (root / self.path).is_file()
        return (root / self.path).is_dir()


def find_dependencies(root: Path, listing: Listing, folder: Path) -> list[Dependency]:
    """Folders that git does not track, beside a manifest, in the root or in the working folder; and version files."""
    found: dict[str, Kind] = {"node_modules": "node"}
    python_projects = {"", *(place.as_posix() for place in [folder, *folder.parents][:-1])}
    for path in listing.files:
        parent, _, name = path.rpartition("/")
        if name in _BESIDE:
            found |= {os.path.join(parent, child): kind for child, kind in _BESIDE[name].items()}
        elif name in _PYTHON_MANIFESTS:
            python_projects.add(parent)
    for project in python_projects:
        for name in os.listdir(root / project):
            if os.path.isfile(f"{root}/{project}/{name}/pyvenv.cfg"):
                found[os.path.join(project, name)] = "python"
    dependencies: list[Dependency] = []
    for path in sorted(path for path in found if (root / path).is_dir()):
        inside_another = any(path.startswith(f"{outer.path}/") for outer in dependencies)
        if not inside_another and _is_installed(root, listing, Dependency(path, found[path])):
            dependencies.append(Dependency(path, found[path]))
    return [*dependencies, *_version_files(root, listing, dependencies)]


def _version_files(root: Path, listing: Listing, folders: list[Dependency]) -> list[Dependency]:
    """Those that git ignores, in the project's own Python packages. A link could lead to any other ignored file."""
    installed = tuple(f"{folder.path}/" for folder in folders)
    packages = (path.removesuffix("__init__.py") for path in listing.files if path.endswith("/__init__.py"))
    paths = (package + name for package in packages if not package.startswith(installed) for name in _VERSION_FILES)
    present = {path for path in paths if os.path.isfile(f"{root}/{path}") and not os.path.islink(f"{root}/{path}")}
    return [Dependency(path, "version") for path in sorted(present.difference(listing.files))]


def _is_installed(root: Path, listing: Listing, dependency: Dependency) -> bool:
    """A tracked folder is content. A link that is not ignored could have come from a patch, and lead anywhere."""
    inside = f"{dependency.path}/"
    if (root / dependency.path).is_symlink():
        return dependency.path not in listing.files
    holders = listing.files if dependency.kind == "vendored" else listing.tracked
    return dependency.path not in listing.tracked and not any(path.startswith(inside) for path in holders)


def nearest_environment(dependencies: list[Dependency], folder: Path) -> Dependency | None:
    """The Python environment for work in `folder`: the closest one above it, `.venv` before other names."""
    above = [d for d in dependencies if d.kind == "python" and folder.is_relative_to(Path(d.path).parent)]
    return max(above, key=lambda d: (d.path.count("/"), Path(d.path).name == ".venv"), default=None)


def editable_folders(root: Path, environment: Dependency) -> list[Path]:
    """The folders of the repository, relative to its root, from which an environment imports editable installs."""
    folders = []
    for file in sorted((root / environment.path).glob("lib/python*/site-packages/*.pth")):
        for line in os.fsdecode(file.read_bytes()).splitlines():
            if Path(line).is_relative_to(root):
                folders.append(Path(line).relative_to(root))
            elif "__editable__" in line:
                folders.append(Path(environment.path).parent)
    return folders
