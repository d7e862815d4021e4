"""A plan's milestones as tasks, each after the one before."""

import hashlib
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.git import Repository, find_repository
from terret.base.text import read_text
from terret.base.times import time_text
from terret.hub.documents import Milestone, milestones, status_of
from terret.reviews.documents.milestone_checks import condition_of
from terret.reviews.documents.places import APPROVED
from terret.tasks.exchange import import_text
from terret.tasks.graph import TaskGraph
from terret.tasks.project import open_tasks
from terret.tasks.record import new_record
from terret.tasks.task import Task

_TICKED = re.compile(r"^\s*[*+-] \[[xX]\][^\n]*?\bMilestone\s+(\d+(?:\.\d+)*\w*)", re.M)


@dataclass(frozen=True)
class Loaded:
    repository: Repository
    tasks: list[Task]
    """In the plan's order."""
    added: int
    warnings: list[str]


def load_plan(file: Path) -> Loaded:
    """Approves no condition. Loading a plan again adds only its new milestones, and updates those that changed."""
    text = read_text(file)
    repository = find_repository(file.resolve().parent)
    path = file.resolve().relative_to(repository.root).as_posix()
    if not (found := milestones(text)):
        raise TerretError("no-milestones", f"{path} has no milestone.", "Head each one `### Milestone 1: TITLE`.")
    if (status := status_of(text)) not in APPROVED:
        message = f"{path} is not approved: its status is {status or 'missing'}."
        raise TerretError("plan-unapproved", message, 'Once it is, set `status: "approved"`.')
    prefix = f"m-{_short(path)}-"
    wanted, warnings = _by_id(prefix, found), list[str]()
    done = {milestone.number for milestone in found} if status in ("done", "implemented") else _TICKED.findall(text)
    with open_tasks(repository, warnings.append) as graph:
        before = {task.id for task in graph.list(closed=True) if task.id.startswith(prefix)}
        lines = [
            _line(task_id, milestone, path, earlier, milestone.number in done)
            for (task_id, milestone), earlier in zip(wanted.items(), [None, *wanted], strict=False)
            if task_id not in before
        ]
        added = import_text(graph, "\n".join(lines), path).added
        own = {task.id: task for task in graph.list(closed=True) if task.id.startswith(prefix)}
        order = [own[task_id] for task_id in wanted if task_id in own]  # without those that were pruned
        _put_in_order(graph, order, prefix)
        for task in order:
            milestone = wanted[task.id]
            if task.status != "closed" and task.description != (description := _description(milestone, path)):
                graph.update(task.id, description=description, done_when=condition_of(milestone) or "")
        tasks = [graph.get(task.id) for task in order]
    for task in (task for task in own.values() if task.status != "closed" and task.id not in wanted):
        warnings.append(f"{task.title!r} is no longer in the plan. To close it: terret task drop {task.id}")
    for task in (task for task in tasks if task.status != "closed" and not task.done_when):
        warnings.append(f"{task.title!r} has no condition, as its validation names no command that must succeed.")
    return Loaded(repository, tasks, added, warnings)


def _by_id(prefix: str, found: list[Milestone]) -> dict[str, Milestone]:
    """An id comes from the plan's path and the title, so it outlasts renumbering and is the same in every clone."""
    seen: Counter[str] = Counter()
    by_id = {}
    for milestone in found:
        seen[title := _title(milestone).casefold()] += 1
        by_id[prefix + _short(f"{seen[title]} {title}")] = milestone
    return by_id


def _line(task_id: str, milestone: Milestone, path: str, earlier: str | None, done: bool) -> str:
    now = time_text(time.time(), "microseconds")
    values: dict[str, object] = {"title": _title(milestone), "description": _description(milestone, path)}
    values |= {"doneWhen": condition_of(milestone), "createdAt": now}
    values |= {f"blockers:{earlier}": True} if earlier else {}
    values |= {"status": "closed", "closedAt": now, "closeReason": "done, as the plan says"} if done else {}
    return new_record(task_id, values).line()


def _put_in_order(graph: TaskGraph, order: list[Task], prefix: str) -> None:
    """Old links go first, so that no swap of two milestones passes through a cycle."""
    links = {task.id: [earlier.id] if earlier else [] for task, earlier in zip(order, [None, *order], strict=False)}
    for task in order:
        stale = [other for other in task.blockers if other.startswith(prefix) and other not in links[task.id]]
        graph.update(task.id, remove={"blockers": stale})
    for task in order:
        graph.update(task.id, add={"blockers": links[task.id]})


def _title(milestone: Milestone) -> str:
    return " ".join(milestone.title.split())[:200] or f"Milestone {milestone.number}"


def _description(milestone: Milestone, path: str) -> str:
    return f"A milestone of the plan {path}.\n\n{milestone.text}"


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
