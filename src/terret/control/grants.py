"""What the owner lets an agent's browser do. A grant names an origin, a task or both, and always expires."""

import os
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from terret.base.errors import TerretError
from terret.base.times import time_text
from terret.browser.origins import origin_of
from terret.control.grant_store import editing, frequent_rows, rows

DEFAULT_SECONDS = 3600.0
MAX_SECONDS = 30 * 24 * 3600.0


@dataclass(frozen=True)
class Asker:
    """Whose browser it is."""

    holder: str
    """The id of a run or of one `terret browser mcp`, or the name of a chat session."""
    task: str | None = None
    project: str | None = None
    """The repository that `task` is of."""


@dataclass(frozen=True)
class Grant:
    id: str
    kind: str
    """`act`, `enrol`, `script` or `cookie`."""
    origin: str | None
    subject: str
    """A script's digest, or a cookie's name."""
    task: str | None
    """A task of `project`. Without a project, it is a holder."""
    project: str | None
    created: float
    expires: float

    def covers(self, asker: Asker, kind: str, origin: str | None, subject: str) -> bool:
        if (self.kind, self.subject) != (kind, subject) or self.expires <= time.time():
            return False
        if self.task and (self.task, self.project) not in ((asker.holder, None), (asker.task, asker.project)):
            return False
        if origin is None:  # a script belongs to no site, and no other need passes without one
            return kind == "script" and self.origin is None
        return origin == self.origin or (self.origin is None and kind == "act" and self.task is not None)

    def to_json(self) -> dict[str, Any]:
        scope = {"origin": self.origin, "subject": self.subject or None, "task": self.task, "project": self.project}
        times = {"createdAt": time_text(self.created), "expiresAt": time_text(self.expires)}
        return {"id": self.id, "kind": self.kind, **scope, **times}


def add_grant(
    kind: str = "act",
    origin: str | None = None,
    subject: str = "",
    *,
    task: str | None = None,
    project: str | None = None,
    seconds: float = DEFAULT_SECONDS,
) -> Grant:
    """Also settles the cards that it covers. `origin` may be any URL of the site."""
    if not 0 < seconds <= MAX_SECONDS:
        raise TerretError("bad-duration", "A grant lasts for more than no time, and 30 days at most.", "Try `1h`.")
    if origin is not None:
        origin = _canonical(origin)
    elif kind != "script" and not (kind == "act" and task):
        message = "A grant needs an origin or a task." if kind == "act" else "This grant needs an origin."
        raise TerretError("usage", message, "Name the site: terret grant add https://example.org")
    now = time.time()
    grant = Grant(f"g-{os.urandom(4).hex()}", kind, origin, subject, task, project, now, now + seconds)
    with editing() as database:
        same = "kind = ? AND origin IS ? AND subject = ? AND task IS ? AND project IS ?"
        database.execute(f"DELETE FROM grants WHERE {same}", (kind, origin, subject, task, project))
        database.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, ?)", tuple(vars(grant).values()))
        _settle_cards(database, grant)
    return grant


def list_grants() -> list[Grant]:
    return [Grant(**row) for row in rows("SELECT * FROM grants WHERE expires > ? ORDER BY created", time.time())]


def is_granted(asker: Asker, kind: str, origin: str | None, subject: str = "") -> bool:
    """The store is asked each time, so a revocation holds from the next call on."""
    found = frequent_rows("SELECT * FROM grants WHERE kind = ? AND subject = ?", kind, subject)
    return any(Grant(**row).covers(asker, kind, origin, subject) for row in found)


def revoke_grants(ids: Sequence[str]) -> list[Grant]:
    """Revokes all of them, or none if one is unknown."""
    with editing() as database:
        known = {row["id"]: Grant(**row) for row in database.execute("SELECT * FROM grants")}
        if unknown := [one for one in ids if one not in known]:
            raise TerretError("unknown-grant", f"There is no grant {', '.join(unknown)}.", "See `terret grant list`.")
        database.executemany("DELETE FROM grants WHERE id = ?", [(one,) for one in ids])
    return [known[one] for one in dict.fromkeys(ids)]


def _canonical(url: str) -> str:
    if "*" in url.partition("://")[2].partition("/")[0] or (origin := origin_of(url)) is None:
        message = f"{url!r} is not an origin: only http(s) destinations are allowed, one at a time."
        raise TerretError("bad-origin", message, "Write it like https://example.org or http://localhost:3000.")
    return origin


def _settle_cards(database: sqlite3.Connection, grant: Grant) -> None:
    for card in database.execute("SELECT * FROM cards").fetchall():
        asker = Asker(card["holder"], card["task"], card["project"])
        if grant.covers(asker, card["kind"], card["origin"], card["subject"]):
            database.execute("DELETE FROM cards WHERE id = ?", (card["id"],))
