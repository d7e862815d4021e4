"""All that a project's commands find around them in a sandbox: the copy, dependencies, toolchains and a blank home."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from terret.backends.dependencies import Kind, editable_folders, nearest_environment
from terret.backends.network import OFFLINE, Reach, own_authorities, proxy_variables
from terret.backends.own_python import command_folder, package_mounts
from terret.backends.sandbox import Backend, Launch, Mount
from terret.backends.sandbox_settings import SandboxSettings
from terret.backends.system import USER_NAME
from terret.backends.toolchains import find_toolchains
from terret.backends.workspace import Copy, Workspace
from terret.base.files import crosses_link

_MODES: dict[Kind, Literal["read", "needed", "cache"]] = {
    "python": "read",
    "node": "needed",
    "build": "cache",
    "vendored": "read",
    "version": "read",
}
# Without UV_NO_SYNC, `uv run` would rebuild the project, and need a package index for that.
_QUIET = {"UV_NO_SYNC": "1", "npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
# An older commit may pin another pnpm than the one that installed the dependencies.
_QUIET |= {"COREPACK_ENABLE_STRICT": "0"}
# Bytecode is checked by size and whole seconds, so a quick edit of equal length could run stale.
_PLAIN = {"LANG": "C.UTF-8", "TERM": "dumb", "PAGER": "cat", "PYTHONDONTWRITEBYTECODE": "1"}


@dataclass(frozen=True)
class Surroundings:
    workspace: Workspace
    copy: Copy
    backend: Backend
    settings: SandboxSettings
    read_only: bool = False
    reach: Reach = field(default_factory=Reach)

    @property
    def home(self) -> Mount:
        """A blank folder at the path of the user's home, so that toolchains find their files under it."""
        path = Path(os.environ.get("HOME") or "/").resolve()
        usable = len(path.parts) > 1 and path != Path("/tmp")
        if not usable or path.is_relative_to(self.workspace.root):
            path = Path("/terret/home")
        return Mount(self.copy.place / "home", path, "write")

    @property
    def root(self) -> Path:
        """The copy, as a process sees it."""
        return self.backend.seen(self._files)

    @property
    def cwd(self) -> Path:
        return self.root / self.workspace.folder

    @property
    def _files(self) -> Mount:
        return Mount(self.copy.files, self.workspace.root, "read" if self.read_only else "write")

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], mounts: Sequence[Mount] = (), proxy: str | None = None
    ) -> Launch:
        """Describes the one process that runs on this copy."""
        installs = bool(proxy and self.reach.hosts)
        leads_out = installs or bool(proxy and self.reach.vendor)
        modes = _MODES | {"python": _MODES["node"]} if installs else _MODES
        root, seen = self.workspace.root, self.backend.seen
        temporary = Mount(self.copy.place / "tmp", Path("/tmp"), "write")
        for folder in (self.home.source, temporary.source, self.copy.place / "launch"):
            folder.mkdir(exist_ok=True)
        here = self.backend.image_python is None  # elsewhere, the image has the toolchains
        dependencies = [d for d in self.workspace.dependencies if here and d.is_in(root)]
        interpreters = [root / d.path / "bin/python" for d in dependencies if d.kind == "python"]
        toolchains = find_toolchains(os.environ, root, interpreters)
        authorities = own_authorities(os.environ, self.copy.place / "launch") if leads_out else {}
        command = command_folder(self.copy.place / "launch/bin", self.backend)
        all_mounts = [
            *(command, *(package_mounts() if here else ())),
            *authorities.values(),
            *(toolchains.mounts if here else ()),
            *(Mount(root / d.path, root / d.path, modes[d.kind]) for d in dependencies),
            *(Mount(path, path) for path in self.settings.include),
            *self.workspace.object_mounts(),
            *mounts,
            *(temporary, self.home, self._files),
        ]
        all_mounts = _through_home_link(all_mounts, self.home.target)
        if self.read_only and self.root == root:
            self._make_mount_points()
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        base = _PLAIN | _QUIET | ({} if installs else OFFLINE) | dict(toolchains.env)
        base |= proxy_variables(proxy, installs) if proxy else {}
        base |= {name: str(seen(mount)) for name, mount in authorities.items()}
        base |= {"HOME": str(seen(self.home)), "TMPDIR": str(seen(temporary)), "USER": USER_NAME, "SHELL": shell}
        base["PATH"] = f"{seen(command)}{os.pathsep}{base['PATH']}"
        if environment := nearest_environment(dependencies, self.workspace.folder):
            base["VIRTUAL_ENV"] = str(self.root / environment.path)
            base["PATH"] = f"{base['VIRTUAL_ENV']}/bin{os.pathsep}{base['PATH']}"
            if self.root != root:  # an editable install still names the original
                folders = editable_folders(root, environment)
                base["PYTHONPATH"] = os.pathsep.join(str(self.root / folder) for folder in folders)
        return Launch(argv, self.cwd, base | dict(env), all_mounts, self.copy.place / "launch", self.settings.limits)

    def _make_mount_points(self) -> None:
        """The sandbox cannot make them in a copy that it has mounted read-only."""
        for path in mount_points(self.workspace, self.settings):
            point = self.copy.files / path
            if not crosses_link(self.copy.files, path) and not point.exists():
                point.parent.mkdir(parents=True, exist_ok=True)
                point.mkdir() if (self.workspace.root / path).is_dir() else point.touch()


def _through_home_link(mounts: list[Mount], real_home: Path) -> list[Mount]:
    """Where $HOME leads through a link, scripts name their interpreters by either path, so both must work."""
    named = Path(os.environ.get("HOME") or "/")
    if not named.is_absolute() or named == real_home or named.resolve() != real_home:
        return mounts
    moved = [
        replace(m, target=real_home / m.target.relative_to(named)) if m.target.is_relative_to(named) else m
        for m in mounts
    ]
    return [*moved, Mount(real_home, named, "link")]


def mount_points(workspace: Workspace, settings: SandboxSettings) -> list[str]:
    """The paths of a copy that show the user's own files, and so never belong in a patch."""
    included = (path.relative_to(workspace.root) for path in settings.include if path.is_relative_to(workspace.root))
    return [*(dependency.path for dependency in workspace.dependencies), *map(str, included)]
