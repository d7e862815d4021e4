"""Making a local run of what a cluster sends back. None of it is trusted."""

import contextlib
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, NotRequired, TypedDict, TypeVar, cast

from terret.backends.patch import BINARY, HEADER, header_path
from terret.backends.snapshot import Snapshot, make_git_dir, make_raw_git_dir
from terret.backends.workspace import Workspace
from terret.base.errors import RunError, TerretError
from terret.base.files import remove_tree
from terret.base.git import find_project, find_repository, git, git_line, split_paths
from terret.base.terminal import strip_escapes
from terret.base.text import read_text
from terret.control.registry import find_entry
from terret.runs.cluster import archive
from terret.runs.cluster.parcel import Resumable, only_resumable
from terret.runs.cluster.remote import Remote, UnreachableError
from terret.runs.cluster.shapes import fits
from terret.runs.conversation import keep_conversation
from terret.runs.details import Details
from terret.runs.receipt import UNFINISHED, Failure, Patch, Phase, Receipt, new_receipt
from terret.runs.record import close_run, take_patch
from terret.runs.store import Run, new_run_id, ownership
from terret.runs.tasking import open_snapshot

T = TypeVar("T")

TASKS = "tasks.json"
_LOG = re.compile(r"[\w-]+\.log", re.ASCII)
_MODE = rb"(100644|100755|120000)"
_PLAIN_HEADER = re.compile(
    rb"((old mode %b\nnew mode %b\n|(new|deleted) file mode %b\n)(index \w+\.\.\w+\n)?|index \w+\.\.\w+ %b\n)"
    rb"(--- .*\n\+\+\+ .*\n)?" % ((_MODE,) * 4)
)
_GATEWAYS_KEYS = "A cluster uses its own keys. Ask whoever runs it to add this provider's, or choose another --model."


class Ending(TypedDict):
    """How an AgentRun ended. One that was refused before its run began has no receipt."""

    phase: Phase
    failure: Failure | None
    receipt: NotRequired[Receipt]
    details: NotRequired[Resumable]
    worked: NotRequired[bool]
    """Whether the agent had a workspace."""
    timeout: NotRequired[float]
    budget: NotRequired[list[float | None]]
    """The policy's, in dollars and in tokens."""


def finish(run: Run, remote: Remote, ending: Any) -> None:
    """Raises UnreachableError, which leaves the stored run as it was."""
    if not fits(ending, Ending) or ending["phase"] in UNFINISHED:
        message = "The cluster's receipt cannot be read."
        run.fail(RunError("integration", message, "Check that it runs this version of Terret."))
        return close_run(run, "Failed")
    ending = cast(Ending, in_local_terms(run, ending))
    phase, theirs = ending["phase"], ending.get("receipt")
    with tempfile.TemporaryDirectory(dir=run.folder) as scratch:
        work, problem = Path(scratch, "work"), None
        try:
            if theirs:
                _download(remote, theirs["id"], work)
        except UnreachableError:
            raise
        except TerretError as error:
            problem = error
        _take_receipt(run, ending)
        try:
            if problem:
                raise problem
            _take_work(run, work, ending.get("worked", False))
        except TerretError as error:
            run.fail(RunError("integration", f"The run's work did not come back. {error.message}", error.next))
            run.patch.unlink(missing_ok=True)
            run.receipt["patch"], phase = Patch(state="none", sensitive=[]), "Failed"
    close_run(run, phase)
    if theirs and theirs["finishedAt"]:
        run.receipt["startedAt"], run.receipt["finishedAt"] = theirs["startedAt"], theirs["finishedAt"]
        run.save()
    return None


def in_local_terms(run: Run, value: T) -> T:
    """With the gateway's paths replaced by this machine's."""
    return with_paths(value, run.id, run.details["cluster"]["paths"], run.folder)


def with_paths(value: T, upload_id: str, paths: dict[str, str], run_folder: Path | None = None) -> T:
    if isinstance(value, dict):
        return cast(T, {key: with_paths(item, upload_id, paths, run_folder) for key, item in value.items()})
    if isinstance(value, list):
        return cast(T, [with_paths(item, upload_id, paths, run_folder) for item in value])
    if not isinstance(value, str) or f"/{upload_id}/" not in value:
        return value
    places = {f"uploads/{upload_id}/{part}": path for part, path in paths.items()}
    places |= {f"runs/{upload_id}": str(run_folder)} if run_folder else {}
    pattern = rf"(?:/[\w.-]{{1,100}}){{0,12}}?/({'|'.join(map(re.escape, places))})"
    return cast(T, re.sub(pattern, lambda match: places[match[1]], value) if places else value)


