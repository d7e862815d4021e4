"""What a task's fields may hold. Everything that enters the graph passes through `checked`."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from terret.base.errors import TerretError

STATUSES = ("open", "in_progress", "blocked", "deferred", "pinned", "closed")
SETTLED = ("closed", "pinned")
"""A task with one of these statuses blocks nothing."""
CLOSING = ("status", "closedAt", "closeReason")
"""The keys that closing a task sets."""
DEFAULT_PRIORITY = 2

SCALARS = (
    "title",
    "status",
    "priority",
    "description",
    "notes",
    "doneWhen",
    "deferUntil",
    "createdAt",
    "closedAt",
    "closeReason",
)
LINKS = ("blockers", "parents", "waitsFor")
SETS = (*LINKS, "files", "decisions")

_TIMES = ("deferUntil", "createdAt", "closedAt")
_MAX_CHARACTERS = {"title": 1000, "files": 4096, "decisions": 4096}
_MAX_TEXT_CHARACTERS = 100_000
_ID = re.compile(r"\w[\w.:/-]{0,199}")


def bad_field(message: str) -> TerretError:
    return TerretError("bad-task", message, "Correct it and try again.")


def checked_id(value: object) -> str:
    if not isinstance(value, str) or not _ID.fullmatch(value):
        raise bad_field(f"{value!r:.80} is not a task id: an id has letters, digits and any of `._:/-`.")
    return value


def checked(key: str, value: Any) -> Any:
    """`value` as it is stored under `key`, where None stands for absent.

    A key is a scalar's name, `SET:MEMBER` with the value True, or `extra:NAME` for a field that Terret does not know.
    """
    name, colon, member = key.partition(":")
    if colon and name == "extra":
        return value
    if colon and name in SETS:
        if name in LINKS:
            checked_id(member)
        elif not checked_text(name, member).strip():
            raise bad_field(f"An entry of {name} is empty.")
        return True if value else None
    if key not in SCALARS:
        raise bad_field(f"A task has no field {key!r:.80}.")
    return _scalar(key, value)


def added_links(changes: Mapping[str, Any]) -> list[str]:
    """The keys among `changes` that link to another task."""
    return [key for key, value in changes.items() if value and key.partition(":")[0] in LINKS]


def _scalar(key: str, value: object) -> object:
    if key == "priority":
        if isinstance(value, bool) or not isinstance(value, int | float) or value not in range(5):
            raise bad_field(f"The priority is {value!r:.80}, not a whole number from 0 (highest) to 4.")
        return int(value)
    if key == "status" and value not in STATUSES:
        raise bad_field(f"The status is {value!r:.80}, not one of {', '.join(STATUSES)}.")
    text = "" if value is None else checked_text(key, value)
    if key == "title":
        if not text.strip():
            raise bad_field("The title is missing or empty.")
        return " ".join(text.split())
    if key in _TIMES and text:
        seconds(text)
    return text if text.strip() else None


def checked_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise bad_field(f"{name} must be text, not {value!r:.80}.")
    if len(value) > (limit := _MAX_CHARACTERS.get(name, _MAX_TEXT_CHARACTERS)):
        raise bad_field(f"{name} is longer than {limit:,} characters.")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise bad_field(f"{name} is not valid UTF-8 text.")
    return value


def seconds(text: str | None) -> float:
    """An ISO 8601 date or time as seconds since 1970, or 0 for None. One that names no zone is in UTC."""
    if text is None:
        return 0
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise bad_field(f"{text!r:.80} is not a date such as 2030-01-31 or 2030-01-31T09:00:00Z.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
