"""Each Agent's memory: short notes, oldest first, in a file named after the Agent's uid."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from terret.base.locations import home_folder, terret_home
from terret.base.locks import locked
from terret.base.records import read_record, write_record
from terret.control.store import Resource, list_resources

MAX_KB = 64
"""All of a memory goes into every request, and some runtimes take it in one environment variable."""

_VERSION = 1
_FOLDER = "memory"


class Note(TypedDict):
    id: str
    text: str
    runId: str
    writtenAt: str


@dataclass(frozen=True)
class Revised:
    added: int = 0
    forgotten: int = 0
    evicted: int = 0


def new_note(text: str, run_id: str, written_at: str) -> Note:
    return Note(id=hashlib.sha256(text.encode()).hexdigest()[:8], text=text, runId=run_id, writtenAt=written_at)


def note_line(note: Note) -> str:
    """The note as its agent is given it."""
    return f"[{note['id']} {note['writtenAt'][:10]}] {note['text']}\n"


def size_of(notes: Sequence[Note]) -> int:
    return sum(len(note_line(note).encode()) for note in notes)


def capacity(agent: Resource) -> int:
    """In bytes. It is 0 for an Agent that has no memory."""
    setting = agent.spec.get("memory")
    return 1024 * min(int(setting["maxSizeKB"]), MAX_KB) if setting and setting["enabled"] else 0


def read_notes(agent: Resource) -> list[Note]:
    notes: list[Note] = read_record(_file(agent), _VERSION).get("notes", [])
    return notes


def memory_document(agent: Resource) -> dict[str, object]:
    notes, room = read_notes(agent), capacity(agent)
    return {"agent": agent.name, "enabled": bool(room), "bytes": size_of(notes), "maxBytes": room, "notes": notes}


def newest_within(notes: Sequence[Note], room: int) -> list[Note]:
    kept = []
    for note in reversed(notes):
        if (room := room - size_of([note])) < 0:
            break
        kept.append(note)
    return kept[::-1]


def revise_notes(agent: Resource, add: Sequence[Note], forget: Collection[str]) -> Revised:
    """Changes the notes as they are now, so runs that overlap lose none of each other's. The oldest make room."""
    with locked(_lock()):
        current = next((other for other in list_resources("Agent") if other.uid == agent.uid), None)
        if current is None or not (room := capacity(current)):
            return Revised()
        before = read_notes(agent)
        fresh = {note["id"]: note for note in add}
        older = [note for note in before if note["id"] not in forget and note["id"] not in fresh]
        notes = newest_within([*older, *fresh.values()], room)
        write_record(_file(agent), _VERSION, {"notes": notes})
    return Revised(
        added=sum(note["id"] in fresh for note in notes),
        forgotten=sum(note["id"] in forget and note["id"] not in fresh for note in before),
        evicted=len(older) + len(fresh) - len(notes),
    )


def clear_notes(agent: Resource, only: Collection[str] = ()) -> None:
    """Removes the notes with these ids. With none given it removes all, even from a damaged file."""
    with locked(_lock()):
        if only:
            kept = [note for note in read_notes(agent) if note["id"] not in only]
            write_record(_file(agent), _VERSION, {"notes": kept})
        else:
            _file(agent).unlink(missing_ok=True)


def remove_orphaned_memory() -> None:
    """Removes the memory of every Agent that has been deleted."""
    if not (terret_home() / _FOLDER).is_dir():
        return
    with locked(_lock()):
        owned = {_file(agent) for agent in list_resources("Agent")}
        for file in set(home_folder(_FOLDER).glob("*.json")) - owned:
            file.unlink()


def _file(agent: Resource) -> Path:
    return terret_home() / _FOLDER / f"{agent.uid}.json"


def _lock() -> Path:
    return home_folder(_FOLDER) / "lock"
