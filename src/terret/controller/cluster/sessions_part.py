"""Keeping each HarnessSession of the cluster in the state that its spec asks for."""

import asyncio
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from terret.backends.kubernetes.session import SessionOwner, remove_abandoned
from terret.base.errors import RefusedError
from terret.control.store import Resource, list_resources
from terret.controller.cluster.mirror import HANDED_OVER, UP_TO_DATE
from terret.controller.cluster.names import CONTROLLER
from terret.controller.cluster.sessions_opening import ADVICE, HANDOVER_SECONDS
from terret.controller.part import Handler
from terret.controller.sessions import Sessions
from terret.controller.sessions_api import Replies, text_param
from terret.runs.request import RunRequest
from terret.runs.sessions.binding import session_request
from terret.runs.sessions.cluster_files import SessionFiles
from terret.runs.sessions.cluster_session import ClusterSession
from terret.runs.sessions.session import Session
from terret.runs.sessions.status import earlier_activity, live_status
from terret.runs.sessions.work import session_changes


class ClusterSessions(Sessions):
    _keeps_unapplied = False

    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        self._files: dict[str, SessionFiles] = {}
        """By uid, of every session that has existed in this process and is not cleared yet."""

    def handlers(self) -> dict[str, Handler]:
        return {**super().handlers(), "chat.patch": self._patch}

    async def resume(self, resource: Resource, variables: Mapping[str, str]) -> Session | None:
        session = await self.session(resource.name)
        if not session or session.inbox.closed:
            await _await_controller()
        return await super().resume(resource, variables)

    async def _patch(self, params: dict[str, Any]) -> Replies:
        """Writes the session's changes to `file`, without disturbing it."""
        session = await self.session(name := text_param(params, "name"))

        def write() -> None:
            capture = session.capture_live if isinstance(session, ClusterSession) else lambda *_: False
            with session_changes(name, capture) as changes, open(text_param(params, "file"), "wb") as file:
                shutil.copyfileobj(changes.patch, file)

        await asyncio.to_thread(write)
        yield {}

    def _reconcile(self) -> None:
        if not HANDED_OVER.is_set():  # the stored Policy may have changed while no gateway ran
            return
        if self._known is None:
            remove_abandoned()
        self._files |= {resource.uid: SessionFiles(resource) for resource in list_resources("HarnessSession")}
        super()._reconcile()
        needed = (*list_resources("HarnessSession"), *(held.resource for held in self._held.values()))
        for uid in self._files.keys() - {resource.uid for resource in needed}:
            self._files.pop(uid).remove()

    def _request(self, resource: Resource) -> RunRequest:
        """The keys are read from their Secrets at each start, and never lent by a client."""
        return replace(session_request(resource), folder=SessionFiles(resource).repository)

    def _new_session(
        self, resource: Resource, request: RunRequest, idle: float | None, on_change: Callable[[Session], None]
    ) -> Session:
        return ClusterSession(SessionFiles(resource), request, idle, earlier_activity(resource), on_change)

    def _status(self, resource: Resource, session: Session) -> dict[str, Any]:
        status = live_status(resource, session, f"See `terret chat --backend kubernetes {session.name}`.")
        if session.failure and session.failure.code in ADVICE:
            status["failure"]["next"] = ADVICE[session.failure.code]
        name = SessionOwner(resource.name, resource.uid).object_name
        return status | {"serviceName": name if session.state == "Connected" else None}


async def _await_controller() -> None:
    deadline = time.monotonic() + HANDOVER_SECONDS
    while not UP_TO_DATE.is_set():
        if time.monotonic() > deadline:
            message = "The cluster's controller is not running, and no session starts without it."
            raise RefusedError("no-controller", message, f"Check `kubectl get deployment {CONTROLLER}`.")
        await asyncio.sleep(0.1)