def new_foreign_run(folder: Path, run_id: str, prompt: str) -> Run:
    """For work that did not start from this folder's files, and whose patch is to be applied to them."""
    project = find_project(folder)
    root = find_repository(folder).root if project else folder.resolve()
    run = Run(new_receipt(run_id, prompt, str(root), "", None), Details(folder=str(root)), project or root)
    object_format = git_line(root, "rev-parse", "--show-object-format") if project else "sha1"
    snapshot = Snapshot("0" * (64 if object_format == "sha256" else 40), run.workspace / "objects", (), {})
    make_git_dir(run.workspace / "history", object_format)
    Workspace(run.workspace, root, Path(), snapshot, (), ()).save()
    return run


def adopt_patch(folder: Path, patch: Path, prompt: str) -> Run:
    """A finished run in the repository around `folder`, with a patch that a cluster made."""
    check_patch(patch)
    run = new_foreign_run(folder, new_run_id(), prompt)
    with ownership(run):
        shutil.copyfile(patch, run.patch)
        take_patch(run)
        close_run(run, "Succeeded")
    return run


def check_patch(patch: Path) -> None:
    """Refuses a patch in which git would find more than Terret shows: other files, renames or unannounced links."""
    sections: list[tuple[str, list[bytes]]] = []
    in_header = False
    with contextlib.suppress(ValueError, TerretError), open(patch, "rb") as file:
        for line in file:
            if line.startswith(HEADER):
                sections.append((header_path(line), []))
            elif in_header and not line.startswith((b"@@", BINARY)):
                sections[-1][1].append(line)
                continue
            in_header = line.startswith(HEADER)
        if not file.tell() or _reads_alike(patch, sections):
            return
    raise TerretError("unsafe-patch", "Its patch is not one that Terret writes.", "Check who runs that cluster.")


def _reads_alike(patch: Path, sections: list[tuple[str, list[bytes]]]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        env = make_raw_git_dir(Path(scratch, "git"))
        listings = [
            [entry.split("\t", 2)[-1] for entry in split_paths(git(Path(scratch), *command, str(patch), env=env))]
            for command in (["apply", "--numstat", "-z"], ["apply", "--numstat", "-z", "--reverse"])
        ]
    paths = [path for path, _ in sections]
    plain = all(_PLAIN_HEADER.fullmatch(b"".join(header)) for _, header in sections)
    return plain and listings[0] == paths and sorted(listings[1]) == sorted(paths)


def _download(remote: Remote, run_id: str, work: Path) -> None:
    if not run_id.isalnum():
        raise TerretError("bad-answer", "It has no id.", "Check that the cluster runs this version of Terret.")
    remote.download(f"/runs/{run_id}/work", file := work.with_suffix(".tar.gz"), archive.MAX_BYTES)
    archive.unpack(file, work)


def _take_receipt(run: Run, ending: Ending) -> None:
    """What the run is, where it applies and what its patch does is decided here."""
    own = run.receipt
    if theirs := ending.get("receipt"):
        kept = ("schemaVersion", "id", "prompt", "repository", "continues", "task", "startedAt")
        blank = {"changedFiles": [], "changedTasks": [], "patch": Patch(state="none", sensitive=[])}
        warnings = {"warnings": list(dict.fromkeys([*own["warnings"], *theirs["warnings"]]))}
        run.receipt = cast(Receipt, {**theirs, **{key: dict(own)[key] for key in kept}, **blank, **warnings})
    if (failure := ending["failure"]) and failure["category"] == "model" and "needs a key" in failure["message"]:
        failure["next"] = _GATEWAYS_KEYS
    run.receipt["failure"] = failure
    run.details.update(cast(Details, only_resumable(ending.get("details", {}).items())))
    if "timeout" in ending:
        run.details["timeout"] = ending["timeout"]
    run.details["cluster"]["budget"] = ending.get("budget", [])


def _take_work(run: Run, work: Path, worked: bool) -> None:
    for log in (file for file in work.glob("*.log") if _LOG.fullmatch(file.name) and file.is_file()):
        with open(log, errors="replace") as text:
            (run.folder / log.name).write_text(strip_escapes(text.read(1024 * 1024)))
    if not (work / run.patch.name).is_file():
        return
    check_patch(work / run.patch.name)
    shutil.move(work / run.patch.name, run.patch)
    if worked and "earlierPrompts" in run.details:
        run.details["mountPoints"] = []
        if entry := find_entry(run.receipt["resolved"]["runtime"] or ""):
            keep_conversation(run, work / run.conversation.name, entry.conversation)
        if (work / TASKS).is_file():
            _take_tasks(run, work / TASKS)
    take_patch(run)
    remove_tree(run.scratch)


def _take_tasks(run: Run, file: Path) -> None:
    """They go into the run's snapshot, which is judged as that of a local run is."""
    from terret.base.database import transaction
    from terret.tasks import store

    try:
        if not fits(lines := json.loads(read_text(file, 64 * 1024 * 1024)), list[str]):
            raise ValueError
        with open_snapshot(run) as graph, transaction(graph.database):
            store.save(graph.database, [store.stored_record(line) for line in lines])
    except (ValueError, RecursionError, TerretError):
        run.warn("The run's changes to tasks were damaged, and are left out.")
