"""The command that starts a runtime, and the files that it needs to see beside Terret's own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from terret.backends.own_python import interpreter, module_command
from terret.backends.sandbox import Backend, Mount
from terret.base.errors import RunError
from terret.gateway.apis import Api
from terret.runtimes.described import described_command
from terret.runtimes.description import FILES_FOLDER
from terret.runtimes.entry import NodePackage, Package, PythonPackage
from terret.runtimes.installation import Runtime
from terret.runtimes.packages import files_folder
from terret.runtimes.registered import Registered

_BUILTIN_MODULE = "terret.runtimes.builtin"
_SDKS: dict[Api, str] = {
    "anthropic": "anthropic",
    "openai": "openai",
    "openai-chat": "openai",
    "google": "google.genai",
}


def runtime_command(runtime: Runtime, backend: Backend, api: Api) -> tuple[list[str], list[Mount]]:
    if isinstance(runtime, Registered) and runtime.kind in ("command", "image"):
        return described_command(runtime, backend)
    package = runtime.entry.package
    if package is None:
        if backend.image_python is None:
            _compile_bytecode(api)
        return module_command(_BUILTIN_MODULE, backend), []
    argv, mounts = _package_command(runtime, package, backend)
    return argv, [] if backend.image_python else mounts


def _package_command(runtime: Runtime, package: Package, backend: Backend) -> tuple[list[str], list[Mount]]:
    files, seen = _files_mount(runtime, package), seen_files(runtime, backend)
    if isinstance(package, PythonPackage):
        assert runtime.python is not None
        return [str(seen / "bin/python"), "-I", "-B"], [files, *_python_mounts(runtime.python)]
    assert runtime.node is not None
    mounts = [files, Mount(runtime.node, runtime.node)]
    # Some builds keep libnode and ICU in shared libraries beside the executable.
    libraries = runtime.node.parents[1] / "lib"
    if any(libraries.glob("libnode.*")):
        mounts.append(Mount(libraries, libraries))
    if package.executables:
        return [str(seen / _executable(package, files.source))], mounts
    return [str(runtime.node), str(seen / package.name / package.script)], mounts


def seen_files(runtime: Runtime, backend: Backend) -> Path:
    """Where a runtime finds its own installed files."""
    if (package := runtime.entry.package) is None:
        return Path()
    files = _files_mount(runtime, package)
    return files.source if backend.image_python else backend.seen(files)


def _files_mount(runtime: Runtime, package: Package) -> Mount:
    assert runtime.folder is not None
    return Mount(files_folder(package, runtime.folder), files_folder(package, FILES_FOLDER))


def _python_mounts(python: Path) -> list[Mount]:
    """Terret's own and the system's are there already."""
    if python == interpreter() or python.is_relative_to("/usr"):
        return []
    return [Mount(path, path) for path in (python, python.parents[1] / "lib")]


def _executable(package: NodePackage, files: Path) -> str:
    machine = os.uname().machine
    arch = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    for path in (pattern.format(os=sys.platform, arch=arch) for pattern in package.executables):
        if (files / path).is_file():
            return path
    raise RunError("startup", f"{package.name} has no build for this machine.", "Use another runtime.")


def _compile_bytecode(api: Api) -> None:
    """Terret is read-only in a sandbox. If its installer compiled nothing, every run would spend seconds on that."""
    spec = importlib.util.find_spec(_SDKS[api])
    if spec is None or spec.origin is None:
        return
    source = Path(spec.origin)
    compiled = source.with_name("__pycache__") / f"{source.stem}.{sys.implementation.cache_tag}.pyc"
    if not compiled.exists() and os.access(source.parent, os.W_OK):
        command = [sys.executable, "-I", "-m", _BUILTIN_MODULE, "--warm", api]
        subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True)
