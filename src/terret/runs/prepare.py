"""Prepare: copy the workspace, check the locks again, and assemble what the agent is told."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from terret.backends.sandbox import Mount
from terret.backends.surroundings import Surroundings, mount_points
from terret.backends.workspace import Workspace, create_workspace, furnish, hold_back, load_workspace, restore_copy
from terret.base.errors import Category, RunError, TerretError
from terret.base.git import GitError
from terret.base.text import MAX_TEXT_BYTES
from terret.gateway.evidence import WatchedSkill
from terret.hub.rules import rules_chain
from terret.runs.conversation import resume_conversation
from terret.runs.instructions import rules_text, situation, skill_text
from terret.runs.masking import unapproved_files
from terret.runs.receipt import ObservedSkill
from terret.runs.redaction import real_secrets
from terret.runs.request import Plan
from terret.runs.resolve import Resolution
from terret.runs.store import Run


@dataclass(frozen=True)
class Delivery:
    texts: Sequence[str] = ()
    mounts: Sequence[Mount] = ()
    watched: Sequence[WatchedSkill] = ()


@dataclass(frozen=True)
class Preparation:
    surroundings: Surroundings
    instructions: str
    delivery: Delivery
    session_id: str | None
    """The conversation to go on from."""


def prepare(run: Run, plan: Plan, resolution: Resolution) -> Preparation:
    entry, backend, copy = resolution.runtime.entry, resolution.backend, run.agent_copy
    read_only = resolution.permissions.read_only
    _refuse_included_keys(plan, resolution.model.secrets)
    delivery = _deliver_skills(run, plan, resolution)
    with _failing_as("startup"):
        workspace = _workspace(run, plan)
    with _failing_as("harness"):
        chain = [r for r in rules_chain(copy.files, workspace.folder) if not entry.reads_rules(copy.files / r.path)]
    masked = unapproved_files(entry, copy.files, workspace.root, workspace.folder)
    ignored = mount_points(workspace, plan.sandbox)
    furnish(workspace, copy, backend, ignored)
    hold_back(copy, masked)
    for path in masked:
        run.warn(f"{path} was hidden from the agent, as it can start programs. To allow it: terret approve {path}")

    surroundings = Surroundings(workspace, copy, backend, plan.sandbox, read_only)
    session_id = resume_conversation(plan.earlier, entry.name, surroundings.home.source) if plan.earlier else None
    parts = [situation(plan.request.sandboxed, read_only), rules_text(chain), *delivery.texts]
    run.details["mountPoints"] = ignored
    return Preparation(surroundings, "\n\n".join(filter(None, parts)), delivery, session_id)


def _workspace(run: Run, plan: Plan) -> Workspace:
    """Unless its patch is applied, an earlier run hands on its snapshot, and the new patch covers both runs."""
    earlier, repository = plan.earlier, plan.repository
    if earlier is None or not _has_own_changes(earlier):
        folder = plan.request.folder.relative_to(repository.root)
        return create_workspace(repository, folder, run.workspace, run.agent_copy)
    shutil.copytree(earlier.workspace, run.workspace)
    workspace = load_workspace(run.workspace)
    assert workspace is not None
    try:
        restore_copy(workspace, run.agent_copy, earlier.patch)
    except GitError as error:
        raise RunError(
            "startup",
            f"The workspace of run {earlier.id} cannot be rebuilt: {error.detail[:500]}",
            f"Apply its patch with `terret runs apply {earlier.id}`, then continue it.",
        ) from None
    run.details["includes"] = [*earlier.details.get("includes", []), earlier.id]
    return workspace


def _has_own_changes(run: Run) -> bool:
    return run.receipt["patch"]["state"] == "pending"


def _deliver_skills(run: Run, plan: Plan, resolution: Resolution) -> Delivery:
    if resolution.revision is None:
        return Delivery()
    from terret.language.delivery import load_skill_deliveries

    skills = load_skill_deliveries(resolution.revision, plan.request.source_root, stage=run.scratch / "skills")
    texts, mounts = [], []
    for skill in skills.values():
        mount = skill.folder and Mount(skill.folder, Path("/terret/skills", skill.name))
        mounts += [mount] if mount else []
        texts.append(skill_text(skill, resolution.backend.seen(mount) if mount else None))
        run.receipt["observed"]["skills"].append(ObservedSkill(name=skill.name, digest=skill.digest, state="unseen"))
        if skill.warning:
            run.warn(skill.warning)
    return Delivery(texts, mounts, [WatchedSkill(s.name, s.body, s.description) for s in skills.values()])


def _refuse_included_keys(plan: Plan, secrets: Sequence[str]) -> None:
    for path in plan.sandbox.include:
        if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES:
            content = path.read_bytes()
            if any(secret.encode() in content for secret in real_secrets(secrets)):
                raise RunError(
                    "policy-denied",
                    f"sandbox.include names {path}, which holds the model provider's key.",
                    "Move the key out of that file, or take the file out of the setting.",
                )


@contextmanager
def _failing_as(category: Category) -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except TerretError as error:
        raise RunError(category, error.message, error.next) from None
