"""The command that starts a runtime, and the files that it needs to see beside Terret's own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from terret.backends.own_python import module_command
from terret.backends.sandbox import Backend, Mount
from terret.gateway.models import Api
from terret.runtimes.installation import Runtime

_BUILTIN_MODULE = "terret.runtimes.builtin"
_SDKS: dict[Api, str] = {
    "anthropic": "anthropic",
    "openai": "openai",
    "openai-chat": "openai",
    "google": "google.genai",
}


def runtime_command(runtime: Runtime, backend: Backend, api: Api) -> tuple[list[str], list[Mount]]:
    package = runtime.entry.package
    if package is None:
        _compile_bytecode(api)
        return module_command(_BUILTIN_MODULE, backend), []
    assert runtime.folder is not None and runtime.node is not None
    files = Mount(runtime.folder / "node_modules", Path("/terret/runtime/node_modules"))
    mounts = [files, Mount(runtime.node, runtime.node)]
    # Some builds keep libnode and ICU in shared libraries beside the executable.
    libraries = runtime.node.parents[1] / "lib"
    if any(libraries.glob("libnode.*")):
        mounts.append(Mount(libraries, libraries))
    return [str(runtime.node), str(backend.seen(files) / package.name / package.script)], mounts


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
