"""Terret's own interpreter and packages, for the processes that it starts."""

import os
import shlex
import sys
from pathlib import Path

from terret.backends.sandbox import Backend, Mount

_BOOT = "import runpy, sys; sys.path += {paths!r}; runpy.run_module({module!r}, run_name='__main__')"
# The other commands need the Terret home or `.terret/`, and what they changed here would be lost.
_COMMAND = """#!/bin/sh
case $1 in
    check | compile | context | hub | init | job | -h | --help | --version | "") exec {terret} "$@" ;;
    hook) exit 0 ;;
    task) echo "In a run, tasks change through the task tool." >&2 ;;
    *) echo "terret $1 does not work in a run. Leave that step to the user, and say so." >&2 ;;
esac
exit 2
"""


def interpreter() -> Path:
    """The real executable, so that it starts without the virtual environment around it."""
    return Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))


def package_mounts() -> list[Mount]:
    """Terret and its dependencies, at paths of their own: their real ones may lie inside the run's repository."""
    sites = [Path(p) for p in dict.fromkeys(sys.path) if Path(p).name.endswith("-packages") and os.path.isdir(p)]
    return [
        Mount(Path(__file__).parents[1], Path("/terret/python/own/terret")),
        *(Mount(site, Path(f"/terret/python/{number}")) for number, site in enumerate(sites)),
    ]


def module_command(module: str, backend: Backend) -> list[str]:
    """Runs one of Terret's modules, given `package_mounts`. The folder and environment cannot affect its imports."""
    if backend.image_python:
        return [str(backend.image_python), "-I", "-m", module]
    own, *sites = (backend.seen(mount) for mount in package_mounts())
    paths = [str(path) for path in (own.parent, *sites)]
    return [str(interpreter()), "-I", "-S", "-c", _BOOT.format(paths=paths, module=module)]


def command_folder(folder: Path, backend: Backend) -> Mount:
    """Puts into `folder` a `terret` with the commands that work on the files alone. It needs `package_mounts`."""
    folder.mkdir(exist_ok=True)
    (folder / "terret").write_text(_COMMAND.format(terret=shlex.join(module_command("terret", backend))))
    (folder / "terret").chmod(0o755)
    return Mount(folder, Path("/terret/bin"))
