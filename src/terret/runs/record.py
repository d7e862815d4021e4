"""Record: write the patch and close the receipt, whatever happened, even for a run whose Terret was killed."""

import contextlib

from terret.backends.capture import capture_patch
from terret.backends.choice import choose_backend
from terret.backends.patch import read_changes
from terret.backends.sandbox import Backend
from terret.backends.workspace import load_workspace
from terret.base.errors import MAKE_ROOM, DiskFullError, RunError, TerretError
from terret.base.files import is_full, remove_tree
from terret.base.locks import locked
from terret.control.registry import find_entry
from terret.runs.conversation import keep_conversation
from terret.runs.receipt import UNFINISHED, Patch, Phase, timestamp
from terret.runs.sensitive import sensitive_changes
from terret.runs.store import Run, ownership, read_run, runs_folder, unfinished_runs
from terret.runs.tasking import changed_tasks, release_task
from terret.runs.wiping import recover_login

KILLED = "Terret was killed before the run finished."
_NO_ROOM = "no-room"


def keep_work(run: Run, backend: Backend | None = None) -> None:
    """Stores the patch and the conversation, if an agent may have worked. A failure is recorded, not raised."""
    if "mountPoints" not in run.details:
        return
    entry, home = find_entry(run.receipt["resolved"]["runtime"] or ""), run.agent_copy.place / "home"
    try:
        if entry and home.is_dir():
            keep_conversation(run, home, entry.conversation)
    except (OSError, RecursionError):
        remove_tree(run.conversation)
        run.warn("The conversation could not be kept; `--continue` will go on from the files alone.")
    try:
        take_patch(run, backend)
    except RunError as error:
        run.fail(error)


def take_patch(run: Run, backend: Backend | None = None) -> None:
    """Until this succeeds the patch counts as pending, so the copy is kept and it can be tried again."""
    run.receipt["patch"]["state"] = "pending"
    try:
        if (workspace := load_workspace(run.workspace)) is None:
            raise RunError(
                "integration", "The run's workspace is gone.", f"Discard it: `terret runs discard {run.id}`."
            )
        if not run.patch.exists():
            backend = backend or choose_backend(run.details["sandboxed"], run.id, run.details["timeout"])
            for warning in capture_patch(workspace, run.agent_copy, backend, run.details["mountPoints"], run.patch):
                run.warn(warning)
        changes = read_changes(run.patch)
        tasks = run.receipt["changedTasks"] = changed_tasks(run)
    except RunError:
        raise
    except (OSError, TerretError) as error:
        advice = f"Mend that, then try again with `terret runs diff {run.id}`."
        raise RunError("integration", f"The patch could not be taken: {error}", advice) from None
    sensitive = sensitive_changes(workspace.root, changes)
    first = [change["path"] for change in sensitive]
    run.receipt["changedFiles"] = list(dict.fromkeys([*first, *(change.path for change in changes)]))
    run.receipt["patch"] = Patch(state="pending" if changes or tasks else "none", sensitive=sensitive)


def close_run(run: Run, phase: Phase) -> None:
    run.receipt["phase"] = phase
    run.receipt["finishedAt"] = timestamp()
    for step in (step for step in run.receipt["steps"] if step["phase"] in UNFINISHED):
        step["phase"], step["failure"], step["finishedAt"] = phase, run.receipt["failure"], run.receipt["finishedAt"]
    if (failure := run.receipt["failure"]) and failure["next"] != MAKE_ROOM and is_full(run.folder):
        run.warn(f"The disk that holds {run.folder} is full, which may be why the run failed. {MAKE_ROOM}")
    if run.receipt["task"] and phase == "Succeeded":
        run.receipt["patch"]["state"] = "pending"  # even with no change, applying it is what closes the task
    if run.receipt["patch"]["state"] != "pending":
        give_up_claim(run)
    # Without a patch, the copy is the only place that holds the agent's work.
    if run.patch.exists() or "mountPoints" not in run.details:
        remove_tree(run.scratch)
    try:
        run.save()
    except DiskFullError as error:
        with contextlib.suppress(OSError):  # an empty file mostly still fits
            (run.folder / _NO_ROOM).touch()
        message = f"The receipt of run {run.id} is not stored, but the agent's work is kept. {error.message}"
        raise DiskFullError(message, f"Make room, then see `terret runs show {run.id}`.") from None
    run.cancel_request.unlink(missing_ok=True)


def give_up_claim(run: Run) -> None:
    """The claim goes back to the last of the runs that this one continued whose patch still waits, if any."""
    earlier, waiting = run, None
    with contextlib.suppress(TerretError, KeyError):
        while waiting is None:
            earlier = read_run(earlier.details["claimFrom"])
            waiting = earlier if earlier.receipt["patch"]["state"] == "pending" else None
    release_task(run, waiting)


def recover_runs() -> None:
    """Finishes each run whose process is gone. All readers call this first, so none sees such a run as running."""
    if not unfinished_runs():
        return
    with locked(runs_folder() / "recovery.lock"):
        for listed in unfinished_runs():
            with ownership(listed) as abandoned:
                if abandoned and not (run := read_run(listed.id)).finished:
                    advice = "Go on with `terret run --continue`, or start again."
                    no_room = RunError("integration", "The disk was full when the run ended.", advice)
                    run.fail(no_room if (run.folder / _NO_ROOM).exists() else RunError("timeout", KILLED, advice))
                    if run.receipt["recorded"]["digest"] or run.receipt["steps"]:
                        run.warn("The usage leaves out any model request that was under way when Terret was killed.")
                    recover_login(run)
                    keep_work(run)
                    close_run(run, "Failed")
