"""Trying a later role's MCP servers before the first step, so that one which cannot start costs no model call."""

import asyncio
import contextlib
import subprocess

from terret.backends.sandbox import Process
from terret.backends.surroundings import Surroundings, mount_points
from terret.backends.workspace import Copy, Workspace, furnish, restore_copy
from terret.base.files import remove_tree
from terret.runs.connections import role_connections
from terret.runs.relays import Relays
from terret.runs.store import Run
from terret.runs.watch import POLL_SECONDS, Watch
from terret.runs.workflows.casting import Part


def try_servers(run: Run, workspace: Workspace, part: Part, watch: Watch) -> None:
    """Raises RunError. There is no gateway here, so a command that may need its hosts is left to its own step."""
    resolution, settings = part.resolution, part.plan.sandbox
    connections = role_connections(resolution.revision, part.plan.request.harness)
    if not (connections := [each for each in connections if each.url or not resolution.hosts]):
        return
    place = Surroundings(
        workspace, Copy(run.scratch / "servers"), resolution.backend, settings, resolution.permissions.read_only
    )
    restore_copy(workspace, place.copy, run.patch)
    furnish(workspace, place.copy, place.backend, mount_points(workspace, settings))
    process = place.backend.start(place.launch(["cat"], {}), (subprocess.PIPE, subprocess.DEVNULL, subprocess.DEVNULL))
    with process.popen:
        try:
            asyncio.run(_connect(Relays(run, connections, process, ()), process, watch))
        finally:
            process.kill()
    remove_tree(place.copy.place)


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
