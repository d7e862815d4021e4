"""An upload in the gateway: unpacking it, giving it to one run, and removing it. Nothing in it is trusted."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from terret.backends.workspace import create_workspace
from terret.base import approvals
from terret.base.errors import RefusedError, RunError, TerretError
from terret.base.files import crosses_link, remove_tree
from terret.base.git import find_repository
from terret.base.locations import home_folder
from terret.base.locks import locked
from terret.base.records import read_record
from terret.base.state import STATE_FOLDER
from terret.control.store import list_resources
from terret.runs.cluster import archive, parcel
from terret.runs.cluster.history import rebuild_repository
from terret.runs.cluster.shapes import fits
from terret.runs.details import Details
from terret.runs.masking import APPROVAL as SETTING
from terret.runs.receipt import UNFINISHED
from terret.runs.request import RunRequest, Sent
from terret.runs.stand_in import StandIn, without_skills
from terret.runs.store import RUN_ID, Run, read_run
from terret.skills.records import SkillRecord
from terret.skills.shelf import SKILLS_FOLDER, Shelf, borrowed_shelf

UNCLAIMED_SECONDS = 3600
_OWNER = "owner"
_PARTS = (
    *(parcel.RECORD, parcel.REPOSITORY, parcel.PACK, parcel.INDEX, parcel.HARNESS, parcel.SOURCES, parcel.SCRIPTS),
    *(parcel.GLOBAL_SKILLS, parcel.IGNORED_SKILLS, parcel.EARLIER),
)


def uploads_folder() -> Path:
    return home_folder("uploads")


def receive(upload_id: str, file: Path) -> None:
    """Unpacks an archive, and makes its repository. It replaces one of that id which no run has taken."""
    target, draft = _place(upload_id), uploads_folder() / f"{upload_id}.{os.urandom(4).hex()}"
    try:
        archive.unpack(file, draft, links_in=parcel.REPOSITORY)
        _make_repository(draft, _read(draft))
        with locked(uploads_folder() / "lock"):
            if (target / _OWNER).exists() or _stored(upload_id):
                raise RefusedError("conflict", f"There is a run {upload_id} already.", "Start again.")
            remove_tree(target)
            draft.rename(target)
    except (OSError, UnicodeError) as error:
        raise _bad(f"cannot be used: {error}") from None
    finally:
        remove_tree(draft)


def run_id_for(name: str, upload_id: str) -> str | None:
    """The id that the AgentRun's run has on the user's machine, if `terret run` made it and the id is free."""
    own = RUN_ID.fullmatch(upload_id) and name == parcel.agent_run_name(upload_id)
    return upload_id if own and not _stored(upload_id) else None


def claim_upload(upload_id: str, owner: str) -> Path:
    """Its folder. Only the first owner may have it, so what its sender approved holds for no other run."""
    with locked(uploads_folder() / "lock"), contextlib.suppress(TerretError, FileNotFoundError):
        folder = _place(upload_id)
        if not (folder / _OWNER).exists():
            (folder / _OWNER).write_text(owner)
        if (folder / _OWNER).read_text() == owner:
            return folder
    message = f"Upload {upload_id} is gone, or belongs to another run."
    raise RunError("startup", message, "Send the workspace again, with `terret run --backend kubernetes`.")


def remove_upload(upload_id: str, unless_claimed: bool = False) -> None:
    with locked(uploads_folder() / "lock"):
        if not (unless_claimed and (_place(upload_id) / _OWNER).exists()):
            remove_tree(_place(upload_id))


def sweep_uploads() -> None:
    """Removes those that have waited for an hour, unless a session or an unfinished run names them."""
    cutoff, old = time.time() - UNCLAIMED_SECONDS, []
    for path in uploads_folder().glob("*"):
        with contextlib.suppress(FileNotFoundError):
            old += [path] if path.name != "lock" and path.stat().st_mtime < cutoff else []
    if not old:
        return
    runs = [run for run in list_resources("AgentRun") if run.status.get("phase", "Pending") in UNFINISHED]
    named = {each.spec.get("workspace", {}).get("upload") for each in (*runs, *list_resources("HarnessSession"))}
    for path in (path for path in old if path.name not in named):
        remove_tree(path) if path.is_dir() else path.unlink(missing_ok=True)


@contextlib.contextmanager
def uploaded(upload_id: str, owner: str, request: RunRequest) -> Iterator[RunRequest]:
    """For one run, after which the upload is removed."""
    folder = claim_upload(upload_id, owner)
    try:
        with as_sent(folder, request) as completed:
            yield completed
    finally:
        remove_upload(upload_id)


@contextlib.contextmanager
def as_sent(folder: Path, request: RunRequest) -> Iterator[RunRequest]:
    """The request with all that came in the upload. Its sender's approvals hold meanwhile, in this thread alone."""
    record = _read(folder)
    harness = folder / parcel.HARNESS / _plain_name(record["harness"]) if record["harness"] else None
    roles = (role.partition(",") for role in record["roles"])
    tools = request.tools
    if record["tools"] is not None:
        tools = tuple(tool for tool in record["tools"] if tools is None or tool in tools)
    if record["script"] and not record["script"].startswith("script:"):
        raise _bad("names a model, which only the AgentRun may")
    request = replace(
        request,
        folder=folder / parcel.REPOSITORY / record["folder"],
        model=request.model or _model(folder, record["script"]),
        offered_model=_model(folder, record["defaultModel"]),
        persona=record["persona"],
        context=record["context"],
        harness=harness,
        deployment=record["deployment"],
        source_root=harness and folder / parcel.SOURCES,
        roles=tuple(f"{role},{_model(folder, model.strip()) or ''}" for role, _, model in roles),
        max_steps=record["maxSteps"],
        tools=tools,
        task=record["task"],
        stand_in=_stand_in(folder, record, harness),
        sent=Sent(_earlier(folder, record), record["defaultRuntime"]),
    )
    with borrowed_shelf(folder / parcel.GLOBAL_SKILLS), approvals.borrowed(_approvals(folder, record["trust"])):
        yield request


