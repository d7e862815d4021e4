"""What follows from the links between tasks: when each can start, why it cannot, and cycles."""

import sqlite3
import time
from collections import deque
from collections.abc import Iterable
from math import inf

from terret.base.errors import TerretError
from terret.base.times import time_text
from terret.base.wording import some

_UNSETTLED = "status NOT IN ('closed', 'pinned', 'pruned')"
_AWAITED = """
    SELECT target FROM links WHERE task = :id AND kind = 'blockers'
    UNION SELECT child.task FROM links AS waiter
    CROSS JOIN links AS child ON child.target = waiter.target AND child.kind = 'parents'
    WHERE waiter.task = :id AND waiter.kind = 'waitsFor'"""
_AWAITING = """
    SELECT task FROM links WHERE target = :id AND kind = 'blockers'
    UNION SELECT waiter.task FROM links AS child
    CROSS JOIN links AS waiter ON waiter.target = child.target AND waiter.kind = 'waitsFor'
    WHERE child.task = :id AND child.kind = 'parents'"""
_PARENTS = "SELECT target FROM links WHERE task = :id AND kind = 'parents'"
_CHILDREN = "SELECT task FROM links WHERE target = :id AND kind = 'parents'"


def _ids(database: sqlite3.Connection, query: str, task_id: str) -> list[str]:
    return [row[0] for row in database.execute(query, {"id": task_id})]


def awaiting(database: sqlite3.Connection, task_id: str) -> list[str]:
    """The tasks that come after this one."""
    return _ids(database, _AWAITING, task_id)


def children(database: sqlite3.Connection, task_id: str) -> list[str]:
    return _ids(database, _CHILDREN, task_id)


def _open_blockers(database: sqlite3.Connection, task_id: str) -> list[str]:
    return _ids(database, f"SELECT id FROM tasks WHERE id IN ({_AWAITED}) AND {_UNSETTLED} ORDER BY id", task_id)


def _own_start(database: sqlite3.Connection, task_id: str) -> float:
    """When the task could start if it had no parents: infinity while something must happen first."""
    row = database.execute(f"SELECT status, deferred FROM tasks WHERE id = ? AND {_UNSETTLED}", [task_id]).fetchone()
    if row is None:
        return 0
    status, deferred = row
    if status == "blocked" or (status == "deferred" and deferred is None) or _open_blockers(database, task_id):
        return inf
    return float(deferred or 0)


def refresh_starts(database: sqlite3.Connection, changed: Iterable[str]) -> None:
    """Recomputes `starts` for these tasks and their descendants, so that listing ready tasks walks no links."""
    below: dict[str, list[str]] = {}
    pending = list(changed)
    while pending:
        if (task_id := pending.pop()) not in below:
            below[task_id] = children(database, task_id)
            pending += below[task_id]

    def least(task_id: str) -> float:
        parents = database.execute(f"SELECT id, starts FROM tasks WHERE id IN ({_PARENTS})", {"id": task_id})
        return max([_own_start(database, task_id), *(start for parent, start in parents if parent not in below)])

    # The latest start is handed down first, so each task is visited once, even in a cycle that a merge made.
    starts: dict[str, float] = {}
    for start, top in sorted(((least(task_id), task_id) for task_id in below), reverse=True):
        pending = [top]
        while pending:
            if (task_id := pending.pop()) not in starts:
                starts[task_id] = start
                pending += below[task_id]
    database.executemany("UPDATE tasks SET starts = ?2 WHERE id = ?1 AND starts != ?2", starts.items())


def obstacles(database: sqlite3.Connection, task_id: str) -> list[str]:
    """Why the task cannot start yet, as clauses such as "it waits for t-1"."""
    found = []
    lineage, seen = [task_id], {task_id}
    for member in lineage:
        parents = [parent for parent in _ids(database, _PARENTS, member) if parent not in seen]
        lineage += parents
        seen.update(parents)
        if (start := _own_start(database, member)) <= time.time():
            continue
        subject = "it" if member == task_id else f"its ancestor {member}"
        if blockers := _open_blockers(database, member):
            found.append(f"{subject} waits for {some(blockers, 10)}")
        elif start == inf:
            found.append(f"{subject} is marked {_ids(database, 'SELECT status FROM tasks WHERE id = :id', member)[0]}")
        else:
            found.append(f"{subject} is deferred until {time_text(min(start, 253_402_300_799))}")
    return found


def _needs(database: sqlite3.Connection, task_id: str) -> list[str]:
    """A parent counts, because a task that waits for its own descendant blocks that descendant too."""
    return _ids(database, f"{_AWAITED} UNION {_PARENTS}", task_id)


def cycle_through(database: sqlite3.Connection, task_id: str) -> list[str] | None:
    """The shortest path from the task back to itself, if there is one."""
    if not awaiting(database, task_id) and not children(database, task_id):
        return None
    reached_from: dict[str, str] = {}
    queue = deque([task_id])
    while queue and task_id not in reached_from:
        current = queue.popleft()
        fresh = [needed for needed in _needs(database, current) if needed not in reached_from]
        reached_from |= dict.fromkeys(fresh, current)
        queue += fresh
    if task_id not in reached_from:
        return None
    path = [task_id, reached_from[task_id]]
    while path[-1] != task_id:
        path.append(reached_from[path[-1]])
    return path[::-1]


def any_cycle(database: sqlite3.Connection) -> list[str] | None:
    import graphlib

    linked = [row[0] for row in database.execute("SELECT DISTINCT task FROM links ORDER BY task")]
    try:
        graphlib.TopologicalSorter({task_id: _needs(database, task_id) for task_id in linked}).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return None


def cycle_error(path: list[str], place: str = "") -> TerretError:
    return TerretError(
        "task-cycle",
        f"{place}These tasks would wait for each other: {' -> '.join(path)}.",
        "Leave out one of the links. A child waits for all that its parent waits for.",
    )
