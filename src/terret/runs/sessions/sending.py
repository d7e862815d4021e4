"""Sending a message at most once, however often its client asks, and even if the controller is killed in between."""

import re
import threading

from terret.base.errors import TerretError
from terret.base.records import read_record, write_record
from terret.runs.receipt import timestamp
from terret.runs.sessions.feed import Feed, TurnView, queued_turn
from terret.runs.sessions.inbox import Inbox, not_running
from terret.runs.sessions.stored import session_file

_VERSION = 1
_KEPT_IDS = 400
_ID = re.compile(r"[A-Za-z0-9_-]{8,64}")
_lock = threading.Lock()


def send_once(feed: Feed, inbox: Inbox | None, turn_id: str, text: str) -> TurnView:
    """Queues the message unless its id was taken before, and returns that id's turn as it is now."""
    if not _ID.fullmatch(turn_id):
        raise TerretError("usage", "A turn's id is 8 to 64 letters, digits, - and _.", "Use a new UUID for each.")
    path = session_file(feed.name, "sent")
    with _lock:
        sent = read_record(path, _VERSION).get("ids", [])
        if turn_id not in sent:
            if inbox is None:
                raise not_running(feed.name)
            # The id is stored first: after a kill, a message is better reported lost than acted on twice.
            write_record(path, _VERSION, {"ids": [*sent, turn_id][-_KEPT_IDS:]})
            try:
                inbox.send(text, lambda _: None, turn_id=turn_id)
            except TerretError:
                write_record(path, _VERSION, {"ids": sent})
                raise
    return feed.find(turn_id) or _lost(turn_id, text)


def _lost(turn_id: str, text: str) -> TurnView:
    view = queued_turn(turn_id, text)
    view["state"], view["parts"], view["endedAt"] = "cancelled", None, timestamp()
    return view
