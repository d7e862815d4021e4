"""What can be done with a stored run: find, list, apply, discard and cancel."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from terret.backends.apply import Application
from terret.backends.patch import read_changes
from terret.backends.workspace import load_workspace
from terret.base.digests import digest_bytes, digest_file
from terret.base.errors import DiskFullError, RefusedError, TerretError
from terret.base.files import remove_tree
from terret.runs.receipt import PatchState, SensitiveChange
from terret.runs.record import give_up_claim, recover_runs, take_patch
from terret.runs.sensitive import sensitive_changes
from terret.runs.store import Run, newest_runs, patches_locked, read_run
from terret.runs.tasking import settle_tasks

_CANCEL_SECONDS = 120
_NOT_PENDING = {
    "none": "changed no files",
    "applied": "is applied already",
    "superseded": "was applied as part of a run that continued it",
    "discarded": "was discarded",
}


def find_run(prefix: str) -> Run:
    recover_runs()
    return up_to_date([read_run(prefix)])[0]


def list_runs(project: Path | None, limit: int | None) -> list[Run]:
    """The newest first, of one project or of all."""
    recover_runs()
    return up_to_date(newest_runs(project, limit))


def up_to_date(runs: list[Run]) -> list[Run]:
    """Fetches those that have ended in a cluster."""
    if not any(run.away for run in runs):
        return runs
    from terret.runs.cluster.following import collect

    return collect(runs)


def patch_of(run: Run) -> Path | None:
    """None if the run never had a workspace. A patch that could not be taken when the run ended is taken now."""
    _require_finished(run)
    if run.receipt["patch"]["state"] == "discarded":
        raise RefusedError("no-patch", f"Run {run.id} was discarded.", "Run the task again.")
    if run.receipt["patch"]["state"] == "pending" and not run.patch.exists():
        with patches_locked():
            take_patch(run)
            run.save()
            remove_tree(run.scratch)
    return run.patch if run.patch.exists() else None


def patch_digest(patch: Path | None) -> str:
    return digest_file(patch) if patch else digest_bytes(b"")


def apply_run(prefix: str, confirm: Callable[[Sequence[SensitiveChange]], bool], digest: str | None = None) -> Run:
    """Writes a run's changes to the repository's files. `confirm` is asked only if some of them are sensitive.

    With `digest`, any other patch than the one that has it is refused.
    """
    run = find_run(prefix)
    patch = patch_of(run)
    application = _application(_with_pending_patch(run))
    if digest is not None and digest != patch_digest(patch):
        message = "The patch is not the one that was shown, so nothing was applied."
        raise RefusedError("stale-digest", message, "Read the patch again, then apply it.")
    if sensitive := sensitive_changes(application.root, read_changes(run.patch)):
        with patches_locked():
            application.check()
        if not confirm(sensitive):
            raise RefusedError(
                "declined", "Nothing was applied.", f"Read the patch with `terret runs diff {run.session or run.id}`."
            )
    with patches_locked():
        run = _with_pending_patch(read_run(run.id))
        application.apply()
        try:
            _record_applied(run)
        except DiskFullError as error:
            advice = f"Make room, then run `terret runs apply {run.session or run.id}` again to finish."
            raise DiskFullError(f"The files are applied, but that is not recorded. {error.message}", advice) from None
        remove_tree(application.stage)
    return run


def _record_applied(run: Run) -> None:
    """The run's own state changes last, so that applying it again completes all this after a kill."""
    settle_tasks(run)
    for earlier in _included_runs(run, "pending"):
        earlier.receipt["patch"]["state"] = "superseded"
        earlier.save()
    run.receipt["patch"]["state"] = "applied"
    run.save()


def _application(run: Run) -> Application:
    workspace = load_workspace(run.workspace)
    if workspace is None or not workspace.root.is_dir():
        advice = f"Apply it elsewhere with `terret runs diff {run.id} | git apply`."
        raise RefusedError("no-repository", f"{run.receipt['repository']} or the run's workspace is gone.", advice)
    replaces = next((earlier.patch for earlier in reversed(_included_runs(run, "applied"))), None)
    return Application(workspace.root, run.patch, workspace.snapshot.object_format, run.applying, replaces)


def _included_runs(run: Run, state: PatchState) -> list[Run]:
    found = []
    for run_id in run.details.get("includes", []):
        with contextlib.suppress(TerretError):
            found.append(read_run(run_id))
    return [earlier for earlier in found if earlier.receipt["patch"]["state"] == state]


def discard_run(prefix: str) -> Run:
    """Deletes a run's patch, workspace and conversation. The receipt stays."""
    if (run := find_run(prefix)).away:
        from terret.runs.cluster.following import abandon_unreachable

        abandon_unreachable(run)
        run = read_run(run.id)
    _require_finished(run)
    with patches_locked():
        run = read_run(prefix)
        if (state := run.receipt["patch"]["state"]) in ("applied", "superseded"):
            raise RefusedError("no-patch", f"Run {run.id} {_NOT_PENDING[state]}.", "Undo the changes with git.")
        _refuse_half_applied(run)
        give_up_claim(run)
        run.receipt["patch"]["state"] = "discarded"
        run.save()
        run.patch.unlink(missing_ok=True)
        for folder in (run.workspace, run.conversation, run.scratch, run.applying, run.tasks):
            remove_tree(folder)
    return run


def _refuse_half_applied(run: Run) -> None:
    """Discarding it would leave the files between two states, with no way to reach either."""
    half_done = False
    with contextlib.suppress(TerretError, OSError):
        half_done = run.applying.exists() and _application(run).is_half_done()
    if half_done:
        name = run.session or run.id
        message = f"Applying {name} was cut short, and has changed some of your files."
        raise RefusedError("half-applied", message, f"Finish with `terret runs apply {name}`, then undo it with git.")


def cancel_run(prefix: str) -> Run:
    """Asks the run's own process to stop it, and waits until its patch and receipt are written."""
    run = find_run(prefix)
    if run.finished:
        raise RefusedError("not-running", f"Run {run.id} has ended already.", f"See `terret runs show {run.id}`.")
    if run.away:
        from terret.runs.cluster.following import cancel_unfollowed

        if ended := cancel_unfollowed(run):
            return ended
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
    if run.unheard:
        raise run.unheard
    if not run.finished:
        raise RefusedError("still-running", f"Run {run.id} is still going.", f"Wait, or `terret runs cancel {run.id}`.")


def _with_pending_patch(run: Run) -> Run:
    _require_finished(run)
    if (state := run.receipt["patch"]["state"]) != "pending":
        if run.session:
            raise RefusedError("no-patch", f"Session {run.session} has no changes to apply.", "Ask it for some.")
        raise RefusedError("no-patch", f"Run {run.id} {_NOT_PENDING[state]}.", "See `terret runs list`.")
    return run
