"""The workspace that a run starts from: a snapshot of the repository, or that of the run which it continues."""

import shutil
from pathlib import Path

from terret.backends.workspace import Copy, Workspace, create_workspace, load_workspace, restore_copy
from terret.runs.plan import Plan
from terret.runs.store import Run
from terret.runs.tasking import inherit_snapshot


def unapplied_earlier(plan: Plan) -> Run | None:
    """The run that this one continues, if its patch still waits."""
    return plan.earlier if plan.earlier and plan.earlier.receipt["patch"]["state"] == "pending" else None


def new_workspace(run: Run, plan: Plan, copy: Copy) -> Workspace:
    request, repository = plan.request, plan.repository
    created = create_workspace(repository, request.folder.relative_to(repository.root), run.workspace, copy)
    return request.stand_in.place(created) if request.stand_in else created


def inherit_workspace(run: Run, earlier: Run, copy: Copy, patch: Path | None) -> Workspace:
    """The run's patch will cover both runs. `copy` gets the snapshot plus `patch`. Raises GitError."""
    shutil.copytree(earlier.workspace, run.workspace)
    workspace = load_workspace(run.workspace)
    assert workspace is not None
    restore_copy(workspace, copy, patch)
    inherit_snapshot(run, earlier)
    run.details["includes"] = [*earlier.details.get("includes", []), earlier.id]
    return workspace
