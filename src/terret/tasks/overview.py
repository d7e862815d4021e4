"""A bounded part of the graph to look at. It is chosen from the indexed columns, so only what is shown is parsed."""

import json
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from terret.base.errors import TerretError
from terret.tasks import drawing, store
from terret.tasks.graph import TaskGraph
from terret.tasks.task import Task

STATES = ("ready", "claimed", "waiting", "blocked", "deferred", "pinned", "closed")
"""Those of `drawing.state`, most pressing first."""
MAX_RELATED = 50

_OPEN = "(status = 'open' OR (status = 'deferred' AND deferred <= :now))"
_STATES = f"""SELECT id, CASE
    WHEN {store.READY} THEN 'ready'
    WHEN status = 'in_progress' OR ({_OPEN} AND holder IS NOT NULL AND expires > :now) THEN 'claimed'
    WHEN {_OPEN} THEN 'waiting'
    ELSE status END
    FROM tasks WHERE status != 'pruned' {store.ORDER}"""
_TITLES = "SELECT id, json_extract(line, '$.title') FROM tasks WHERE status != 'pruned'"

Neighbours = Mapping[str, list[str]]


def overview(
    graph: TaskGraph,
    *,
    state: str | None = None,
    search: str = "",
    around: str | None = None,
    offset: int = 0,
    limit: int,
) -> dict[str, Any]:
    """One page of the tasks in `state`, which may be `all` and by default is all but `closed`, and their links.

    Linked tasks come together, starting from the most urgent ready one. With `around`, the tasks are that one and what
    leads to and follows from it, nearest first.
    """
    if state not in (None, "all", *STATES):
        raise TerretError("bad-state", f"{state!r:.80} is not a state.", f"Use one of: {', '.join(STATES)}, all.")
    states: dict[str, str] = dict(graph.database.execute(_STATES, {"now": time.time()}))
    before, after = _links(graph, states)
    wanted = [key for key, its in states.items() if state in (its, "all") or (state is None and its != "closed")]
    if words := search.casefold().split():
        texts = {key: f"{key} {title}".casefold() for key, title in graph.database.execute(_TITLES)}
        wanted = [key for key in wanted if all(word in texts.get(key, "") for word in words)]
    matching = set(wanted)
    if around:
        chosen = [key for key in _nearest(graph.get(around).id, before, after) if key in matching or key == around]
    elif state in STATES:
        chosen = wanted
    else:
        chosen = list(_grouped(sorted(wanted, key=lambda key: STATES.index(states[key])), before, after))
    tasks = _load(graph, chosen[offset : offset + limit])
    shown = {task.id for task in tasks}

    def elsewhere(task: Task) -> int:
        linked = {*before.get(task.id, ()), *after.get(task.id, ())} - shown
        return sum(states[key] != "closed" for key in linked)

    counts = Counter(states.values())
    return {
        "tasks": [_brief(task) | {"linksElsewhere": elsewhere(task)} for task in tasks],
        "edges": [edge._asdict() for edge in drawing.edges(tasks)],
        "total": len(chosen),
        "counts": {name: counts[name] for name in STATES},
    }


def describe(graph: TaskGraph, task_id: str) -> dict[str, Any]:
    """The task, why it cannot start, and the first tasks of each kind of link."""
    task = graph.get(task_id)
    related = {
        "blockers": task.blockers,
        "waitsFor": task.waits_for,
        "parents": task.parents,
        "dependents": graph.dependents(task.id),
        "children": graph.children(task.id),
    }
    return task.to_json() | {
        "state": drawing.state(task),
        "obstacles": graph.obstacles(task.id),
        "related": {
            kind: {"total": len(ids), "tasks": [_brief(other) for other in _load(graph, list(ids[:MAX_RELATED]))]}
            for kind, ids in related.items()
        },
    }


def _brief(task: Task) -> dict[str, Any]:
    state = drawing.state(task)
    return {"id": task.id, "title": task.title, "state": state, "priority": task.priority, "claimedBy": task.claimed_by}


def _load(graph: TaskGraph, ids: list[str]) -> list[Task]:
    """In the order given, without those that are not here."""
    where = "id IN (SELECT value FROM json_each(:ids)) AND status != 'pruned'"
    found = {task.id: task for task in store.select(graph.database, where, ids=json.dumps(ids))}
    return [found[key] for key in ids if key in found]


def _links(graph: TaskGraph, known: Collection[str]) -> tuple[Neighbours, Neighbours]:
    before: dict[str, list[str]] = {}
    after: dict[str, list[str]] = {}
    for later, earlier in graph.database.execute("SELECT task, target FROM links"):
        if later in known and earlier in known:
            before.setdefault(later, []).append(earlier)
            after.setdefault(earlier, []).append(later)
    return before, after


def _nearest(start: str, before: Neighbours, after: Neighbours) -> Iterable[str]:
    """Breadth first, upstream and downstream by turns, and never sideways."""
    queue = deque([(start, 0), (start, 1)])
    seen = dict.fromkeys(queue)
    while queue:
        key, way = queue.popleft()
        for other in (before, after)[way].get(key, ()):
            if (other, way) not in seen:
                seen[other, way] = None
                queue.append((other, way))
    return dict.fromkeys(key for key, _ in seen)


def _grouped(keys: list[str], before: Neighbours, after: Neighbours) -> Iterator[str]:
    """Each connected group in turn, breadth first from its earliest member in `keys`."""
    left = {key: place for place, key in enumerate(keys)}
    for start in keys:
        queue = deque([start] if left.pop(start, None) is not None else [])
        while queue:
            yield (key := queue.popleft())
            linked = {other for other in (*before.get(key, ()), *after.get(key, ())) if other in left}
            queue += sorted(linked, key=left.pop)
