"""What the session contract, `v1alpha2`, promises an adapter: its port, its model, /workspace and a lasting /tmp."""

from dataclasses import replace
from pathlib import Path

from terret.backends.sandbox import Launch, Mount
from terret.runs.adapter.environment import WORKSPACE, in_workspace, model_env
from terret.runs.conversation import write_home_files
from terret.runs.execution import Execution
from terret.runtimes.description import SESSION_STATE
from terret.runtimes.entry import Wiring
from terret.runtimes.registered import SESSION

_DEFAULT_PORT = 8080
_TMP = Path("/tmp")
_FOLDERS = {"HOME": "home", "XDG_CONFIG_HOME": "config", "XDG_CACHE_HOME": "cache"}


def session_port(execution: Execution) -> int | None:
    """None for a runtime that speaks ACP."""
    runtime = execution.resolution.runtime
    if runtime.entry.contract != SESSION:
        return None
    return runtime.session_port or _DEFAULT_PORT


def adapter_launch(execution: Execution, launch: Launch, wiring: Wiring) -> Launch:
    if (port := session_port(execution)) is None:
        return launch
    surroundings = execution.ready.surroundings
    state = surroundings.home.source / SESSION_STATE
    for folder in _FOLDERS.values():
        (state / folder).mkdir(parents=True, exist_ok=True)
    own = execution.resolution.runtime.entry.setup(replace(wiring, home=_TMP / _FOLDERS["HOME"], cwd=_cwd(execution)))
    write_home_files(state / _FOLDERS["HOME"], own.files)
    launch = in_workspace(launch, surroundings)
    mounts = [Mount(state, _TMP, "write") if mount.target == _TMP else mount for mount in launch.mounts]
    env = {**launch.env, **model_env(wiring), **own.env}
    env |= {"SYMPOZIUM_HARNESS_CONTRACT_VERSION": SESSION, "SYMPOZIUM_SESSION_PORT": str(port)}
    env |= {name: str(_TMP / folder) for name, folder in _FOLDERS.items()}
    if execution.resolution.backend.image_python:
        # In a pod /tmp is filled only once, and these files may hold the token of this start.
        mounts = [mount for mount in mounts if mount != surroundings.home]
        mounts += [Mount(state / _FOLDERS["HOME"] / name, _TMP / _FOLDERS["HOME"] / name) for name in own.files]
    if image := execution.resolution.runtime.image:
        return replace(launch, argv=[], env=env, mounts=mounts, image=image)
    # Nobody reads its standard output, so that goes to the log too.
    argv = ["/bin/sh", "-c", 'exec "$@" >&2', "sh", *wiring.command, *own.arguments]
    return replace(launch, argv=argv, env=env, mounts=mounts)


def _cwd(execution: Execution) -> Path:
    return WORKSPACE / execution.ready.surroundings.workspace.folder
