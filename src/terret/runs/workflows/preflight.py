"""Trying later roles' MCP servers before the first step, so that one which cannot start costs no model call."""

import asyncio
import contextlib
import subprocess
from collections.abc import Sequence

from terret.backends.sandbox import Process
from terret.backends.surroundings import Surroundings, mount_points
from terret.backends.workspace import Copy, Workspace, furnish, restore_copy
from terret.base.errors import RunError, TerretError
from terret.base.files import remove_tree
from terret.mcp.connections import Connection
from terret.runs.connections import all_connections, role_connections
from terret.runs.egress import proxy_alone, reach_of
from terret.runs.prepare import skills_for
from terret.runs.relays import Relays
from terret.runs.store import Run
from terret.runs.watch import POLL_SECONDS, Watch
from terret.runs.workflows.casting import Part


def try_servers(run: Run, workspace: Workspace, parts: Sequence[Part], watch: Watch) -> None:
    """Raises RunError. The first of `parts` takes the first step, and so tries its own."""
    tried = _connections(run, workspace, parts[0])
    for part in parts[1:]:
        if untried := [each for each in _connections(run, workspace, part) if each not in tried]:
            _try(run, workspace, part, untried, watch)
            tried += untried


def _connections(run: Run, workspace: Workspace, part: Part) -> list[Connection]:
    resolution = part.resolution
    own, entry = role_connections(resolution.revision, part.plan.request.harness), resolution.runtime.entry
    if resolution.permissions.tools is not None or "mcp" not in entry.claims:
        return own
    try:
        selection = skills_for(run, part.plan, resolution, workspace)
    except TerretError as error:
        raise RunError("harness", error.message, error.next) from None
    return [*all_connections(run, own, selection.servers, all_tools=True)]


def _try(run: Run, workspace: Workspace, part: Part, connections: Sequence[Connection], watch: Watch) -> None:
    resolution, settings = part.resolution, part.plan.sandbox
    copy, backend, reach = Copy(run.scratch / "servers"), resolution.backend, reach_of(resolution)
    place = Surroundings(workspace, copy, backend, settings, resolution.permissions.read_only, reach)
    restore_copy(workspace, copy, run.patch)
    furnish(workspace, copy, backend, mount_points(workspace, settings))
    with contextlib.ExitStack() as stack:
        door = stack.enter_context(contextlib.closing(backend.open_door())) if reach.hosts else None
        launch = place.launch(["cat"], {}, proxy=door.url if door else None)
        process = backend.start(launch, (subprocess.PIPE, subprocess.DEVNULL, subprocess.DEVNULL), door)
        stack.enter_context(process.popen)
        try:
            stack.enter_context(proxy_alone(run, reach, door))
            asyncio.run(_connect(Relays(run, connections, process, ()), process, watch))
        finally:
            process.kill()
    remove_tree(copy.place)
    if fault := process.fault():
        raise fault


async def _connect(relays: Relays, process: Process, watch: Watch) -> None:
    async with relays.serving(None):
        connecting = asyncio.create_task(relays.connected())
        while not (await asyncio.wait([connecting], timeout=POLL_SECONDS))[0]:
            if error := watch.reason_to_stop(process):
                connecting.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await connecting
                raise error
        connecting.result()
