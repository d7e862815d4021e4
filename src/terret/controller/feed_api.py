"""Turns that outlive their client's connection: send one, and follow a session from a given time."""

import asyncio
from typing import Protocol

from terret.control.store import Resource
from terret.controller.client import Message
from terret.controller.sessions_api import Events, Replies, named_session, text_param
from terret.runs.sessions.feed import Feed
from terret.runs.sessions.sending import send_once
from terret.runs.sessions.session import Session
from terret.runs.sessions.status import describe

_LOOK_SECONDS = 2.0
"""A session that is not live announces nothing, so a quiet follower looks at it this often."""


class FeedKeeper(Protocol):
    async def session(self, name: str) -> Session | None: ...

    def feed(self, resource: Resource) -> Feed: ...


class FeedApi:
    def __init__(self, keeper: FeedKeeper) -> None:
        self._keeper = keeper

    async def send(self, params: Message) -> Replies:
        resource = await named_session(params)
        session = await self._keeper.session(resource.name)
        message = text_param(params, "id"), text_param(params, "text")
        inbox = session.inbox if session else None
        yield dict(await asyncio.to_thread(send_once, self._keeper.feed(resource), inbox, *message))

    async def follow(self, params: Message) -> Replies:
        """Yields the feed's events, and `session` at the start and whenever its description changes."""
        resource, events = await named_session(params), Events()
        yield (shown := await self._described(params))
        feed, after = self._keeper.feed(resource), text_param(params, "after")
        following = asyncio.get_running_loop().run_in_executor(None, feed.follow, after, events)
        try:
            await asyncio.shield(following)
            while shown["uid"] == resource.uid:
                try:
                    async with asyncio.timeout(_LOOK_SECONDS):
                        event = await events.next()
                except TimeoutError:
                    event = {"event": "state"}
                if event["event"] != "state":
                    yield event
                looks = event["event"] == "state" or (event.get("at") and event.get("turn", {}).get("endedAt"))
                if looks and (now := await self._described(params)) != shown:
                    yield (shown := now)
        finally:
            following.add_done_callback(lambda done: done.exception() or done.result()())

    async def _described(self, params: Message) -> Message:
        resource = await named_session(params)
        session = await asyncio.to_thread(describe, resource, await self._keeper.session(resource.name))
        return {"event": "session", "uid": resource.uid, **session}
