"""Checking an adapter against the session contract, in two starts of a session that no controller holds."""

import contextlib
import json
import queue
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from terret.base.errors import RefusedError
from terret.runs.events import Event
from terret.runs.request import RunRequest
from terret.runs.sessions.inbox import Activity, failure_json
from terret.runs.sessions.session import Session
from terret.runs.sessions.stretch import RETOLD

Results = dict[str, tuple[bool, str]]

_ANSWER, _RECALLED = "TERRET-TURN-OK", "Recalled."
_BUSY, _RECALL = "Now keep busy.", "Recall your answer."
_RULES = [
    {"when": {"last": _RECALL, "contains": _ANSWER}, "say": _RECALLED},
    {"when": {"last": _RECALL}, "say": "Forgotten."},
    {"when": {"last": _BUSY}, "say": "Late.", "delay": 3600},
    {"say": _ANSWER},
]
_WITHOUT_TOOLS = "Scripted run"
"""What a script answers to a request that offers no tools, whatever its rules."""
_TURN_SECONDS = 60
_BUSY_SECONDS = 2


def check_session(runtime: str, repository: Path) -> Results:
    """Whether each check passed, and why. Those that do not apply are left out."""
    script = repository.with_name("session-model.json")
    script.write_text(json.dumps({"rules": _RULES}))
    request = RunRequest(
        prompt="Conformance",
        folder=repository,
        session="conformance",
        runtime=runtime,
        model=f"script:{script}",
        timeout=_TURN_SECONDS,
        context=False,
    )
    with _started(request) as session:
        end = _say(session, "Take the first step.")
        uses_model = bool(session.run and session.run.receipt["observed"]["models"])
        scripted = _ANSWER in end["result"]
        if end["failure"] or (uses_model and not scripted and _WITHOUT_TOOLS not in end["result"]):
            return {"turn": (False, _why(end, "its reply did not hold the model's answer"))}
        results = {"turn": (True, "it became healthy and answered a chat completion")}
        if uses_model:
            results["metering"] = _metering(session)
        if scripted:
            results["cancel"] = _cancel(session)
    with _started(request) as session:
        end = _say(session, _RECALL)
        retold = session.run is None or RETOLD in session.run.receipt["warnings"]
    if end["failure"] or retold or (scripted and _RECALLED not in end["result"]):
        return results | {"resume": (False, _why(end, "a new process did not find the conversation in /tmp"))}
    how = "went on with the conversation" if scripted else "answered, and had kept files in /tmp"
    return results | {"resume": (True, f"a new process {how}")}


def _metering(session: Session) -> tuple[bool, str]:
    assert session.run is not None
    usage = session.run.receipt["usage"]
    metered = usage["state"] == "metered" and bool(usage["inputTokens"])
    return metered, "the gateway counted every request" if metered else f"its usage was {usage['state']}"


def _cancel(session: Session) -> tuple[bool, str]:
    cancelled = _say(session, _BUSY, _BUSY_SECONDS)["state"] == "cancelled"
    after = _say(session, "Take the next step.")
    freed = cancelled and after["state"] == "succeeded"
    return freed, "a disconnect ended its turn" if freed else _why(after, "it did not wait for the model")


@contextlib.contextmanager
def _started(request: RunRequest) -> Iterator[Session]:
    session = Session(request, None, Activity(), lambda _: None)
    session.start()
    try:
        yield session
    finally:
        session.stop()
        session.join()


def _say(session: Session, text: str, patience: float | None = None) -> dict[str, Any]:
    """Returns the end of the turn, which is cancelled after `patience` seconds."""
    ends: queue.SimpleQueue[Event] = queue.SimpleQueue()
    try:
        turn = session.inbox.send(text, lambda event: ends.put(event) if event.kind == "end" else None)
    except RefusedError as error:
        return {"state": "failed", "result": "", "failure": failure_json(session.failure or error)}
    try:
        return ends.get(timeout=patience).data
    except queue.Empty:
        session.inbox.cancel(turn.id)
        return ends.get().data


def _why(end: dict[str, Any], otherwise: str) -> str:
    return str(end["failure"]["message"]) if end["failure"] else otherwise
