"""The given task with what surrounds it, or else the tasks that are under way or ready."""

from terret.base.errors import TerretError
from terret.base.git import Repository
from terret.base.state import STATE_FOLDER
from terret.context.gathering import Gathering
from terret.context.sections import Item, Section
from terret.tasks.graph import TaskGraph
from terret.tasks.project import open_tasks
from terret.tasks.shared_file import SHARED_FILE
from terret.tasks.task import Task

_TASKS_SHOWN = 10


def read_task(repository: Repository, task_id: str) -> Task:
    with open_tasks(repository) as graph:
        return graph.get(task_id)


def collect(gathering: Gathering) -> Section:
    repository, task_id = gathering.repository, gathering.inputs.task
    has_tasks = (repository.main_root / STATE_FOLDER / "tasks").exists() or (repository.root / SHARED_FILE).exists()
    # Other tasks would only distract from work that is already chosen.
    if not has_tasks or (not task_id and "task" in gathering.definition.inputs):
        return Section("task-state", "Tasks", [])
    with open_tasks(repository) as graph:
        if task_id:
            return _around(graph, graph.get(task_id))
        ready = graph.ready(0)
        busy = [task for task in graph.list() if task.status == "in_progress"]
    items = [_brief(task, "In progress") for task in busy[:_TASKS_SHOWN]]
    items += [_brief(task, "Ready") for task in ready[:_TASKS_SHOWN]]
    return Section("task-state", "Tasks", items, len(busy) + len(ready) - len(items))


def _around(graph: TaskGraph, task: Task) -> Section:
    notes = [
        task.done_when and f"Done when this passes: {task.done_when}",
        *(f"It cannot start: {why}." for why in graph.obstacles(task.id)),
        task.description,
        task.notes and f"Notes: {task.notes}",
        *(f"Decision: {decision}" for decision in task.decisions),
        task.files and f"Files: {', '.join(task.files)}",
    ]
    lines = tuple(line for note in notes if note for line in note.split("\n"))
    fields = {"id": task.id, "status": task.status, "doneWhen": task.done_when}
    links = {
        "Part of": task.parents,
        "Comes after": task.blockers,
        "Has the part": graph.children(task.id),
        "Comes before": graph.dependents(task.id),
    }
    related = [(relation, other) for relation, others in links.items() for other in others]
    items = [Item(f"{task.id} ({task.status}): {task.title}", fields, lines)]
    for relation, other in related[:_TASKS_SHOWN]:
        try:
            items.append(_brief(graph.get(other), relation))
        except TerretError:  # an import can link to a task that it does not hold
            items.append(Item(f"{relation}: {other}, which is unknown", {"id": other}))
    return Section("task-state", "Task", items, len(related[_TASKS_SHOWN:]))


def _brief(task: Task, relation: str) -> Item:
    return Item(f"{relation}: {task.id} ({task.status}) {task.title}", {"id": task.id, "status": task.status})
