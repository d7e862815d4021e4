"""An AgentRun as its user follows it: waiting, running or ended, in one stream that can be taken up anywhere."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from terret.base.errors import TerretError, error_json
from terret.control.governance import load_governance
from terret.control.store import Resource, editing, get_resource
from terret.controller.run_status import failed_status
from terret.runs.cluster.parcel import resumable
from terret.runs.cluster.remote import HEARTBEAT_SECONDS
from terret.runs.cluster.returning import Ending
from terret.runs.events import RECORDING
from terret.runs.manage import find_run
from terret.runs.receipt import UNFINISHED
from terret.runs.recording import Reader
from terret.runs.store import RUN_ID, Run, has_owner, read_run
from terret.runs.watch import CancelledRunError

_UNKNOWN_SECONDS = 1.0
_LOOK_SECONDS = 0.1
_TAIL_SECONDS = 0.02


@dataclass(frozen=True)
class State:
    resource: Resource | None
    """It leaves the store once it has ended."""
    run: Run | None

    @property
    def known(self) -> bool:
        return bool(self.resource or self.run)

    @property
    def ended(self) -> bool:
        if self.run:
            return self.run.finished
        return self.resource is not None and self.resource.status.get("phase", "Pending") not in UNFINISHED


def look(name: str, run_id: str) -> State:
    """`run_id` is for an AgentRun that has left the store, and whose name does not give it."""
    resource = get_resource("AgentRun", name)
    run_id = resource.status.get("runId", "") if resource else run_id or name.removeprefix("run-")
    with contextlib.suppress(TerretError):
        if RUN_ID.fullmatch(run_id) and not (run := read_run(run_id)).session:
            return State(resource, run)
    return State(resource, None)


def cancel(name: str) -> None:
    """One that is being started cannot be reached yet, so the client asks until it has ended."""
    with editing() as store:
        if (resource := store.get("AgentRun", name)) and resource.status.get("phase") == "Pending":
            store.update_status(resource, failed_status(CancelledRunError()) | {"phase": "Cancelled"})
    if (run := look(name, "").run) and not run.finished:
        run.cancel_request.touch()


async def frames(name: str, run_id: str, after: int, wait: bool) -> AsyncIterator[str]:
    """Lines of JSON: `waiting`, then events by `number`, then `ending`. Or else `unknown`."""
    sent = time.monotonic()
    try:
        async for frame in _frames(name, run_id, after, wait):
            if frame or time.monotonic() - sent > HEARTBEAT_SECONDS:
                sent = time.monotonic()
                yield f"{json.dumps(frame) if frame else ''}\n"
    except TerretError as error:
        yield f"{json.dumps({'error': error_json(error)})}\n"


async def _frames(name: str, run_id: str, after: int, wait: bool) -> AsyncIterator[dict[str, object]]:
    started, told = time.monotonic(), None
    while not (run := (state := await asyncio.to_thread(look, name, run_id)).run):
        status, waited = state.resource.status if state.resource else {}, time.monotonic() - started
        if state.ended:
            yield {"ending": Ending(phase=status["phase"], failure=status.get("failure"))}
            return
        if not state.known and (not wait or waited > _UNKNOWN_SECONDS):
            yield {"unknown": True}
            return
        if not wait:
            return
        reason = status.get("message") if status.get("phase") == "Pending" else None
        yield {"waiting": reason} if reason and reason != told else {}
        told = reason
        await asyncio.sleep(_LOOK_SECONDS if waited < 10 else 1)
    reader = Reader(run.folder / RECORDING, after)
    while True:
        # The receipt was read before these lines, so if it says finished, no line can follow them.
        if (events := reader.read()) is not None:
            for number, event in events:
                yield {"number": number, "event": event.kind, "data": event.data}
        elif run.finished:
            yield {"ending": await asyncio.to_thread(_ending, run)}
            return
        elif not wait:
            return
        else:
            yield {}
            await asyncio.sleep(_TAIL_SECONDS)
            if not has_owner(run):
                run = await asyncio.to_thread(find_run, run.id)


def _ending(run: Run) -> Ending:
    receipt = run.receipt
    ending = Ending(phase=receipt["phase"], failure=receipt["failure"], receipt=receipt, details=resumable(run))
    ending["worked"], ending["timeout"] = "mountPoints" in run.details, run.details["timeout"]
    with contextlib.suppress(TerretError):  # its Agent may be gone
        budget = load_governance(receipt["resolved"]["agent"]).policy.budget
        ending["budget"] = [budget.max_cost, budget.max_tokens]
    return ending
