"""Keeping the gateway's volume within bounds."""

import asyncio
import logging
import time

from terret.base.files import remove_tree
from terret.base.locations import home_folder
from terret.control.store import list_resources
from terret.controller.address import workers_folder
from terret.controller.cluster.mirror import WORKSPACES
from terret.controller.part import Part
from terret.runs.cluster.arrival import sweep_uploads
from terret.runs.leftovers import remove_leftovers
from terret.runs.retention import remove_expired

_EVERY_SECONDS = 300
_log = logging.getLogger(__name__)


class Housekeeping(Part):
    _due = 0.0

    async def reconcile(self) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _EVERY_SECONDS
            await asyncio.to_thread(_sweep)


def _sweep() -> None:
    # Patches are applied on users' machines, so here they all wait for ever.
    if removed := remove_expired(unapplied_too=True).removed:
        _log.info("These runs have expired, with their patches: %s.", " ".join(run.id for run in removed))
    remove_leftovers()
    folders = [*home_folder(WORKSPACES).iterdir()]
    needed = {resource.uid for resource in (*list_resources("AgentRun"), *list_resources("HarnessSession"))}
    winding_up = {file.name for file in workers_folder().iterdir()}
    for folder in (folder for folder in folders if folder.stem not in needed | winding_up):
        remove_tree(folder)
    sweep_uploads()
