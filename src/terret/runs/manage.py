"""What can be done with a stored run: find, list, apply, discard and cancel."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from terret.backends.apply import apply_patch, check_patch
from terret.backends.patch import read_changes
from terret.backends.workspace import load_workspace
from terret.base.errors import RefusedError, TerretError
from terret.base.files import locked, remove_tree
from terret.runs.receipt import SensitiveChange
from terret.runs.record import recover_runs, sensitive_changes
from terret.runs.store import Run, newest_runs, read_run, runs_folder

_CANCEL_SECONDS = 120
_NOT_PENDING = {
    "none": "changed no files",
    "applied": "is applied already",
    "superseded": "was applied as part of a run that continued it",
    "discarded": "was discarded",
}


def find_run(prefix: str) -> Run:
    recover_runs()
    return read_run(prefix)


def list_runs(project: Path | None, limit: int | None) -> list[Run]:
    """The newest first, of one project or of all."""
    recover_runs()
    return newest_runs(project, limit)


def patch_of(run: Run) -> Path | None:
    """None if the run never had a workspace."""
    _require_finished(run)
    if run.receipt["patch"]["state"] == "discarded":
        raise RefusedError("no-patch", f"Run {run.id} was discarded.", "Run the task again.")
    return run.patch if run.patch.exists() else None


def apply_run(prefix: str, confirm: Callable[[Sequence[SensitiveChange]], bool]) -> Run:
    """Writes a run's changes to the repository's files. `confirm` is asked only if some of them are sensitive."""
    run = _with_pending_patch(find_run(prefix))
    workspace = load_workspace(run.workspace)
    if workspace is None or not workspace.root.is_dir():
        advice = f"Apply it elsewhere with `terret runs diff {run.id} | git apply`."
        raise RefusedError("no-repository", f"{run.receipt['repository']} or the run's workspace is gone.", advice)
    changes, object_format = read_changes(run.patch), workspace.snapshot.object_format
    if sensitive := sensitive_changes(workspace.root, changes):
        check_patch(workspace.root, run.patch, changes, object_format)
        if not confirm(sensitive):
            raise RefusedError("declined", "Nothing was applied.", f"Read the patch with `terret runs diff {run.id}`.")
    with locked(runs_folder() / "patches.lock"):
        run = _with_pending_patch(read_run(run.id))
        apply_patch(workspace.root, run.patch, changes, object_format)
        run.receipt["patch"]["state"] = "applied"
        run.save()
        for earlier_id in run.details.get("includes", []):
            with contextlib.suppress(TerretError):
                earlier = _with_pending_patch(read_run(earlier_id))
                earlier.receipt["patch"]["state"] = "superseded"
                earlier.save()
    return run


def discard_run(prefix: str) -> Run:
    """Deletes a run's patch, workspace and conversation. The receipt stays."""
    _require_finished(find_run(prefix))
    with locked(runs_folder() / "patches.lock"):
        run = read_run(prefix)
        if (state := run.receipt["patch"]["state"]) in ("applied", "superseded"):
            raise RefusedError("no-patch", f"Run {run.id} {_NOT_PENDING[state]}.", "Undo the changes with git.")
        run.receipt["patch"]["state"] = "discarded"
        run.save()
        run.patch.unlink(missing_ok=True)
        for folder in (run.workspace, run.conversation, run.scratch):
            remove_tree(folder)
    return run


def cancel_run(prefix: str) -> Run:
    """Asks the run's own process to stop it, and waits until its patch and receipt are written."""
    run = find_run(prefix)
    if run.finished:
        raise RefusedError("not-running", f"Run {run.id} has ended already.", f"See `terret runs show {run.id}`.")
    run.cancel_request.touch()
    deadline = time.monotonic() + _CANCEL_SECONDS
    while not (run := find_run(run.id)).finished:
        if time.monotonic() > deadline:
            raise RefusedError(
                "still-running", f"Run {run.id} has not stopped yet.", "Resume or kill its `terret run` process."
            )
        time.sleep(0.05)
    return run


def _require_finished(run: Run) -> None:
    if not run.finished:
        raise RefusedError("still-running", f"Run {run.id} is still going.", f"Wait, or `terret runs cancel {run.id}`.")


def _with_pending_patch(run: Run) -> Run:
    _require_finished(run)
    if (state := run.receipt["patch"]["state"]) != "pending":
        raise RefusedError("no-patch", f"Run {run.id} {_NOT_PENDING[state]}.", "See `terret runs list`.")
    return run
