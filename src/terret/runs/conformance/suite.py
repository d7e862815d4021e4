"""Running the checks in a throwaway Terret home.

The runtime is approved there and nowhere else. So admission needs no exception for a runtime on trial, the user's
policy and settings have no part in the result, and the runs are never among the user's.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from terret.base.errors import RefusedError
from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.base.locks import locked
from terret.control.store import get_resource
from terret.runtimes.conformance import Check, store_checks
from terret.runtimes.registered import Registered


def run_suite(runtime: Registered) -> tuple[Check, ...]:
    """Stores the result with the runtime's digest. Raises RefusedError if this machine cannot run the checks."""
    assert runtime.digest is not None
    name, runtimes = runtime.entry.name, home_folder("runtimes")
    resource = get_resource("AgentRuntime", name) if runtime.kind == "command" else None
    job = {"name": name, "digest": runtime.digest, "resource": resource and asdict(resource)}
    folder = _trial_folder(name)
    with locked(Path(f"{folder}.lock")):
        remove_tree(folder)
        try:
            (folder / "home/runtimes").mkdir(parents=True)
            if runtime.kind == "catalogue":
                (folder / "home/runtimes" / name).symlink_to(runtimes / name)
            (folder / "job.json").write_text(json.dumps(job, default=str))
            checks = _in_child(folder)
        finally:
            remove_tree(folder)
    store_checks(name, runtime.digest, checks)
    return checks


def remove_trial(name: str) -> None:
    """Clears what a suite that was killed has left."""
    if (folder := _trial_folder(name)).exists():
        with locked(Path(f"{folder}.lock")):
            remove_tree(folder)


def _trial_folder(name: str) -> Path:
    return home_folder("runtimes") / f"{name}+trial"


def _in_child(folder: Path) -> tuple[Check, ...]:
    """The child ends when its input closes, and so however this process ends."""
    theirs, ours = os.pipe()
    with open(theirs, "rb") as lifeline, open(ours, "wb"):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "terret.runs.conformance.trial", "job.json"],
            cwd=folder,
            env=os.environ | {"TERRET_HOME": str(folder / "home")},
            stdin=lifeline,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if done.returncode:
        raise RefusedError(
            "conformance-unavailable",
            f"The conformance checks could not run: {done.stderr.strip()[-2000:]}",
            "Run `terret doctor`. With --force, `terret runtime add` approves without them.",
        )
    return tuple(Check(**check) for check in json.loads(done.stdout))