def _place(upload_id: str) -> Path:
    if not RUN_ID.fullmatch(upload_id):
        raise TerretError("bad-upload", f"{upload_id[:50]!r} is not the id of an upload.", "Use `terret run`.")
    return uploads_folder() / upload_id


def _stored(run_id: str) -> bool:
    try:
        return bool(read_run(run_id))
    except TerretError:
        return False


def _read(folder: Path) -> parcel.Parcel:
    record = read_record(folder / parcel.RECORD, parcel.VERSION)
    if not fits(record, parcel.Parcel):
        raise _bad("is not described as Terret would")
    return cast(parcel.Parcel, record)


def _make_repository(folder: Path, record: parcel.Parcel) -> None:
    root, working = folder / parcel.REPOSITORY, Path(record["folder"])
    earlier = [path.name for path in (folder / parcel.EARLIER).glob("*")]
    if not {*os.listdir(folder)} <= {*_PARTS} or not {*earlier} <= {"patch.diff", "conversation"}:
        raise _bad("holds more than Terret sends")
    if os.path.lexists(root / STATE_FOLDER):
        raise _bad(f"holds {STATE_FOLDER}")
    if working.is_absolute() or {"..", ".git"} & {*working.parts} or crosses_link(root, working):
        raise _bad("has its working folder outside the repository")
    (root / working).mkdir(parents=True, exist_ok=True)
    # git would take a folder with a HEAD and a config for a repository of its own, and obey that config.
    if any((root / place / "HEAD").is_symlink() or _looks_bare(root / place) for place in (working, *working.parents)):
        raise _bad("has a git folder on the way to its working folder")
    for skill in (folder / parcel.IGNORED_SKILLS).glob("*"):
        _place_ignored_skill(skill, root, record["history"])
    rebuild_repository(folder, record["history"])
    if record["tasks"]:
        from terret.base.database import transaction
        from terret.tasks import store
        from terret.tasks.project import open_tasks

        with open_tasks(find_repository(root), follow=False) as graph, transaction(graph.database):
            store.save(graph.database, [store.stored_record(line) for line in record["tasks"]])


