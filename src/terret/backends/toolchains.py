"""Finding the user's toolchains, so that a sandbox sees them and nothing else of the home."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from terret.backends.own_python import interpreter
from terret.backends.sandbox import Mount
from terret.backends.system import SYSTEM_FOLDERS
from terret.base.locations import terret_home

# A variable that moves the folder, its default in the home, and the parts that are shown. Folders that also hold
# tokens (~/.cargo, ~/.m2, ~/.local) are never shown whole.
_ROOTS: tuple[tuple[str, str, tuple[str, ...]], ...] = (
    ("PYENV_ROOT", ".pyenv", (".",)),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", (".",)),
    ("RUSTUP_HOME", ".rustup", (".",)),
    ("CARGO_HOME", ".cargo", ("bin", "registry", "git/checkouts")),
    ("GOPATH", "go", ("bin", "pkg/mod")),
    ("GOMODCACHE", "go/pkg/mod", (".",)),
    ("NVM_DIR", ".nvm", ("versions", "alias")),
    ("VOLTA_HOME", ".volta", ("bin", "tools")),
    ("COREPACK_HOME", ".cache/node/corepack", (".",)),
    ("PNPM_HOME", ".local/share/pnpm", (".tools", "global")),
    ("BUN_INSTALL", ".bun", ("bin", "install")),
    ("ASDF_DATA_DIR", ".asdf", ("bin", "lib", "shims", "installs", "plugins")),
    ("MISE_DATA_DIR", ".local/share/mise", ("shims", "installs")),
    ("RBENV_ROOT", ".rbenv", (".",)),
    ("SDKMAN_DIR", ".sdkman", ("candidates",)),
    ("", ".m2", ("repository",)),
    ("", ".tool-versions", (".",)),
)
_PASSED_ON = ("PYENV_VERSION", "RUSTUP_TOOLCHAIN", "GOROOT", "JAVA_HOME", "TZ", "LANG", "LC_ALL")
_PROGRAMS = frozenset(
    (
        *("python", "python3", "pip", "uv", "uvx", "pytest", "poetry", "pdm", "hatch", "tox", "nox", "ruff", "mypy"),
        *("node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "go", "gofmt", "golangci-lint", "cargo", "rustc"),
        *("java", "javac", "mvn", "gradle", "ruby", "bundle", "zig", "cc", "gcc", "g++", "clang", "clang++"),
        *("make", "cmake", "ninja", "meson", "just", "task", "git", "rg", "fd", "jq", "mise", "asdf"),
    )
)
_INSTALLATION_MARKS = (
    *("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "lib/node_modules", "include/node", "pkg/tool"),
    *("lib/rustlib", "lib/jvm.cfg", "bin/m2.conf", "lib/gradle-*.jar", "lib/ruby", "share/cmake-*", "lib/clang"),
)
_TOKEN_FILES = ("etc/npmrc", "etc/gitconfig", "etc/gemrc", ".condarc", "pip.conf", "conf/settings.xml")
_MAX_LINKS = 20


@dataclass(frozen=True)
class Toolchains:
    mounts: tuple[Mount, ...]
    env: Mapping[str, str]
    """PATH, cut down to the folders that a sandbox sees, and the variables that locate toolchains."""


def find_toolchains(environ: Mapping[str, str], repository: Path, interpreters: Sequence[Path]) -> Toolchains:
    """`interpreters` are programs that the project's own environments need, whether or not PATH leads to them."""
    home = Path(environ.get("HOME") or Path.home())
    finder = _Finder(home, repository)
    env = {name: environ[name] for name in _PASSED_ON if name in environ}
    for variable, default, parts in _ROOTS:
        root = Path(environ.get(variable) or home / default)
        for part in parts:
            finder.show(root / part)
        if environ.get(variable):
            env[variable] = environ[variable]
    for packages in sorted((home / ".local/lib").glob("python3*")):
        finder.show(packages)
    finder.show_own_python()
    finder.show_cache(Path(environ.get("GOCACHE") or home / ".cache/go-build"), home / ".cache/go-build")
    for variable in ("GOROOT", "JAVA_HOME"):
        if variable in env:
            finder.show(Path(env[variable]))
    for program in interpreters:
        finder.show_program(program, alone=False)
    folders = [
        Path(entry) for entry in dict.fromkeys(environ.get("PATH", "").split(os.pathsep)) if os.path.isabs(entry)
    ]
    path = [str(folder) for folder in folders if finder.show_path_entry(folder)]
    env["PATH"] = os.pathsep.join(dict.fromkeys([*path, "/usr/local/bin", "/usr/bin", "/bin"]))
    return Toolchains(tuple(finder.mounts), env)


