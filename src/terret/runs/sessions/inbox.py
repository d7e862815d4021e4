"""Where a session's clients meet its thread: turns wait here in order, and events go back out."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from terret.base.errors import RefusedError, RunError, TerretError
from terret.runs.events import Event, Listener
from terret.runs.receipt import timestamp
from terret.runs.sessions.transcript import Ending, Origin

MAX_MESSAGE_BYTES = 1024 * 1024
_MAX_WAITING = 32

State = Literal["Starting", "Connected", "Stopped", "Failed"]


@dataclass(eq=False)
class Turn:
    text: str
    listener: Listener
    """Is called on any thread, and must not block. Its last event is `end`."""
    origin: Origin
    id: str
    cancelled: bool = False


@dataclass(frozen=True)
class Activity:
    """Counts and times, and never a word of the conversation."""

    requests: int = 0
    errors: int = 0
    active: int = 0
    last_id: str | None = None
    last_state: Literal["started"] | Ending | None = None
    last_started: str | None = None
    last_completed: str | None = None


class Inbox:
    """Safe to use from any thread."""

    def __init__(self, name: str, activity: Activity) -> None:
        self.name = name
        self.activity = activity
        self.wake: Callable[[], object] = lambda: None
        """Tells the live stretch to look here."""
        self.record: Callable[[Turn, Event], None] = lambda *_: None
        """Is told every event of every turn, from `queued` to `end`."""
        self.parts_of: Callable[[Turn], list[dict[str, Any]] | None] = lambda _: None
        """What `record` has made of a turn so far."""
        self.closed = False
        self.current: Turn | None = None
        self._waiting: deque[Turn] = deque()
        self._watchers: list[Listener] = []
        self._lock = threading.RLock()
        self._last_use = time.monotonic()

    def send(self, text: str, listener: Listener, origin: Origin = "user", turn_id: str | None = None) -> Turn:
        _check_message(text)
        with self._lock:
            if self.closed:
                raise not_running(self.name)
            if len(self._waiting) >= _MAX_WAITING and origin == "user":
                raise RefusedError("busy", f"{_MAX_WAITING} turns are waiting already.", "Wait for their answers.")
            self._waiting.append(turn := Turn(text, listener, origin, turn_id or os.urandom(8).hex()))
            self.record(turn, Event("queued", {}))
        self.wake()
        return turn

    def cancel(self, turn_id: str | None) -> None:
        """None means the turn in flight. One that has ended is left alone."""
        with self._lock:
            if (current := self.current) and turn_id in (None, current.id):
                current.cancelled = True
            for turn in [turn for turn in self._waiting if turn.id == turn_id]:
                self._waiting.remove(turn)
                self._tell(turn, _end_event(turn, "cancelled", "", None))
        self.wake()

    def watch(self, listener: Listener) -> Callable[[], None]:
        """Passes on every event of the session, until the returned function is called."""
        self._watchers.append(listener)
        return lambda: self._watchers.remove(listener)

    def take(self) -> Turn | None:
        with self._lock:
            if self.closed or not self._waiting:
                return None
            turn = self.current = self._waiting.popleft()
        self.activity = replace(
            self.activity,
            requests=self.activity.requests + 1,
            active=1,
            last_id=turn.id,
            last_state="started",
            last_started=timestamp(),
        )
        self.publish(Event("turn", {"origin": turn.origin}))
        return turn

    def publish(self, event: Event) -> None:
        if turn := self.current:
            event = Event(event.kind, {"turn": turn.id, **event.data})
            self._tell(turn, event)
        self.announce(event)

    def announce(self, event: Event) -> None:
        for watcher in [*self._watchers]:
            watcher(event)

    def finish(self, state: Ending, result: str, failure: TerretError | None) -> None:
        """Ends the current turn, if there is one."""
        if turn := self.current:
            errors = self.activity.errors + (state == "failed")
            self.activity = replace(
                self.activity, errors=errors, active=0, last_state=state, last_completed=timestamp()
            )
            if turn.origin == "user":
                self.mark_used()
            self.publish(_end_event(turn, state, result, failure))
            self.current = None

    def mark_used(self) -> None:
        self._last_use = time.monotonic()

    def close_if_idle(self, seconds: float) -> None:
        with self._lock:
            if not self.current and not self._waiting and time.monotonic() - self._last_use > seconds:
                self.closed = True

    def close(self, failure: TerretError | None = None) -> None:
        """Takes no more turns, and ends those that wait."""
        with self._lock:
            self.closed = True
            while self._waiting:
                turn = self._waiting.popleft()
                self._tell(turn, _end_event(turn, "failed" if failure else "cancelled", "", failure))
        self.wake()

    def _tell(self, turn: Turn, event: Event) -> None:
        self.record(turn, event)
        turn.listener(event)


def not_running(name: str) -> RefusedError:
    return RefusedError("not-running", f"Session {name} is stopped.", "Resume it, and send the message again.")


def failure_json(error: TerretError | None) -> dict[str, str] | None:
    if error is None:
        return None
    category = error.category if isinstance(error, RunError) else "startup"
    detail = {"detail": error.detail} if isinstance(error, RunError) and error.detail else {}
    return {"category": category, "message": error.message, "next": error.next, **detail}


def _end_event(turn: Turn, state: Ending, result: str, failure: TerretError | None) -> Event:
    return Event("end", {"turn": turn.id, "state": state, "result": result, "failure": failure_json(failure)})


def _check_message(text: str) -> None:
    if not text.strip():
        raise TerretError("empty-prompt", "The message is empty.", "Say something.")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise TerretError(
            "bad-encoding", "The message is not UTF-8 text.", "Convert it, such as with `iconv`."
        ) from None
    if size > MAX_MESSAGE_BYTES:
        raise TerretError("too-large", "The message is larger than 1 MiB.", "Put the text in a file, and name that.")
