"""Drawing the graph, as a tree of text or as Mermaid."""

from collections.abc import Sequence
from typing import NamedTuple

from terret.tasks.task import Task

_MAX_DEPTH = 12
_NOTES = {"blocks": "", "parent": "child: ", "waits-for": "after its children: "}
_ARROWS = {"blocks": "-->", "parent": "-.-", "waits-for": "-. after its children .->"}
_COLOURS = {"ready": "stroke:#2da44e,stroke-width:2px", "claimed": "stroke:#bf8700,stroke-width:2px"}


class Edge(NamedTuple):
    source: str
    """The blocker or the parent."""
    target: str
    kind: str


def state(task: Task) -> str:
    """One word: ready, claimed, waiting, or else the status."""
    return "ready" if task.ready else {"in_progress": "claimed", "open": "waiting"}.get(task.status, task.status)


def edges(tasks: Sequence[Task]) -> list[Edge]:
    """The links whose two ends are both among `tasks`."""
    ids = {task.id for task in tasks}
    return [
        Edge(source, task.id, kind)
        for task in tasks
        for kind, sources in (("parent", task.parents), ("blocks", task.blockers), ("waits-for", task.waits_for))
        for source in sources
        if source in ids
    ]


def around(tasks: Sequence[Task], task_id: str) -> list[Task]:
    """One task, with all that leads to it and all that follows from it."""
    kept = set()
    links = edges(tasks)
    for pairs in ([(e.source, e.target) for e in links], [(e.target, e.source) for e in links]):
        neighbours: dict[str, list[str]] = {}
        for one, other in pairs:
            neighbours.setdefault(one, []).append(other)
        pending = [task_id]
        while pending:
            kept.add(current := pending.pop())
            pending += neighbours.pop(current, [])
    return [task for task in tasks if task.id in kept]


def as_tree(tasks: Sequence[Task]) -> str:
    """Each task under what it waits for, and under its parent. A task's second place refers to its first."""
    by_id = {task.id: task for task in tasks}
    links = edges(tasks)
    below: dict[str, list[Edge]] = {}
    for edge in links:
        below.setdefault(edge.source, []).append(edge)
    targets = {edge.target for edge in links}
    # Tasks in a cycle are under no top, so every task gets a turn as one.
    tops = sorted(by_id, key=lambda task_id: task_id in targets)[::-1]
    lines: list[str] = []
    drawn: set[str] = set()
    while tops:
        stack = [] if (top := tops.pop()) in drawn else [(top, "", "")]
        while stack:
            task_id, lead, indent = stack.pop()
            if task_id in drawn or (len(indent) > 3 * _MAX_DEPTH and task_id in below):
                lines.append(f"{lead}{task_id} (see {'above' if task_id in drawn else 'below'})")
                tops.append(task_id)
                continue
            drawn.add(task_id)
            lines.append(f"{lead}{task_id} [{state(by_id[task_id])}] {by_id[task_id].title}")
            for place, edge in enumerate(reversed(below.get(task_id, []))):
                branch, trunk = ("├─ ", "│  ") if place else ("└─ ", "   ")
                stack.append((edge.target, indent + branch + _NOTES[edge.kind], indent + trunk))
    return "\n".join(lines)


def as_mermaid(tasks: Sequence[Task]) -> str:
    names = {task.id: f"n{number}" for number, task in enumerate(tasks, 1)}
    lines = ["flowchart TD"]
    for task in tasks:
        style = f":::{state(task)}" if state(task) in _COLOURS else ""
        lines.append(f'  {names[task.id]}["{_escaped(task.title)}<br>{_escaped(task.id)}, {state(task)}"]{style}')
    lines += [f"  {names[edge.source]} {_ARROWS[edge.kind]} {names[edge.target]}" for edge in edges(tasks)]
    return "\n".join(lines + [f"  classDef {name} {style}" for name, style in _COLOURS.items()])


def _escaped(text: str) -> str:
    """All but plain characters become entities, so that a title cannot end its label or add markup."""
    return "".join(c if c.isalnum() or c in " .,-_/()'?!" else f"#{ord(c)};" for c in text)
