"""A session's turns as a client draws them, for clients that come and go while the turns carry on."""

import copy
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

from terret.runs.events import Event, Listener
from terret.runs.receipt import timestamp
from terret.runs.redaction import redact
from terret.runs.sessions.inbox import Turn
from terret.runs.sessions.transcript import Ending, Exchange, Origin, read_transcript

_KEPT_ENDED = 20
"""Older turns are told from the transcript."""
_PART_TYPES = ("text", "tool", "notice", "warning", "refusal")
_MAX_PARTS = 400
_MAX_PROMPT_CHARACTERS = 20_000
_MAX_REPLY_CHARACTERS = 200_000
_CUT = {"type": "notice", "text": "The rest of this turn is too long to show as it happens."}

Part = dict[str, Any]
"""Its `type` is `text`, `notice`, `warning` or `refusal`, with `text`; or `tool`, with id, title, kind and status."""


class TurnView(TypedDict):
    id: str
    origin: Origin
    prompt: str
    state: Literal["queued", "running"] | Ending
    parts: list[Part] | None
    """None if only the final answer is still known."""
    result: str
    failure: dict[str, str] | None
    endedAt: str | None


class Feed:
    """Followers get `turn` (a whole turn, and the time `at`), `part` and `text` (changes to one), and `state`.

    Safe to use from any thread.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._turns: dict[str, TurnView] = {}
        self._taken: set[str] = set()
        self._followers: list[Listener] = []
        self._lock = threading.RLock()

    def record(self, turn: Turn, event: Event, secrets: Sequence[str]) -> None:
        with self._lock:
            if event.kind == "queued":
                prompt = redact(turn.text, secrets)[:_MAX_PROMPT_CHARACTERS]
                self._turns[turn.id] = queued_turn(turn.id, prompt, turn.origin)
            if (view := self._turns.get(turn.id)) is None:
                return
            if event.kind in _PART_TYPES and (change := _extend(view, event)):
                self.announce(change)
            elif event.kind == "turn":
                view["state"] = "running"
                self._taken.add(turn.id)
            elif event.kind == "end":
                self._end(view, event.data)
            if event.kind in ("queued", "turn", "end"):
                self.announce(Event("turn", {"at": timestamp(), "turn": copy.deepcopy(view)}))

    def announce(self, event: Event) -> None:
        with self._lock:
            for follower in self._followers:
                follower(event)

    def follow(self, after: str, follower: Listener) -> Callable[[], None]:
        """Tells the turns that ended at or after that time, those that are open, `synced`, and then each change.

        Returns the function that ends it.
        """
        with self._lock:
            now, views = timestamp(), self._known()
            for view in views:
                if view["endedAt"] is None or view["endedAt"] >= after:
                    follower(Event("turn", {"at": None, "turn": view}))
            follower(Event("synced", {"at": now, "open": [view["id"] for view in views if not view["endedAt"]]}))
            self._followers = [*self._followers, follower]

        def unfollow() -> None:
            with self._lock:
                self._followers = [other for other in self._followers if other is not follower]

        return unfollow

    def parts_of(self, turn: Turn, secrets: Sequence[str]) -> list[Part] | None:
        """None if they are not all known. A secret that came in two pieces can only be found now."""
        with self._lock:
            parts = view["parts"] if (view := self._turns.get(turn.id)) else None
            if parts is None or _CUT in parts:
                return None
            return [part | {"text": redact(part["text"], secrets)} if "text" in part else dict(part) for part in parts]

    def find(self, turn_id: str) -> TurnView | None:
        with self._lock:
            if view := self._turns.get(turn_id):
                return copy.deepcopy(view)
            return next((view for view in self._known() if view["id"] == turn_id), None)

    def _known(self) -> list[TurnView]:
        """Oldest first. A turn that was taken and is not in the transcript belongs to a forgotten conversation."""
        views = {view["id"]: view for view in map(_recalled, read_transcript(self.name))}
        for turn_id, view in self._turns.items():
            if turn_id in views or not (view["endedAt"] and turn_id in self._taken):
                views[turn_id] = copy.deepcopy(view)
        return list(views.values())

    def _end(self, view: TurnView, end: dict[str, Any]) -> None:
        view["state"], view["failure"], view["endedAt"] = end["state"], end["failure"], timestamp()
        view["result"] = end["result"][:_MAX_REPLY_CHARACTERS]
        if view["parts"] and view["parts"][-1] == _CUT and view["result"]:
            view["parts"].append({"type": "text", "text": view["result"]})
        for old in [turn_id for turn_id, other in self._turns.items() if other["endedAt"]][:-_KEPT_ENDED]:
            del self._turns[old]
            self._taken.discard(old)


def _extend(view: TurnView, event: Event) -> Event | None:
    """Adds to the turn's parts, and returns that change as followers are told it."""
    parts = view["parts"]
    assert parts is not None
    part = {"type": event.kind} | {key: value for key, value in event.data.items() if key != "turn"}
    same = (n for n, old in enumerate(parts) if old["type"] == event.kind == "tool" and old["id"] == part["id"])
    if (index := next(same, len(parts))) == len(parts):
        if parts[-1:] == [_CUT]:
            return None
        if index >= _MAX_PARTS or sum(len(one.get("text", "")) for one in (*parts, part)) > _MAX_REPLY_CHARACTERS:
            part = _CUT
        elif parts and parts[-1]["type"] == event.kind == "text":
            parts[-1]["text"] += part["text"]
            return Event("text", {"turn": view["id"], "index": index - 1, "text": part["text"]})
    parts[index : index + 1] = [part]
    return Event("part", {"turn": view["id"], "index": index, "part": dict(part)})


def queued_turn(turn_id: str, prompt: str, origin: Origin = "user") -> TurnView:
    return TurnView(
        id=turn_id, origin=origin, prompt=prompt, state="queued", parts=[], result="", failure=None, endedAt=None
    )


def _recalled(exchange: Exchange) -> TurnView:
    view = queued_turn(exchange.get("id", exchange["at"]), exchange["prompt"], exchange["origin"])
    view["state"], view["result"], view["endedAt"] = exchange["state"], exchange["result"], exchange["at"]
    view["parts"], view["failure"] = exchange.get("parts"), exchange.get("failure")
    return view
