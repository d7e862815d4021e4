"""The task graph's operations. Each is one transaction, and safe beside any number of other processes."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any

from terret.base.database import transaction
from terret.base.errors import RefusedError, TerretError
from terret.base.times import time_text
from terret.tasks import links, store
from terret.tasks.fields import DEFAULT_PRIORITY, SETTLED, added_links, bad_field, checked_id, checked_text
from terret.tasks.record import Record, new_record
from terret.tasks.run_limits import RUN_MARK, forbidden
from terret.tasks.task import Task

LEASE_SECONDS = 3600
SETTABLE_STATUSES = ("open", "blocked", "deferred")

_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
Tasks = list[Task]
Texts = list[str]


@contextmanager
def open_graph(path: Path) -> Iterator["TaskGraph"]:
    """The graph in one file, such as a run's snapshot, for one thread. See `project.open_tasks` for a repository's."""
    with store.open_store(path) as database:
        yield TaskGraph(database)


class TaskGraph:
    """Bad input raises TerretError, and a step that the graph's state does not allow raises RefusedError.

    Nothing here runs or approves a completion condition: see `conditions`.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def get(self, task_id: str) -> Task:
        if found := store.select(self.database, "id = :id AND status != 'pruned'", id=checked_id(task_id)):
            return found[0]
        raise TerretError("unknown-task", f"There is no task {task_id}.", "See `terret task list --all`.")

    def list(self, *, closed: bool = False, limit: int = 0) -> Tasks:
        """Tasks by priority, then oldest first. Closed ones are left out unless asked for. A limit of 0 is none."""
        return store.select(self.database, "status != 'pruned' AND (:all OR status != 'closed')", limit, all=closed)

    def ready(self, limit: int = 20) -> Tasks:
        """The tasks that can be claimed now, in the order of `list`."""
        return store.select(self.database, store.READY, limit)

    def obstacles(self, task_id: str) -> Texts:
        """Why the task cannot start, claims aside, as clauses such as "it waits for t-1"."""
        return [] if self.get(task_id).status in SETTLED else links.obstacles(self.database, task_id)

    def children(self, task_id: str) -> Texts:
        return links.children(self.database, task_id)

    def dependents(self, task_id: str) -> Texts:
        """The ids of the tasks that come after this one."""
        return links.awaiting(self.database, task_id)

    def add(
        self,
        title: str,
        *,
        priority: int = DEFAULT_PRIORITY,
        description: str | None = None,
        notes: str | None = None,
        done_when: str | None = None,
        defer_until: str | None = None,
        blockers: Sequence[str] = (),
        parents: Sequence[str] = (),
        files: Sequence[str] = (),
        decisions: Sequence[str] = (),
    ) -> Task:
        values = {"title": title, "priority": priority, "description": description, "notes": notes}
        values |= {"doneWhen": done_when, "deferUntil": defer_until}
        values |= _keys({"blockers": blockers, "parents": parents, "files": files, "decisions": decisions}, True)
        with transaction(self.database):
            values["createdAt"] = time_text(time.time(), "microseconds")
            record = new_record(self._new_id(), values)
            self._save(record, values)
            return self.get(record.id)

    def update(
        self,
        task_id: str,
        *,
        title: str | None = None,
        status: str | None = None,
        priority: int | None = None,
        description: str | None = None,
        notes: str | None = None,
        done_when: str | None = None,
        defer_until: str | None = None,
        add: Mapping[str, Sequence[str]] | None = None,
        remove: Mapping[str, Sequence[str]] | None = None,
    ) -> Task:
        """Changes what is given; an empty text clears its field. The status `open` reopens a closed task.

        `add` and `remove` give members for the sets `blockers`, `parents`, `waitsFor`, `files` and `decisions`.
        """
        given = {"title": title, "priority": priority, "description": description, "notes": notes}
        given |= {"doneWhen": done_when, "deferUntil": defer_until}
        changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        if status is not None:
            if status not in SETTABLE_STATUSES:
                raise bad_field(f"The status can be set to {', '.join(SETTABLE_STATUSES)}, not {status!r:.80}.")
            changes |= {"status": status, "closedAt": None, "closeReason": None}
        with transaction(self.database):
            return self._edit(task_id, changes | _keys(remove or {}, None) | _keys(add or {}, True))

    def claim(self, task_id: str | None, holder: str, seconds: float | None = LEASE_SECONDS) -> Task:
        """Claims this task, or with None the first ready one. The holder's own claim is renewed.

        With `seconds` None the claim does not expire, and only its holder can release or close the task.
        """
        _check_holder(holder)
        with transaction(self.database):
            task = self.get(task_id) if task_id is not None else self._first_ready()
            if not task.ready and not (task.claimed_by == holder and task.status == "in_progress"):
                self._take_over_import(task, holder)
            if obstacles := [] if task.ready else self.obstacles(task.id):
                raise _not_ready(task, "; ".join(obstacles))
            return self._lease(task, holder, seconds)

    def renew(self, task_id: str, holder: str, seconds: float = LEASE_SECONDS) -> Task:
        """Extends the holder's claim, even one that has lapsed, unless someone else has claimed the task since."""
        _check_holder(holder)
        with transaction(self.database):
            task = self.get(task_id)
            if not store.select(self.database, "id = :id AND holder = :holder", id=task_id, holder=holder):
                raise _not_holder(task, holder)
            return self._lease(task, holder, seconds)

    def hand_over(self, task_id: str, holder: str, successor: str) -> Task:
        """Passes a claim on, with no moment in which the task is free. Doing it again changes nothing."""
        _check_holder(successor)
        with transaction(self.database):
            if (task := self.get(task_id)).claimed_by not in (holder, successor):
                raise _not_holder(task, holder)
            self.database.execute("UPDATE tasks SET holder = ? WHERE id = ?", [successor, task_id])
            return self.get(task_id)

    def release(self, task_id: str, holder: str | None = None, *, force: bool = False) -> Task:
        """Ends the claim, if there is one. With `holder`, only that holder's; one that never expires needs it."""
        with transaction(self.database):
            task = self.get(task_id)
            if not force:
                _check_claim(task, holder)
            store.set_claim(self.database, task_id, None, 0)
            return self._end_imported_claim(task_id)

    def close(self, task_id: str, *, reason: str = "", passed: str | None = None, holder: str | None = None) -> Task:
        """Closes a task as done. If it has a condition, `passed` must be that command, which the caller saw pass."""
        with transaction(self.database):
            task = self.get(task_id)
            if task.status != "closed" and task.done_when not in (None, passed):
                self._refuse_for_run(self._record(task_id), {"status": "closed"})
                raise RefusedError(
                    "condition-unchecked",
                    f"The condition that {task_id} has now was not checked.",
                    f"Run `terret task done {task_id}`.",
                )
            return self._close(task, reason.strip() or "done", holder)

    def drop(self, task_id: str, *, reason: str = "", holder: str | None = None) -> Task:
        """Closes a task that will not be done, whatever its condition."""
        with transaction(self.database):
            return self._close(self.get(task_id), f"dropped: {reason}" if reason.strip() else "dropped", holder)

    def check_closable(self, task_id: str, holder: str | None = None) -> Task:
        """Raises what `close` would for a claim or a run's limits, so that no condition is run in vain."""
        if (task := self.get(task_id)).status != "closed":
            self._refuse_for_run(self._record(task_id), {"status": "closed"})
            _check_claim(task, holder)
        return task

    def _close(self, task: Task, reason: str, holder: str | None) -> Task:
        if self.check_closable(task.id, holder).status == "closed":
            return task
        return self._edit(task.id, {"status": "closed", "closedAt": time_text(time.time()), "closeReason": reason})

    def _record(self, task_id: str) -> Record:
        record = store.find(self.database, self.get(task_id).id)
        assert record
        return record

    def _edit(self, task_id: str, changes: Mapping[str, Any]) -> Task:
        before = self._record(task_id)
        after = before.edited(changes)
        if changes := before.differences({key: after.values.get(key) for key in changes}):
            self._refuse_for_run(before, changes)
            self._save(after, changes)
        return self.get(task_id)

    def _save(self, record: Record, changes: Mapping[str, Any]) -> None:
        targets = [key.partition(":")[2] for key in added_links(changes)]
        for target in targets:
            self.get(target)
        store.save(self.database, [record])
        if targets and (cycle := links.cycle_through(self.database, record.id)):
            raise links.cycle_error(cycle)

    def _refuse_for_run(self, before: Record, changes: Mapping[str, Any]) -> None:
        own_task = store.mark(self.database, RUN_MARK)
        if own_task is not None and (reasons := forbidden(before, changes, own_task)):
            raise RefusedError("not-for-runs", next(iter(reasons.values())), "Say it in the task's notes instead.")

    def _new_id(self) -> str:
        while store.find(self.database, task_id := "t-" + "".join(_ID_LETTERS[byte % 32] for byte in os.urandom(8))):
            pass
        return task_id

    def _first_ready(self) -> Task:
        if tasks := self.ready(1):
            return tasks[0]
        raise RefusedError("nothing-ready", "No task is ready.", "See what the others wait for: `terret task list`.")

    def _take_over_import(self, task: Task, holder: str) -> None:
        """A task imported as in progress goes to its assignee alone. Any other claim, or a settled task, is refused."""
        if task.status in SETTLED:
            raise _not_ready(task, f"it is {task.status}")
        if task.claimed_by not in (None, holder):
            raise _not_holder(task, holder)
        if task.status == "in_progress" and (assignee := task.extra.get("assignee", holder)) != holder:
            raise RefusedError(
                "task-claimed",
                f"{task.id} was imported as in progress with {assignee}.",
                f"If they have stopped, run `terret task release {task.id}`.",
            )
        self._end_imported_claim(task.id)

    def _end_imported_claim(self, task_id: str) -> Task:
        in_progress = self._record(task_id).values["status"] == "in_progress"
        return self._edit(task_id, {"status": "open"}) if in_progress else self.get(task_id)

    def _lease(self, task: Task, holder: str, seconds: float | None) -> Task:
        if seconds is not None and not 0 < seconds <= 366 * 86400:
            raise bad_field("A claim must last more than no time and at most a year.")
        store.set_claim(self.database, task.id, holder, inf if seconds is None or task.held else time.time() + seconds)
        return self.get(task.id)


