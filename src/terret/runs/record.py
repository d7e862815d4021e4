"""Record: write the patch and close the receipt, whatever happened, even for a run whose Terret was killed."""

import contextlib
import os
from pathlib import Path

from terret.backends.capture import capture_patch
from terret.backends.local import local_backend
from terret.backends.patch import Change, read_changes, sensitivity
from terret.backends.sandbox import Backend
from terret.backends.workspace import load_workspace
from terret.base.errors import RunError, TerretError
from terret.base.files import locked, remove_tree
from terret.base.git import git_line
from terret.runs.conversation import keep_conversation
from terret.runs.receipt import Patch, Phase, SensitiveChange, timestamp
from terret.runs.store import Run, ownership, read_run, runs_folder, unfinished_runs
from terret.runtimes.catalogue import CATALOGUE


def keep_work(run: Run, backend: Backend | None = None) -> None:
    """Stores the patch and the conversation, if an agent may have worked. A failure is recorded, not raised."""
    if "mountPoints" not in run.details or (workspace := load_workspace(run.workspace)) is None:
        return
    if not run.patch.exists():
        try:
            backend = backend or local_backend(run.details["sandboxed"])
            for warning in capture_patch(workspace, run.agent_copy, backend, run.details["mountPoints"], run.patch):
                run.warn(warning)
        except RunError as error:
            run.fail(error)
            return
    changes = read_changes(run.patch)
    sensitive = sensitive_changes(workspace.root, changes)
    first = [change["path"] for change in sensitive]
    run.receipt["changedFiles"] = list(dict.fromkeys([*first, *(change.path for change in changes)]))
    run.receipt["patch"] = Patch(state="pending" if changes else "none", sensitive=sensitive)
    entry, home = CATALOGUE.get(run.receipt["resolved"]["runtime"] or ""), run.agent_copy.place / "home"
    if entry and home.is_dir():
        with contextlib.suppress(PermissionError):
            keep_conversation(run, home, entry.conversation)


def sensitive_changes(root: Path, changes: list[Change]) -> list[SensitiveChange]:
    hooks = None
    if changes:
        with contextlib.suppress(TerretError, ValueError):
            hooks = os.path.relpath(root / git_line(root, "rev-parse", "--git-path", "hooks"), root)
    reasons = ((change.path, sensitivity(change, hooks)) for change in changes)
    return [SensitiveChange(path=path, reason=reason) for path, reason in reasons if reason]


def close_run(run: Run, phase: Phase) -> None:
    run.receipt["phase"] = phase
    run.receipt["finishedAt"] = timestamp()
    run.save()
    # Without a patch, the copy is the only place that holds the agent's work.
    if run.patch.exists() or "mountPoints" not in run.details:
        remove_tree(run.scratch)
    run.cancel_request.unlink(missing_ok=True)


def recover_runs() -> None:
    """Finishes each run whose process is gone. All readers call this first, so none sees such a run as running."""
    if not unfinished_runs():
        return
    with locked(runs_folder() / "recovery.lock"):
        for listed in unfinished_runs():
            with ownership(listed) as abandoned:
                if abandoned and not (run := read_run(listed.id)).finished:
                    advice = "Go on with `terret run --continue`, or start again."
                    run.fail(RunError("timeout", "Terret was killed before the run finished.", advice))
                    if run.receipt["recorded"]["digest"]:
                        run.warn("The usage leaves out any model request that was under way when Terret was killed.")
                    keep_work(run)
                    close_run(run, "Failed")
