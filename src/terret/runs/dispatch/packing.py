"""Gathering what a run needs from the user's side into one archive, which holds no provider's key."""

import contextlib
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from terret.backends.workspace import Copy, Workspace
from terret.base import approvals
from terret.base.errors import RunError, TerretError
from terret.base.files import remove_tree
from terret.base.records import write_record
from terret.base.settings import load_settings
from terret.base.state import STATE_FOLDER
from terret.base.text import read_text
from terret.gateway.apis import APIS
from terret.gateway.models import resolve_model
from terret.runs import masking
from terret.runs.cluster import archive, parcel
from terret.runs.cluster.history import write_history
from terret.runs.key_scan import SHORTEST_REAL_KEY, find_key
from terret.runs.opening import inherit_workspace, new_workspace, unapplied_earlier
from terret.runs.plan import Plan
from terret.runs.receipt import new_receipt
from terret.runs.redaction import redact
from terret.runs.store import Run
from terret.runs.tasking import open_snapshot
from terret.skills.folder import SkillFolder, read_skill_source
from terret.skills.selection import Selection, select_skills
from terret.skills.shelf import LOCK_FILE, SKILLS_FOLDER, Shelf, global_shelf

if TYPE_CHECKING:
    from terret.language.revision import Revision

_LOCAL_SETTINGS = ("sandbox.include", "sandbox.memory", "sandbox.processes")


def own_keys() -> list[str]:
    """Those of every provider, whichever the run uses."""
    keys: list[str] = []
    for api in APIS:
        with contextlib.suppress(RunError):
            keys += resolve_model(f"{api}:any", os.environ, Path()).secrets
    return [key for key in dict.fromkeys(keys) if len(key) >= SHORTEST_REAL_KEY]


