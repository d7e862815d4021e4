"""The packages that a folder declares, for Python, Node, Go and Rust."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from terret.hub.scaffold.survey import Survey, string, strings, table

_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}


@dataclass(frozen=True)
class Package:
    language: str
    manifest: str
    name: str
    description: str
    version: str
    """Of the language, as the manifest requires it."""
    manager: str
    lock: str | None
    requires: frozenset[str]
    """The names of what it needs when it runs."""
    programs: dict[str, str] = field(default_factory=dict)
    """The commands that it installs, each with its source file."""

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.manifest)


def packages_in(survey: Survey, folder: str) -> list[Package]:
    """The one whose language has the most files comes first."""
    found = [read(survey, path) for names, read in _READERS.items() if (path := survey.find(folder, *names))]
    return sorted(found, key=lambda p: -sum(path.endswith(_ENDINGS[p.language]) for path in survey.below(folder)))


def package_folders(survey: Survey) -> list[str]:
    """Every folder with a package, except samples and other people's code."""
    names = {name for group in _READERS for name in group}
    aside = re.compile(r"(?:^|/)(?:tests?|testdata|_*fixtures_*|[^/]*examples?|templates?|vendor|third_party|\.[^/]+)/")
    paths = [path for path in survey.paths if posixpath.basename(path) in names and not aside.search(path)]
    return sorted({posixpath.dirname(path) for path in paths})


def requirement_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]).lower()


def _python(survey: Survey, manifest: str) -> Package:
    folder = posixpath.dirname(manifest)
    data = survey.data(survey.find(folder, "pyproject.toml"))
    project = table(data, "project") or table(data, "tool", "poetry")
    lock = survey.find_above(folder, *_PYTHON_LOCKS)
    # A lock further up is this package's only if it is a member of that workspace.
    if lock and posixpath.dirname(lock) != folder and not _is_locked(survey, lock, string(project.get("name"))):
        lock = None
    configured = next((name for name in ("uv", "poetry") if name in table(data, "tool")), "pip")
    programs = {}
    for name, target in table(project, "scripts").items():
        module = string(target).partition(":")[0].replace(".", "/")
        files = (f"{top}{module}{end}" for top in ("src/", "") for end in (".py", "/__init__.py"))
        if source := survey.find(folder, *files):
            programs[name] = source
    return Package(
        "Python",
        manifest,
        requirement_name(string(project.get("name"))),
        string(project.get("description")),
        string(project.get("requires-python")),
        _PYTHON_LOCKS[posixpath.basename(lock)] if lock else configured,
        lock,
        frozenset(map(requirement_name, [*strings(project.get("dependencies")), *table(project, "dependencies")])),
        programs,
    )


def _is_locked(survey: Survey, lock: str, name: str) -> bool:
    return lock.endswith("uv.lock") and f'\nname = "{requirement_name(name)}"\n' in survey.text(lock)


def _node(survey: Survey, manifest: str) -> Package:
    folder, data = posixpath.dirname(manifest), survey.data(manifest)
    name = string(data.get("name"))
    lock = survey.find_above(folder, *_NODE_LOCKS)
    home = posixpath.dirname(lock) if lock else ""
    declared = string(
        data.get("packageManager") or survey.data(survey.find(home, "package.json")).get("packageManager")
    )
    manager = declared.partition("@")[0]
    if manager in _NODE_LOCKS.values():
        lock = survey.find_above(folder, *(file for file, owner in _NODE_LOCKS.items() if owner == manager))
    elif lock:
        manager = _NODE_LOCKS[posixpath.basename(lock)]
    else:
        manager = "pnpm" if survey.find_above(folder, "pnpm-workspace.yaml") else "npm"
    commands = table(data, "bin") or {name.rpartition("/")[2]: data.get("bin")}
    return Package(
        "Node",
        manifest,
        name,
        string(data.get("description")),
        string(table(data, "engines").get("node")),
        manager,
        lock,
        frozenset([*table(data, "dependencies"), *table(data, "peerDependencies")]),
        {command: source for command, file in commands.items() if (source := survey.find(folder, string(file)))},
    )


def _go(survey: Survey, manifest: str) -> Package:
    folder, text = posixpath.dirname(manifest), survey.text(manifest)
    module, version = (re.search(rf'^{key}\s+"?([^\s"]+)', text, re.MULTILINE) for key in ("module", "go"))
    mains = [survey.find(place, "main.go") for place in survey.folders_in(posixpath.join(folder, "cmd"))]
    return Package(
        "Go",
        manifest,
        module[1] if module else "",
        "",
        version[1] if version else "",
        "go",
        survey.find(folder, "go.sum"),
        frozenset(re.findall(r"^(?:require)?[ \t]+(\S+) v\S+$", text, re.MULTILINE)),
        {main.split("/")[-2]: main for main in mains if main},
    )


def _rust(survey: Survey, manifest: str) -> Package:
    folder, data = posixpath.dirname(manifest), survey.data(manifest)
    package = table(data, "package")
    name = string(package.get("name"))
    listed = data["bin"] if isinstance(data.get("bin"), list) else [{}]
    commands = {string(table(b).get("name")) or name: string(table(b).get("path")) or "src/main.rs" for b in listed}
    return Package(
        "Rust",
        manifest,
        name,
        string(package.get("description")),
        string(package.get("rust-version")) or string(table(data, "workspace", "package").get("rust-version")),
        "cargo",
        survey.find_above(folder, "Cargo.lock"),
        frozenset(table(data, "dependencies")),
        {command: source for command, file in commands.items() if (source := survey.find(folder, file))},
    )


_READERS: dict[tuple[str, ...], Callable[[Survey, str], Package]] = {
    ("pyproject.toml", "setup.py", "requirements.txt"): _python,
    ("package.json",): _node,
    ("go.mod",): _go,
    ("Cargo.toml",): _rust,
}
_ENDINGS = {"Python": (".py",), "Node": (".js", ".jsx", ".mjs", ".ts", ".tsx"), "Go": (".go",), "Rust": (".rs",)}
