"""The suite's child process. It starts in a folder of its own with an empty Terret home, and prints the checks."""

import json
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from terret.backends.support import working_bubblewrap
from terret.base import approvals
from terret.base.errors import TerretError
from terret.control.registry import find_runtime
from terret.control.store import Resource, put_resources
from terret.runs.conformance.checks import perform_checks


def _main(job: dict[str, Any]) -> None:
    working_bubblewrap()
    if resource := job["resource"]:
        folder = resource["folder"] and Path(resource["folder"])
        put_resources([Resource("AgentRuntime", job["name"], resource["spec"], folder=folder)])
    approvals.approve("runtime", job["digest"], job["name"])
    runtime = find_runtime(job["name"])
    if runtime.problem:
        sys.exit(f"{runtime.entry.title} changed while it was being checked.")
    print(json.dumps([asdict(check) for check in perform_checks(runtime, Path.cwd())]))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _main(json.loads(Path(sys.argv[1]).read_text()))
    except TerretError as error:
        sys.exit(f"{error.message} {error.next}")
