"""A task as it is stored and shared: values that each carry the stamp of their last edit, so that any two merge."""

import json
import time
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from terret.base.errors import TerretError
from terret.base.json_text import BadJsonError, parse_json
from terret.tasks.fields import DEFAULT_PRIORITY, SCALARS, SETS, bad_field, checked, checked_id

VERSION = 1
MARKER = "terret"
"""The key that holds a line's format version."""

_KNOWN = {MARKER, "id", "extra", "stamps", "check", *SCALARS, *SETS}
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Record(NamedTuple):
    id: str
    values: Mapping[str, Any]
    """By the keys of `fields.checked`. Empty once the task is pruned."""
    stamps: Mapping[str, int]
    """Milliseconds since 1970. A key never edited has none; a key with a stamp and no value was removed."""

    @property
    def pruned(self) -> bool:
        return not self.values

    def members(self, name: str) -> list[str]:
        """The sorted members of a set, or the names in `extra`."""
        prefix = name + ":"
        return sorted(key[len(prefix) :] for key in self.values if key.startswith(prefix))

    def extra(self) -> dict[str, Any]:
        return {name: self.values["extra:" + name] for name in self.members("extra")}

    def differences(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in changes.items() if self.values.get(key) != value}

    def with_values(self, changes: Mapping[str, Any], stamps: Mapping[str, int]) -> "Record":
        values = {**self.values, **changes}
        for key, value in changes.items():
            if value is None:
                del values[key]
        return Record(self.id, values, {**self.stamps, **stamps})

    def edited(self, changes: Mapping[str, Any]) -> "Record":
        """The record after an edit, which outranks all that it holds even if this machine's clock is behind."""
        changes = self.differences({key: checked(key, value) for key, value in changes.items()})
        # The stamp just above an existing one is left free for an edit by hand: see `merge_by_hand`.
        stamp = max(int(time.time() * 1000), max(self.stamps.values(), default=0) + 2)
        return self.with_values(changes, dict.fromkeys(changes, stamp))

    def line(self) -> str:
        """One line of JSON. Equal records give equal lines."""
        if self.pruned:
            return _encode({"id": self.id, "pruned": True, MARKER: VERSION})
        document = {"id": self.id} | {name: self.values[name] for name in SCALARS if name in self.values}
        parts = {name: self.members(name) for name in SETS} | {"extra": self.extra()}
        parts["stamps"] = dict(sorted(self.stamps.items()))
        try:
            text = _encode(document | {name: part for name, part in parts.items() if part} | {MARKER: VERSION})
            return f'{text[:-1]},"check":"{zlib.crc32(text.encode()):08x}"}}'
        except (ValueError, RecursionError):
            raise bad_field("A field holds text or a number that JSON in UTF-8 cannot hold.") from None


def new_record(task_id: str, values: Mapping[str, Any]) -> Record:
    values = {"title": None, "status": "open", "priority": DEFAULT_PRIORITY, **values}
    return Record(checked_id(task_id), {}, {}).with_values({key: checked(key, v) for key, v in values.items()}, {})


def parse_object(line: str) -> dict[str, Any]:
    try:
        document = parse_json(line, "A task")
    except BadJsonError as error:
        raise bad_field(f"It is not valid JSON: {error.problem}.") from None
    if not isinstance(document, dict):
        raise bad_field("It is not a JSON object.")
    return document


def read_record(document: Mapping[str, Any]) -> Record:
    """The record in a parsed line. Keys that Terret does not know move into `extra`."""
    if (version := document.get(MARKER, VERSION)) != VERSION:
        raise TerretError("newer-format", f"It is in format {version!r:.20}, from a newer Terret.", "Upgrade Terret.")
    task_id = checked_id(document.get("id"))
    if document.get("pruned") is True:
        return Record(task_id, {}, {})
    values = {name: document[name] for name in SCALARS if name in document}
    for name in SETS:
        members = document.get(name) or []
        if not isinstance(members, list) or not all(isinstance(member, str) for member in members):
            raise bad_field(f"{name} must be a list of texts.")
        values |= {f"{name}:{member}": True for member in members}
    extra, stamps = document.get("extra") or {}, document.get("stamps") or {}
    if not isinstance(extra, dict):
        raise bad_field("extra must be an object.")
    if not isinstance(stamps, dict) or not all(type(stamp) is int and stamp > 0 for stamp in stamps.values()):
        raise bad_field("stamps must be an object of whole numbers above 0.")
    unknown = {name: value for name, value in document.items() if name not in _KNOWN}
    values |= {f"extra:{name}": value for name, value in (extra | unknown).items()}
    return new_record(task_id, values).with_values({}, stamps)


def merge(one: Record, other: Record) -> Record:
    """For each key the later edit wins, then the greater JSON. Pruning outranks all.

    It is commutative, associative and idempotent, so the order in which branches meet does not matter.
    """
    if one.pruned or other.pruned:
        return one if one.pruned else other
    # A key that only `one` has cannot be lost, and `one` may have grown from thousands of lines.
    won = [key for key in {*other.values, *other.stamps} if _rank(other, key) > _rank(one, key)]
    return one.with_values(
        {key: other.values.get(key) for key in won}, {key: other.stamps[key] for key in won if key in other.stamps}
    )


def _rank(record: Record, key: str) -> tuple[int, str]:
    return record.stamps.get(key, 0), _encode(record.values[key]) if key in record.values else ""


def merge_by_hand(known: Record, typed: Record) -> Record:
    """Merges a line that a person changed without touching its stamps: it outranks the values that they saw."""
    stamps = {
        key: typed.stamps.get(key, 0) + 1
        for key in {*known.values, *typed.values}
        if known.values.get(key) != typed.values.get(key) and known.stamps.get(key, 0) <= typed.stamps.get(key, 0) + 1
    }
    merged = merge(known, typed)
    return merged if merged.pruned else merged.with_values({key: typed.values.get(key) for key in stamps}, stamps)