class _Finder:
    def __init__(self, home: Path, repository: Path) -> None:
        self.mounts: list[Mount] = []
        self._repository = repository
        self._shown = list(SYSTEM_FOLDERS)
        self._private = [place.resolve() for place in (home / ".local/share", home, repository, terret_home())]
        self._hide_tokens(Path("/usr"))
        self._hide_tokens(Path("/usr/local"))

    def show(self, path: Path) -> None:
        if path.is_absolute() and os.path.exists(path) and not self._sees(path) and self._may_show(path):
            self._shown.append(path)
            self.mounts.append(Mount(path, path))

    def show_own_python(self) -> None:
        """Every sandbox starts with it. If its prefix holds private files too, as ~/.local does, only parts show."""
        program = interpreter()
        for prefix in dict.fromkeys((Path(sys.base_prefix), program.parents[1])):
            if self._may_show(prefix) and not self._sees(prefix):
                self.show(prefix)
                self._hide_tokens(prefix)
        for part in (program, Path(os.__file__).parent, *program.parents[1].glob("lib*/libpython*")):
            self.show(part)

    def show_cache(self, source: Path, target: Path) -> None:
        if source.is_absolute() and os.path.isdir(source) and self._may_show(source):
            self.mounts.append(Mount(source, target, "cache"))

    def show_path_entry(self, folder: Path) -> bool:
        """Shows the toolchains in one folder of PATH, and says whether a sandbox can use the folder."""
        try:
            programs = _PROGRAMS.intersection(os.listdir(folder))
        except OSError:
            return False
        for name in sorted(programs):
            self.show_program(folder / name, alone=True)
        return bool(programs) or self._sees(folder) or folder.is_relative_to(self._repository)

    def show_program(self, program: Path, alone: bool) -> None:
        """Shows the installation that a program belongs to, or with `alone` the file itself if there is none."""
        for _ in range(_MAX_LINKS):
            if not os.access(program, os.X_OK) or not program.is_file():
                return
            if not self._sees(program) and not self._show_installation(program):
                if program.is_relative_to(self._repository):
                    pass  # the copy, or a dependency folder, is there
                elif program.is_symlink():
                    self.mounts.append(Mount(program.resolve(), program, "link"))
                elif alone:
                    self.show(program)
            following = program.resolve() if not program.is_symlink() else program.parent / os.readlink(program)
            if following == program:
                return
            program = Path(os.path.normpath(following))

    def _show_installation(self, program: Path) -> bool:
        # A package that npm, pnpm or Yarn installed for the user needs its own files, and those of its neighbours.
        modules = next((folder for folder in reversed(program.parents) if folder.name == "node_modules"), None)
        if modules and not modules.is_relative_to(self._repository) and self._may_show(modules):
            self.show(modules)
            return True
        for prefix in program.parents[1:2]:
            if prefix.is_relative_to(self._repository) and (prefix / "pyvenv.cfg").exists():
                return False
            if self._may_show(prefix) and any(any(prefix.glob(mark)) for mark in _INSTALLATION_MARKS):
                self.show(prefix)
                self._hide_tokens(prefix)
                self.show_program(prefix / "bin/python", alone=False)
                return True
        return False

    def _hide_tokens(self, prefix: Path) -> None:
        self.mounts += [Mount(prefix / n, prefix / n, "hide") for n in _TOKEN_FILES if os.path.isfile(prefix / n)]

    def _sees(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self._shown)

    def _may_show(self, path: Path) -> bool:
        return not any(place.is_relative_to(path.resolve()) for place in self._private)
