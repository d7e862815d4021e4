"""Keeping each HarnessSession in the state that its spec asks for."""

import asyncio
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from terret.control.durations import seconds
from terret.control.store import Resource, editing, list_resources, patch_spec, update_status
from terret.controller.client import Message
from terret.controller.feed_api import FeedApi
from terret.controller.part import Handler, Part, log_problem
from terret.controller.sessions_api import SessionsApi
from terret.runs.receipt import timestamp
from terret.runs.request import RunRequest
from terret.runs.sessions.binding import admission_inputs, session_request
from terret.runs.sessions.feed import Feed
from terret.runs.sessions.session import Session
from terret.runs.sessions.status import earlier_activity, live_status, phase_status
from terret.runs.sessions.variables import with_variables
from terret.runs.sessions.work import claim_storage, remove_deleted_sessions

_log = logging.getLogger(__name__)


@dataclass
class _Held:
    resource: Resource
    session: Session
    admitted_with: list[object]


class Sessions(Part):
    _keeps_unapplied = True
    """Whether the changes of a deleted session stay."""

    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        self._held: dict[str, _Held] = {}
        """A failed session stays here, so that it is not started again until something changes."""
        self._variables: dict[str, Mapping[str, str]] = {}
        self._feeds: dict[str, Feed] = {}
        """By uid. A feed outlasts the stops of its session."""
        self._known: set[str] | None = None
        self._lock = asyncio.Lock()

    def handlers(self) -> Mapping[str, Handler]:
        feeds = FeedApi(self)
        return {**SessionsApi(self).handlers(), "chat.send": feeds.send, "chat.follow": feeds.follow}

    def feed(self, resource: Resource) -> Feed:
        return self._feeds.setdefault(resource.uid, Feed(resource.name))

    def status(self) -> Message:
        return {"sessions": [name for name, held in [*self._held.items()] if not held.session.ended]}

    async def reconcile(self) -> None:
        await self._in_turn(self._reconcile)

    async def close(self) -> None:
        async with self._lock:
            sessions = [held.session for held in self._held.values()]
        for session in sessions:
            session.stop()
        for session in sessions:
            await asyncio.to_thread(session.join)

    async def session(self, name: str) -> Session | None:
        """Waits for a pass that is under way, so that no turn slips in before a changed policy is noticed."""
        async with self._lock:
            return held.session if (held := self._held.get(name)) else None

    async def resume(self, resource: Resource, variables: Mapping[str, str]) -> Session | None:
        if (ending := await self.session(resource.name)) and ending.inbox.closed:
            await asyncio.to_thread(ending.join)

        def resume() -> None:
            known = self._variables.get(resource.name, os.environ)
            self._variables[resource.name] = with_variables(known, variables)
            with editing() as store:
                store.patch_spec(resource, {"desiredState": "running"})
                store.update_status(resource, {"lastActivityTime": timestamp()})
            if (held := self._held.get(resource.name)) and held.session.ended:
                del self._held[resource.name]
            self._reconcile()

        await self._in_turn(resume)
        if session := await self.session(resource.name):
            session.inbox.mark_used()
        return session

    async def stop(self, resource: Resource) -> None:
        session = await self.session(resource.name)
        await asyncio.to_thread(patch_spec, resource, {"desiredState": "stopped"})
        await self.reconcile()
        if session and session.inbox.closed:
            await asyncio.to_thread(session.join)
            await self.reconcile()

    async def _in_turn(self, work: Callable[[], None]) -> None:
        """A client that goes away must not free the lock while the thread still works."""

        async def locked() -> None:
            async with self._lock:
                await asyncio.to_thread(work)

        await asyncio.shield(locked())

    def _reconcile(self) -> None:
        # What ended is noted first, so that the resources that are read next hold what it wrote.
        ended = {name for name, held in self._held.items() if held.session.ended}
        for name in ended:
            self._held[name].session.join()
        fed = {*self._feeds}
        resources = {resource.name: resource for resource in list_resources("HarnessSession")}
        for uid in fed - {resource.uid for resource in resources.values()}:
            del self._feeds[uid]
        for name, held in [*self._held.items()]:
            gone = name not in resources or resources[name].uid != held.resource.uid
            if gone:
                held.session.stop()
            if name in ended and (gone or held.session.state == "Stopped"):
                del self._held[name]
        for resource in resources.values():
            try:
                self._settle(resource)
            except Exception as error:
                log_problem(f"HarnessSession {resource.name}", error)
        known = {*resources, *self._held}
        if self._known is None or self._known - known:
            self._variables = {name: values for name, values in self._variables.items() if name in known}
            remove_deleted_sessions(unapplied_too=not self._keeps_unapplied)
        self._known = known

    def _settle(self, resource: Resource) -> None:
        held = self._held.get(resource.name)
        if held and held.resource.uid != resource.uid:
            return None
        if self._known is None and _idle_since_last_controller(resource):
            resource = patch_spec(resource, {"desiredState": "stopped"}) or resource
        if resource.spec["desiredState"] == "stopped":
            return self._keep_stopped(resource, held)
        request = self._request(resource)
        inputs, idle = admission_inputs(request), seconds(resource.spec.get("idleTimeout"))
        changed = held is not None and held.resource.generation != resource.generation
        untried = held is not None and (changed or held.session.renewing or inputs != held.admitted_with)
        if held is None or (held.session.state == "Failed" and untried):
            claim_storage(resource, unapplied_too=not self._keeps_unapplied)
            session = self._new_session(resource, request, idle, lambda _: self._report(new))
            new = self._held[resource.name] = _Held(resource, session, inputs)
            session.report_to(self.feed(resource))
            return session.start()
        held.resource, held.session.idle_seconds = resource, idle
        if inputs != held.admitted_with:
            held.admitted_with = inputs
            held.session.renew(request)
        elif changed and not held.session.inbox.closed:
            update_status(resource, {"observedGeneration": resource.generation})
        return None

    def _request(self, resource: Resource) -> RunRequest:
        return session_request(resource, self._variables.get(resource.name))

    def _new_session(
        self, resource: Resource, request: RunRequest, idle: float | None, on_change: Callable[[Session], None]
    ) -> Session:
        return Session(request, idle, earlier_activity(resource), on_change)

    def _status(self, resource: Resource, session: Session) -> dict[str, Any]:
        return live_status(resource, session)

    def _keep_stopped(self, resource: Resource, held: _Held | None) -> None:
        if held and not held.session.ended:
            held.resource = resource
            return held.session.stop()
        self._held.pop(resource.name, None)
        status = phase_status(resource, "Stopped")
        if any(resource.status.get(key) != value for key, value in status.items()):
            update_status(resource, status)
        return None

    def _report(self, held: _Held) -> None:
        """Runs on the session's thread."""
        session = held.session
        with editing() as store:
            if session.stopped_itself:
                held.resource = store.patch_spec(held.resource, {"desiredState": "stopped"}) or held.resource
            before = store.get("HarnessSession", session.name)
            status = self._status(held.resource, session)
            store.update_status(held.resource, status)
        if before and before.status.get("phase") != status["phase"]:
            reason = f": {status['failure']['message']}" if status["failure"] else "."
            _log.info("HarnessSession %s is %s%s%s", session.name, session.state, reason, session.crash)
        if session.ended:
            self.wake()


def _idle_since_last_controller(resource: Resource) -> bool:
    idle, last = seconds(resource.spec.get("idleTimeout")), resource.status.get("lastActivityTime")
    unchanged = resource.status.get("observedGeneration") == resource.generation
    return bool(unchanged and idle and last and last < timestamp(ago=timedelta(seconds=min(idle, 1e9))))
