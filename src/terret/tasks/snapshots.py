"""A run never reaches the real graph. It changes a snapshot, and the difference returns as data with its patch."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terret.base.database import transaction
from terret.base.errors import TerretError
from terret.tasks import links, store
from terret.tasks.fields import CLOSING, added_links, checked, checked_id
from terret.tasks.graph import TaskGraph, open_graph
from terret.tasks.record import Record, new_record
from terret.tasks.run_limits import RUN_MARK, forbidden

VERSION = 1


@dataclass(frozen=True)
class Applied:
    changed: tuple[str, ...]
    """The ids of the tasks that were added or edited."""
    skipped: tuple[str, ...]
    """A sentence for each change that was left out."""


def write_snapshot(graph: TaskGraph, start: Path, working: Path, own_task: str | None) -> None:
    """Writes the graph to two new files. The run changes `working` through `open_graph`, and must not reach `start`."""
    with open_graph(start) as copy:
        graph.database.backup(copy.database)
        copy.database.execute("DELETE FROM marks")
        store.set_mark(copy.database, RUN_MARK, own_task or "")
    shutil.copyfile(start, working)


def snapshot_changes(start: Path, working: Path) -> dict[str, Any]:
    """What the run did to its snapshot, as JSON. `working` is not trusted, and claims do not return.

    `edits` holds for each task its `id`, whether it is `new`, the `values` it was given, and the `stamps` that those
    had at the start. `refused` holds a sentence for each change that a run may not make.
    """
    for path in (start, working):
        if not path.exists():
            raise TerretError("missing-file", f"The run's tasks are gone from {path}.", "Edit the tasks yourself.")
    with open_graph(start) as first, open_graph(working) as last:
        own_task = store.mark(first.database, RUN_MARK) or None
        old, new = store.lines(first.database), store.lines(last.database)
    records = [store.stored_record(line) for task_id, line in new.items() if line != old.get(task_id)]
    edits = []
    refused: list[str] = []
    for after in records:
        before = store.stored_record(old[after.id]) if after.id in old else Record(after.id, {}, {})
        if after.pruned or (after.id in old and before.pruned):
            continue
        values = before.differences({key: after.values.get(key) for key in sorted({*before.values, *after.values})})
        reasons = forbidden(before, values, own_task)
        refused += dict.fromkeys(reasons.values())
        if values := {key: value for key, value in values.items() if key not in reasons}:
            stamps = {key: before.stamps[key] for key in values if key in before.stamps}
            edits.append({"id": after.id, "new": after.id not in old, "values": values, "stamps": stamps})
    return {"version": VERSION, "task": own_task, "edits": edits, "refused": refused}


def apply_changes(graph: TaskGraph, changes: Mapping[str, Any]) -> Applied:
    """Applies the result of `snapshot_changes` in one transaction. Applying it again changes nothing.

    A field that was edited here since the snapshot keeps that edit, and a link that would make a cycle is left out.
    The run's own task is neither closed nor released, and no condition is approved.
    """
    edits = _read_edits(changes)
    skipped: list[str] = []
    database = graph.database
    with transaction(database):
        before = {edit["id"]: store.find(database, edit["id"]) for edit in edits}
        # Links are added last, when every task exists and every link that the run removed is gone.
        live = [edit for edit in edits if _apply_fields(graph, edit, changes.get("task"), skipped)]
        for edit in live:
            for key in added_links(edit["values"]):
                _apply_link(graph, edit, key, skipped)
        changed = tuple(task_id for task_id, record in before.items() if store.find(database, task_id) != record)
    return Applied(changed, tuple(skipped))


def _read_edits(changes: Mapping[str, Any]) -> list[dict[str, Any]]:
    try:
        if changes["version"] > VERSION:
            raise TerretError("newer-format", "A newer Terret recorded the run's task changes.", "Upgrade Terret.")
        return [
            {
                "id": checked_id(edit["id"]),
                "new": edit["new"],
                "values": {key: checked(key, value) for key, value in edit["values"].items()},
                "stamps": dict(edit["stamps"]),
            }
            for edit in changes["edits"]
        ]
    except (KeyError, TypeError, AttributeError, ValueError):
        raise TerretError("damaged-store", "The run's task changes are damaged.", "Edit the tasks yourself.") from None


def _untouched(record: Record, edit: Mapping[str, Any], key: str) -> bool:
    """Stamps are compared, not values, so a change that was applied and then undone is not made again."""
    return bool(record.stamps.get(key) == edit["stamps"].get(key))


def _apply_fields(graph: TaskGraph, edit: Mapping[str, Any], own_task: str | None, skipped: list[str]) -> bool:
    """Returns whether the task is there to take links."""
    task_id, link_keys = edit["id"], added_links(edit["values"])
    values = {key: value for key, value in edit["values"].items() if key not in link_keys}
    record = store.find(graph.database, task_id)
    if edit["new"]:
        if record is None:
            reasons = forbidden(Record(task_id, {}, {}), values, own_task)
            skipped += dict.fromkeys(reasons.values())
            store.save(graph.database, [new_record(task_id, {k: v for k, v in values.items() if k not in reasons})])
            return True
        if record.pruned:
            return False
        # An earlier run that this one continued made the task, so only what was added since is news.
        fresh = {key for key in values if key not in record.values or (key, values[key]) == ("status", "closed")}
        values = {key: values[key] for key in fresh if key not in record.stamps}
    if record is None or record.pruned:
        skipped.append(f"{task_id} is no longer here.")
        return False
    values = record.differences(values)
    reasons = forbidden(record, values, own_task)
    for key in values:
        if not _untouched(record, edit, key):
            reasons[key] = f"{task_id} keeps its {key.partition(':')[0]}, which changed during the run."
    if "status" in values and graph.get(task_id).held and task_id != own_task:
        reasons["status"] = f"{task_id} keeps its status, as another run holds it."
    if "status" in reasons or "status" not in values:
        values = {key: value for key, value in values.items() if key not in CLOSING}
        reasons = {key: reason for key, reason in reasons.items() if key not in CLOSING[1:]}
    skipped += dict.fromkeys(reasons.values())
    store.save(graph.database, [record.edited({key: value for key, value in values.items() if key not in reasons})])
    return True


def _apply_link(graph: TaskGraph, edit: Mapping[str, Any], key: str, skipped: list[str]) -> None:
    database = graph.database
    record = store.find(database, edit["id"])
    assert record
    if key in record.values or not _untouched(record, edit, key):
        return
    store.save(database, [record.edited({key: True})])
    if cycle := links.cycle_through(database, record.id):
        store.save(database, [record])
        skipped.append(f"A link from {record.id} was left out, as it made a cycle: {' -> '.join(cycle)}.")
