"""A run and the task graph. It holds its task's claim and changes a snapshot; all else waits for its patch."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.base.errors import DiskFullError, RunError, TerretError
from terret.base.files import remove_tree
from terret.base.git import find_repository
from terret.runs.store import Run

if TYPE_CHECKING:
    from terret.tasks.graph import TaskGraph


_MAX_FILES_NOTED = 50


def claim_name(run_id: str) -> str:
    return f"run-{run_id}"


def claim_task(run: Run, earlier: Run | None) -> None:
    """Takes a claim that does not expire, or takes over that of the run which this one continues."""
    if (task := run.receipt["task"]) is None:
        return
    try:
        with _real_graph(run) as graph:
            if earlier and graph.get(task).claimed_by == claim_name(earlier.id):
                run.details["claimFrom"] = earlier.id
                run.save()  # first, so that the claim finds its way back even if Terret is killed
                graph.hand_over(task, claim_name(earlier.id), claim_name(run.id))
            else:
                graph.claim(task, claim_name(run.id), None)
    except DiskFullError:
        raise
    except TerretError as error:
        raise RunError("policy-denied", error.message, error.next) from None


def release_task(run: Run, back_to: Run | None = None) -> None:
    """Ends the run's claim if it has one, or gives it back to the earlier run whose patch still waits."""
    if (task := run.receipt["task"]) is None:
        return
    try:
        with _real_graph(run) as graph:
            if graph.get(task).claimed_by != claim_name(run.id):
                return
            if back_to:
                graph.hand_over(task, claim_name(run.id), claim_name(back_to.id))
            else:
                graph.release(task, claim_name(run.id))
    except (TerretError, OSError) as error:
        if getattr(error, "code", None) != "unknown-task":
            run.warn(f"The claim on {task} may remain: {error} End it with `terret task release {task} --force`.")


@contextlib.contextmanager
def open_snapshot(run: Run) -> Iterator["TaskGraph"]:
    """The run's own tasks. They are copied on first use, since most runs never look."""
    from terret.tasks.graph import open_graph
    from terret.tasks.snapshots import write_snapshot

    if not run.tasks.exists():
        draft = run.tasks.with_suffix(".partial")
        remove_tree(draft)
        draft.mkdir()
        with _real_graph(run) as real:
            write_snapshot(real, draft / "start.db", draft / "working.db", run.receipt["task"])
        draft.rename(run.tasks)
    with open_graph(run.tasks / "working.db") as graph:
        yield graph


def inherit_snapshot(run: Run, earlier: Run) -> None:
    if earlier.tasks.exists():
        shutil.copytree(earlier.tasks, run.tasks)


def changed_tasks(run: Run) -> list[str]:
    changes = _changes(run)
    for refusal in changes.get("refused", []):
        run.warn(refusal)
    edits = changes.get("edits", [])
    # No diff shows this, and it frees whatever waits for those tasks.
    if closed := [edit["id"] for edit in edits if not edit["new"] and edit["values"].get("status") == "closed"]:
        run.warn(f"Applying the patch also closes {', '.join(closed)}.")
    return [edit["id"] for edit in edits]


def settle_tasks(run: Run) -> None:
    """For a patch that was just applied: brings back the task changes, and closes the task if the run succeeded."""
    task, holder = run.receipt["task"], claim_name(run.id)
    if not (task or run.receipt["changedTasks"]):
        return
    from terret.tasks.snapshots import apply_changes

    try:
        with _real_graph(run) as graph:
            for skipped in apply_changes(graph, changes).skipped if (changes := _changes(run)) else ():
                run.warn(skipped)
            if task and run.receipt["phase"] == "Succeeded":
                files = [path for path in run.receipt["changedFiles"] if path.strip() and path.isprintable()]
                graph.update(task, add={"files": files[:_MAX_FILES_NOTED]})
                graph.close(task, reason=f"done by run {run.id}", passed=run.details["condition"], holder=holder)
    except DiskFullError:
        raise
    except TerretError as error:
        run.warn(f"The files are applied, but not all of the task changes. {error.message} {error.next}")
    release_task(run)


def _changes(run: Run) -> dict[str, Any]:
    if not run.tasks.exists():
        return {}
    from terret.tasks.snapshots import snapshot_changes

    return snapshot_changes(run.tasks / "start.db", run.tasks / "working.db")


def _real_graph(run: Run) -> "contextlib.AbstractContextManager[TaskGraph]":
    from terret.tasks.project import open_tasks

    root = Path(run.receipt["repository"])
    return open_tasks(find_repository(root if root.is_dir() else run.project), run.warn)