def _looks_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and any(os.path.lexists(folder / name) for name in ("refs", "commondir"))


def _place_ignored_skill(skill: Path, root: Path, history: parcel.History) -> None:
    """The user's repository has it where git ignores it, and a run stages it from there."""
    relative = f"{SKILLS_FOLDER}/{skill.name}"
    for file in filter(Path.is_file, skill.rglob("*")):
        if crosses_link(root, target := Path(relative, file.relative_to(skill))):
            raise _bad("has a skill behind a link")
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / target)
    history["exclude"] += f"\n/{relative}/\n"


def _approvals(folder: Path, trust: parcel.Trust) -> dict[str, list[str]]:
    """Only of what is text, or runs in the agent's pod."""
    lent = {SETTING: trust["settings"]}
    for shelf in (Shelf(folder / parcel.REPOSITORY), Shelf(folder / parcel.GLOBAL_SKILLS, "global")):
        with contextlib.suppress(TerretError):  # the run reports a lock that cannot be used
            for entry in shelf.records().values():
                if entry.digest in trust["skills"] and (isinstance(entry, SkillRecord) or parcel.stays_in_pod(entry)):
                    kind, digest = shelf.approval(entry)
                    lent.setdefault(kind, []).append(digest)
    return lent


def _model(folder: Path, spec: str | None) -> str | None:
    if spec and spec.startswith("script:"):
        return f"script:{folder / parcel.SCRIPTS / _plain_name(spec.removeprefix('script:'))}"
    return spec or None


def _plain_name(name: str) -> str:
    if "/" in name or "\0" in name or name in ("", ".", ".."):
        raise _bad("names a file outside itself")
    return name


def _stand_in(folder: Path, record: parcel.Parcel, harness: Path | None) -> StandIn | None:
    if not (trial := record["trial"]):
        return None
    revision = None
    if harness:
        from terret.language.revision import resolve_harness

        sources, deployment = folder / parcel.SOURCES, record["deployment"]
        whole = resolve_harness(harness, harness=trial["harness"], deployment=deployment, source_root=sources)
        revision = without_skills(whole, [skill.name for skill in whole.skills if skill.name not in trial["skills"]])
        if revision.id != trial["revision"]:
            message = f"{harness.name} is not the revision that the comparison started with."
            raise RunError("harness", message, "Restore it, and check that the cluster runs this version of Terret.")
    root, without = folder / parcel.REPOSITORY, tuple(trial["without"])
    return StandIn(root=root, dependencies=(), revision=revision, without=without, max_requests=trial["maxRequests"])


@dataclass
class _SentRun(Run):
    place: Path = Path()

    @property
    def folder(self) -> Path:
        return self.place


def _earlier(folder: Path, record: parcel.Parcel) -> Run | None:
    if not (sent := record["earlier"]):
        return None
    if not RUN_ID.fullmatch(sent["receipt"]["id"]) or sent["receipt"]["id"] == folder.name:
        raise _bad("continues no run")
    details = cast(Details, {**parcel.only_resumable(sent["details"].items()), "earlierPrompts": sent["prompts"]})
    run = _SentRun(sent["receipt"], details, folder / parcel.REPOSITORY, place=folder / parcel.EARLIER)
    if run.receipt["patch"]["state"] == "pending" and not run.workspace.exists():
        create_workspace(find_repository(run.project), Path(record["folder"]), run.workspace, run.agent_copy)
    return run


def _bad(problem: str) -> TerretError:
    return TerretError("bad-upload", f"The upload {problem}.", "Check that the cluster runs this version of Terret.")
