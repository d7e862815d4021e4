"""Reading the lines of Beads' JSONL export."""

from collections.abc import Mapping
from typing import Any

from terret.tasks.fields import SCALARS, STATUSES, bad_field, checked, checked_text, seconds
from terret.tasks.record import Record, new_record

_FIELDS = {
    "title": "title",
    "description": "description",
    "notes": "notes",
    "priority": "priority",
    "defer_until": "deferUntil",
    "created_at": "createdAt",
    "closed_at": "closedAt",
    "close_reason": "closeReason",
}
_LINKS = {"blocks": "blockers", "conditional-blocks": "blockers", "parent-child": "parents", "waits-for": "waitsFor"}


def is_task(document: Mapping[str, Any]) -> bool:
    """Memories and deleted issues are not."""
    return document.get("_type", "issue") == "issue" and document.get("status") != "tombstone"


def read_issue(document: Mapping[str, Any]) -> Record:
    """The issue as a task. All that has no field here is kept in `extra`, with the dependencies as they were."""
    values = {ours: document[theirs] for theirs, ours in _FIELDS.items() if document.get(theirs) is not None}
    values |= {f"extra:{name}": value for name, value in document.items() if name not in (*_FIELDS, "id", "status")}
    values |= _links(document.get("dependencies"))
    status = checked_text("status", document.get("status") or "open").strip().lower()
    if status not in STATUSES:
        # Beads offers no issue whose status is a project's own, so it is not offered here either.
        values["extra:status"] = document["status"]
        status = "in_progress" if status == "hooked" else "blocked"
    values["status"] = "pinned" if document.get("pinned") is True and status != "closed" else status
    record = new_record(document.get("id", ""), values)
    return record.with_values({}, {"status": _updated(record)})


def reimported(known: Record, issue: Record) -> Record:
    """Follows what changed in Beads, except where the field was edited here later, or the export is the older one."""
    updated = _updated(issue)
    if known.pruned or updated < _updated(known):
        return known
    keys = {*issue.values, *SCALARS, *(f"extra:{name}" for name in known.members("extra"))} - {"doneWhen"}
    keys |= _links(known.values.get("extra:dependencies")).keys()
    changes = known.differences({key: issue.values.get(key) for key in keys if known.stamps.get(key, 0) <= updated})
    return known.with_values(changes, {key: max(updated, known.stamps.get(key, 0) + 1) for key in changes})


def _links(dependencies: object) -> dict[str, bool]:
    if dependencies is None:
        return {}
    if not isinstance(dependencies, list) or not all(isinstance(entry, dict) for entry in dependencies):
        raise bad_field("dependencies must be a list of objects.")
    keys = []
    for entry in dependencies:
        target = checked_text("depends_on_id", entry.get("depends_on_id"))
        if kind := _LINKS.get(checked_text("A dependency's type", entry.get("type") or "blocks")):
            keys.append(f"{kind}:{target}")
    return dict.fromkeys(keys, True)


def _updated(record: Record) -> int:
    return max(1, int(seconds(checked("createdAt", record.values.get("extra:updated_at"))) * 1000))
