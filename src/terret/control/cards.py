"""Approval cards: one for each thing that an agent's browser needs and has no grant for, and who is there to answer."""

import os
import time
from dataclasses import dataclass
from typing import Any, Literal

from terret.base.errors import RefusedError, TerretError
from terret.base.times import time_text
from terret.control.grant_store import editing, rows
from terret.control.grants import DEFAULT_SECONDS, Asker, Grant, add_grant

EVERY_HOLDER = "*"

_KEPT_SECONDS = 24 * 3600.0
_MAX_OF_HOLDER = 20
_MAX_CARDS = 500


@dataclass(frozen=True)
class Card:
    id: str
    holder: str
    kind: str
    origin: str | None
    subject: str
    summary: str
    detail: str
    """A script's exact source and hosts. Like the summary, it may hold a model's or a page's words."""
    state: Literal["waiting", "missed", "denied"]
    """`missed`: its asker has ended, so an answer serves the next one."""
    task: str | None
    project: str | None
    created: float
    expires: float

    def to_json(self) -> dict[str, Any]:
        need = {"kind": self.kind, "origin": self.origin, "subject": self.subject or None}
        texts = {"summary": self.summary, "detail": self.detail}
        asker = {"holder": self.holder, "task": self.task, "state": self.state}
        return {"id": self.id, **need, **texts, **asker, "createdAt": time_text(self.created)}


def raise_card(asker: Asker, kind: str, origin: str | None, subject: str, summary: str, detail: str = "") -> Card:
    """Returns the card that this asker already has for the need, if it has one, even a denied one."""
    now, key = time.time(), (asker.holder, kind, origin, subject)
    with editing() as database:
        same = "holder = ? AND kind = ? AND origin IS ? AND subject = ?"
        database.execute(f"DELETE FROM cards WHERE {same} AND state = 'missed'", key)
        if row := database.execute(f"SELECT * FROM cards WHERE {same}", key).fetchone():
            return Card(**row)
        count = "SELECT count(*) FROM cards WHERE holder = ? AND state != 'missed'"
        if database.execute(count, (asker.holder,)).fetchone()[0] >= _MAX_OF_HOLDER:
            message = f"{_MAX_OF_HOLDER} cards are unanswered or denied, so no more are raised."
            raise RefusedError("too-many-cards", message, "The owner can still use `terret grant add`.")
        card = Card(
            *(f"c-{os.urandom(4).hex()}", *key, summary, detail, "waiting"),
            *(asker.task, asker.project, now, now + _KEPT_SECONDS),
        )
        database.execute(f"INSERT INTO cards VALUES ({', '.join('?' * 12)})", tuple(vars(card).values()))
        oldest = "SELECT id FROM cards ORDER BY created DESC LIMIT -1 OFFSET ?"
        database.execute(f"DELETE FROM cards WHERE id IN ({oldest})", (_MAX_CARDS,))
    return card


def pending_cards(holder: str | None = None) -> list[Card]:
    """Those that have no answer, oldest first."""
    found = rows("SELECT * FROM cards WHERE state != 'denied' AND expires > ? ORDER BY created", time.time())
    return [Card(**row) for row in found if holder in (None, row["holder"])]


def find_card(card_id: str) -> Card | None:
    """None once a grant has settled it."""
    found = rows("SELECT * FROM cards WHERE id = ? AND expires > ?", card_id, time.time())
    return Card(**found[0]) if found else None


def require_card(card_id: str) -> Card:
    if (card := find_card(card_id)) is None or card.state == "denied":
        message = f"There is no card {card_id}. It may have been answered."
        raise TerretError("unknown-card", message, "See `terret grant list`.")
    return card


def allow_card(card_id: str, *, only_holder: bool = False, seconds: float = DEFAULT_SECONDS) -> Grant:
    """Grants exactly what the card names: to every agent, or to the one that asked."""
    card = require_card(card_id)
    return add_grant(card.kind, card.origin, card.subject, task=card.holder if only_holder else None, seconds=seconds)


def deny_card(card_id: str) -> Card:
    """Its asker is not given another card for the same need."""
    card = require_card(card_id)
    with editing() as database:
        database.execute("UPDATE cards SET state = 'denied' WHERE id = ?", (card_id,))
    return card


def leave_cards(holder: str) -> None:
    """The holder has ended. Its open cards stay for a day."""
    if rows("SELECT 1 FROM cards WHERE holder = ?", holder):
        with editing() as database:
            database.execute("UPDATE cards SET state = 'missed' WHERE holder = ? AND state = 'waiting'", (holder,))


def attend(holder: str, seconds: float) -> None:
    """Says that a person sees this holder's cards for that long. A run that nobody attends is headless."""
    with editing() as database:
        database.execute("INSERT OR REPLACE INTO watchers VALUES (?, ?)", (holder, time.time() + seconds))


def is_attended(holder: str) -> bool:
    return bool(
        rows("SELECT 1 FROM watchers WHERE holder IN (?, ?) AND expires > ?", holder, EVERY_HOLDER, time.time())
    )
