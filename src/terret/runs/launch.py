"""Starting a runtime in its sandbox, wired to a gateway, and making sure that it ends."""

import contextlib
import secrets
import subprocess
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from terret.backends.sandbox import Door, Findings, Launch, Process
from terret.runs.conversation import write_home_files
from terret.runs.execution import Execution
from terret.runs.findings import note_findings
from terret.runs.logs import keep_log
from terret.runs.subscription import lent_login, setup_for
from terret.runtimes.command import runtime_command, seen_files
from terret.runtimes.entry import Setup, ToolServer, Wiring

RUNTIME_LOG = "runtime.log"


@dataclass
class Launched:
    door: Door
    wiring: Wiring
    setup: Setup
    process: Process
    last_lines: str = ""
    """The end of what it printed, once it is gone."""


@contextlib.contextmanager
def launched(
    execution: Execution, adjust: Callable[[Launch, Wiring], Launch] = lambda launch, _: launch
) -> Iterator[Launched]:
    """`adjust` lets a driver add what its own contract needs. The sandbox dies with the calling thread."""
    run, resolution, ready = execution.run, execution.resolution, execution.ready
    runtime, backend, surroundings = resolution.runtime, resolution.backend, ready.surroundings
    token = f"terret-{secrets.token_urlsafe(32)}"
    run.secrets += (token,)
    argv, mounts = runtime_command(runtime, backend, resolution.api)
    with contextlib.ExitStack() as stack, open(run.scratch / RUNTIME_LOG, "a+b") as log:
        door = stack.enter_context(contextlib.closing(backend.open_door()))
        wiring = Wiring(
            *(door.url, token, resolution.api, resolution.model.name, ready.permissions.tools),
            instructions=ready.instructions,
            servers=tuple(ToolServer(name, door.url + route) for name, route in ready.servers.items()),
            home=backend.seen(surroundings.home),
            cwd=surroundings.cwd,
            command=tuple(argv),
            installed=seen_files(runtime, backend),
            node=runtime.node,
        )
        setup = setup_for(execution, wiring)
        mounts = [*mounts, *ready.delivery.mounts]
        launch = adjust(surroundings.launch([*argv, *setup.arguments], setup.env, mounts, door.url), wiring)
        write_home_files(surroundings.home.source, setup.files)
        stack.enter_context(lent_login(execution))
        run.save()
        execution.watch.start_clock("The run")
        launch = replace(launch, observer=partial(_observe, execution, recorded := threading.Event()))
        agent = Launched(door, wiring, setup, backend.start(launch, (subprocess.PIPE, subprocess.PIPE, log), door))
        try:
            try:
                _record_start(execution)
            finally:
                recorded.set()
            yield agent
        finally:
            agent.process.kill()
            agent.last_lines = keep_log(run, log, RUNTIME_LOG)
        if (fault := agent.process.fault()) and not execution.watch.cancelled():
            raise fault


def _observe(execution: Execution, recorded: threading.Event, findings: Findings) -> None:
    recorded.wait()
    note_findings(execution.run, findings)


def _record_start(execution: Execution) -> None:
    run, resolution, permissions = execution.run, execution.resolution, execution.ready.permissions
    receipt, enforced = run.receipt, resolution.backend.enforced
    if resolution.subscription:
        enforced = tuple(name for name in enforced if name != "credentials")
    receipt["recorded"]["digest"] = None if resolution.backend.image_python else resolution.runtime.digest
    receipt["enforced"] = [*enforced, *["read-only"] * (bool(enforced) and permissions.read_only)]
    receipt["claimed"] = ["toolFilter"] * (permissions.tools is not None)
    if not enforced:
        run.warn("There was no sandbox: the agent had your rights, and could reach your files and the network.")
    run.save()