@dataclass
class Packing:
    """Takes the run's snapshot, against which its patch will apply, and makes the archive."""

    run: Run
    plan: Plan
    paths: dict[str, str] = field(default_factory=dict)
    """Where each part of the archive is on this machine."""

    @property
    def _folder(self) -> Path:
        return self.run.scratch / "parcel"

    def pack(self) -> Path:
        request, keys = self.plan.request, own_keys()
        self._folder.mkdir(parents=True)
        workspace = self._snapshot()
        selection = self._skills(workspace)
        record = parcel.Parcel(
            folder=workspace.folder.as_posix(),
            history=write_history(workspace, self._folder, keys),
            trust=parcel.Trust(skills=self._trusted_skills(workspace), settings=self._approved_settings()),
            script=self._model(request.model) if is_script(request.model) else None,
            defaultModel=None if request.model else self._model(self.plan.model),
            defaultRuntime=self.plan.default_runtime,
            persona=request.persona,
            context=request.context,
            harness=self._harness(workspace, selection),
            deployment=self._frozen.deployment if self._frozen else request.deployment,
            roles=[f"{role.partition(',')[0]},{self._model(role.partition(',')[2]) or ''}" for role in request.roles],
            maxSteps=request.max_steps,
            tools=None if request.tools is None else list(request.tools),
            task=request.task,
            tasks=self._tasks(),
            earlier=self._earlier(),
            trial=self._trial(),
        )
        write_record(self._folder / parcel.RECORD, parcel.VERSION, redact(dict(record), keys))
        self._refuse_key(keys)
        self._warn_of_the_rest(workspace, selection)
        archive.pack(file := self.run.scratch / "parcel.tar.gz", {part.name: part for part in self._folder.iterdir()})
        return file

    @property
    def _frozen(self) -> "Revision | None":
        return self.plan.request.stand_in.revision if self.plan.request.stand_in else None

    def _snapshot(self) -> Workspace:
        copy = Copy(self.run.scratch / "copy")
        if earlier := unapplied_earlier(self.plan):
            workspace = inherit_workspace(self.run, earlier, copy, None)
            _copy(earlier.patch, self._folder / parcel.EARLIER / earlier.patch.name)
        else:
            workspace = new_workspace(self.run, self.plan, copy)
        copy.files.rename(self._folder / parcel.REPOSITORY)
        self.paths[parcel.REPOSITORY] = str(workspace.root)
        return workspace

    def _skills(self, workspace: Workspace) -> Selection:
        """The gateway judges them again. It gets the content of the trusted ones that the copy lacks."""
        stand_in = self.plan.request.stand_in
        selection = select_skills(
            *(workspace.root, self._folder / parcel.REPOSITORY),
            runtime=None,
            folder=None,
            task=None,
            lock_in=self.plan.repository.root if stand_in else None,
            without=stand_in.without if stand_in else (),
        )
        shelves = {"project": Path(parcel.IGNORED_SKILLS), "global": Path(parcel.GLOBAL_SKILLS, SKILLS_FOLDER)}
        for skill in (skill for skill in selection.active if not skill.in_tree):
            _write_files(skill.folder, self._folder / shelves[skill.scope] / skill.name)
        if (lock := global_shelf().lock_file).exists():
            _copy(lock, self._folder / parcel.GLOBAL_SKILLS / LOCK_FILE)
        return selection

    def _trusted_skills(self, workspace: Workspace) -> list[str]:
        project = Shelf(workspace.root)
        own = (Shelf(self.plan.repository.root) if self.plan.request.stand_in else project).records()
        shelves = ((project, own), (global_shelf(), global_shelf().records()))
        return [record.digest for shelf, records in shelves for record in records.values() if shelf.trusts(record)]

    def _approved_settings(self) -> list[str]:
        """Only the approvals that a file of this repository has."""
        if not (approved := approvals.approved(masking.APPROVAL)):
            return []
        names, found = {Path(approval["subject"]).name for approval in approved.values()}, set()
        for parent, _, files in os.walk(self._folder / parcel.REPOSITORY):
            for name in names.intersection(files):
                with contextlib.suppress(TerretError):
                    found.add(masking.setting_digest(read_text(Path(parent, name))))
        return sorted(found.intersection(approved))

    def _model(self, spec: str | None) -> str | None:
        if not spec or not is_script(spec):
            return spec or None
        path = resolve_model(spec, {}, self.plan.request.folder).spec.removeprefix("script:")
        name = f"{len(self.paths)}.yaml"
        _copy(Path(path), self._folder / parcel.SCRIPTS / name)
        self.paths[f"{parcel.SCRIPTS}/{name}"] = path
        return f"script:{name}"

    def _harness(self, workspace: Workspace, selection: Selection) -> str | None:
        file, root, frozen = self.plan.request.harness, self.plan.request.source_root, self._frozen
        if file is None or root is None:
            return None
        from terret.language.revision import resolve_harness
        from terret.runs.delivery import refuse_withheld_sources

        name, deployment = (frozen.harness, frozen.deployment) if frozen else (None, self.plan.request.deployment)
        revision = resolve_harness(file, deployment=deployment, harness=name, source_root=root)
        refuse_withheld_sources(frozen or revision, root, workspace.root, selection)
        for server in (each for role in revision.roles for each in role.mcp_servers if each.transport != "stdio"):
            message = (
                f"MCP server `{server.name}` is at a URL, and your approval does not hold for a cluster's gateway."
            )
            raise RunError("policy-denied", message, "Give it a command, which runs in the pod, or run it here.")
        for lock in revision.source_locks:
            content, target = read_skill_source(root, lock.source), self._folder / parcel.SOURCES
            if content.path:
                _write_files(content, target / os.path.normpath(lock.source))
            else:
                _copy(root / os.path.normpath(lock.source), target / os.path.normpath(lock.source))
        _copy(file, self._folder / parcel.HARNESS / file.name)
        self.paths |= {parcel.HARNESS: str(file.parent), parcel.SOURCES: str(root)}
        return file.name

    def _tasks(self) -> list[str]:
        if not (self.plan.repository.main_root / STATE_FOLDER / "tasks").exists():
            return []
        from terret.tasks import store

        with open_snapshot(self.run) as graph:
            return list(store.lines(graph.database).values())

    def _earlier(self) -> parcel.Earlier | None:
        if not (earlier := self.plan.earlier):
            return None
        if earlier.conversation.is_dir():
            shutil.copytree(earlier.conversation, self._folder / parcel.EARLIER / earlier.conversation.name)
        receipt = new_receipt(earlier.id, "", "", "", None) | earlier.receipt | {"steps": []}
        return parcel.Earlier(
            receipt=receipt, prompts=earlier.details["earlierPrompts"], details=parcel.resumable(earlier)
        )

    def _trial(self) -> parcel.Trial | None:
        if not (stand_in := self.plan.request.stand_in):
            return None
        frozen = stand_in.revision
        return parcel.Trial(
            harness=frozen.harness if frozen else None,
            revision=frozen.id if frozen else None,
            skills=[skill.name for skill in frozen.skills] if frozen else [],
            without=list(stand_in.without),
            maxRequests=stand_in.max_requests,
        )

    def _refuse_key(self, keys: list[str]) -> None:
        advice = "Move the key out of that file, or have git ignore the file."
        try:
            holder = find_key([self._folder], keys)
        except TimeoutError:
            message = "The files are too many to search for your model providers' keys, so none was sent."
            raise RunError("policy-denied", message, "Unset the keys' variables: a cluster has its own.") from None
        if holder:
            remove_tree(self.run.workspace)
            name = holder.relative_to(self._folder).as_posix()
            name = self.paths.get(name, name.removeprefix(f"{parcel.REPOSITORY}/"))
            raise RunError("policy-denied", f"{name} holds a model provider's key, so nothing was sent.", advice)

    def _warn_of_the_rest(self, workspace: Workspace, selection: Selection) -> None:
        if workspace.dependencies:
            folders = ", ".join(dependency.path for dependency in workspace.dependencies[:5])
            self.run.warn(f"The pod has only its image's toolchains and packages. Not sent: {folders}.")
        settings = load_settings(self.plan.repository.main_root)
        if names := [name for name in _LOCAL_SETTINGS if settings.get(name)]:
            self.run.warn(f"These settings hold only on this machine, and not in the pod: {', '.join(names)}.")
        for server in (server for server in selection.servers if not parcel.stays_in_pod(server)):
            self.run.warn(f"MCP server `{server.name}` has a URL or takes your variables, so a cluster leaves it out.")


def is_script(model: str | None) -> bool:
    return (model or "").startswith("script:")


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _write_files(skill: SkillFolder, folder: Path) -> None:
    """One source may lie inside another."""
    for file in skill.files:
        (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        (folder / file.path).write_bytes(file.content)
        (folder / file.path).chmod(0o755 if file.executable else 0o644)
