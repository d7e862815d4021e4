"""A session's latest turns, for a client to show and for a runtime that cannot load the conversation itself."""

import contextlib
import json
from typing import Any, Literal, NotRequired, TypedDict

from terret.base.fences import fence
from terret.base.files import write_atomic
from terret.runs.sessions.stored import session_file

_VERSION = 1
_KEPT_TURNS = 200
_MAX_BYTES = 2 * 1024 * 1024
_MAX_TEXT_CHARACTERS = 20_000
_MAX_PARTS_BYTES = 100_000
_MAX_RECAP_CHARACTERS = 40_000

Origin = Literal["user", "jobs"]
Ending = Literal["succeeded", "failed", "cancelled"]


class Exchange(TypedDict):
    id: NotRequired[str]
    at: str
    origin: Origin
    prompt: str
    result: str
    state: Ending
    failure: NotRequired[dict[str, str] | None]
    parts: NotRequired[list[dict[str, Any]] | None]
    """The turn as a client drew it. None if that was too long to keep."""


def add_exchange(name: str, exchange: Exchange) -> None:
    path = session_file(name, "jsonl")
    short = {key: value[:_MAX_TEXT_CHARACTERS] if isinstance(value, str) else value for key, value in exchange.items()}
    if len(json.dumps(short.get("parts"))) > _MAX_PARTS_BYTES:
        short["parts"] = None
    with open(path, "ab") as file:
        # The line starts with its break, so one that a kill cut short spoils no other.
        file.write(b"\n" + json.dumps({"version": _VERSION, **short}).encode())
        full = file.tell() > _MAX_BYTES
    if full:
        write_atomic(path, path.read_bytes()[-_MAX_BYTES // 2 :].partition(b"\n")[2])


def read_transcript(name: str) -> list[Exchange]:
    """Oldest first."""
    path, exchanges = session_file(name, "jsonl"), []
    for line in path.read_bytes().splitlines()[-_KEPT_TURNS:] if path.exists() else []:
        with contextlib.suppress(ValueError):
            if (record := json.loads(line)).pop("version") == _VERSION:
                exchanges.append(record)
    return exchanges


def clear_transcript(name: str) -> None:
    session_file(name, "jsonl").unlink(missing_ok=True)


def retelling(exchanges: list[Exchange]) -> str:
    text = "\n\n".join(f"Message: {one['prompt']}\n\nYour answer: {one['result']}" for one in exchanges)
    return f"{fence(text[-_MAX_RECAP_CHARACTERS:], 'this conversation so far')}\nThe next message follows."