def _keys(sets: Mapping[str, Sequence[str]], value: bool | None) -> dict[str, Any]:
    return {f"{name}:{member}": value for name, members in sets.items() for member in members}


def _check_holder(holder: str) -> None:
    if not checked_text("The name", holder).strip() or len(holder) > 200 or not holder.isprintable():
        raise bad_field("The name for a claim must be one line of 1 to 200 characters.")


def _check_claim(task: Task, holder: str | None) -> None:
    if task.claimed_by not in (None, holder) and (holder is not None or task.held):
        raise _not_holder(task, holder)


def _not_ready(task: Task, why: str) -> RefusedError:
    return RefusedError("task-not-ready", f"{task.id} cannot be claimed: {why}.", "See `terret task ready`.")


def _not_holder(task: Task, holder: str | None) -> RefusedError:
    if task.held:
        return RefusedError(
            "task-claimed",
            f"{task.id} is held by {task.claimed_by}.",
            f"See `terret runs show {str(task.claimed_by).removeprefix('run-')}`, then apply or discard its patch; "
            f"or run `terret task release {task.id} --force`.",
        )
    if task.claimed_by:
        message = f"{task.id} is claimed by {task.claimed_by} until {task.claim_expires_at}."
        return RefusedError("task-claimed", message, "Take another: see `terret task ready`.")
    return RefusedError("task-not-claimed", f"{holder} has no claim on {task.id}.", "Claim it first.")
