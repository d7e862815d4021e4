"""A session's changes and conversation, from outside the controller, whether or not the session is live."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from terret.backends.capture import capture_patch
from terret.backends.local import local_backend
from terret.backends.patch import read_changes
from terret.backends.sandbox import Backend, Launch, Mount
from terret.backends.toolchains import find_toolchains
from terret.backends.workspace import Copy, Workspace, load_workspace
from terret.base.errors import RefusedError, TerretError
from terret.base.files import remove_tree
from terret.base.locations import home_folder, terret_home
from terret.base.records import read_record, write_record
from terret.control.store import Resource, get_resource, list_resources, patch_spec
from terret.runs.manage import cancel_run, discard_run, patch_of
from terret.runs.record import recover_runs
from terret.runs.sessions.stored import current_stretch, drop_stretches, held, session_file
from terret.runs.sessions.transcript import clear_transcript
from terret.runs.store import Run, session_stretches

_VERSION = 1
_PAUSE_SECONDS = 30
_MAX_LIVE_TRIES = 3

Capture = Callable[[Run, Path], bool]
"""Writes a live stretch's patch to the path, and returns whether it could."""


@dataclass(frozen=True)
class Changes:
    files: list[str]
    patch: IO[bytes]


def is_session(name: str) -> bool:
    return name.isascii() and bool(session_stretches(name) or get_resource("HarnessSession", name))


def session_receipt(name: str) -> Run:
    """Its state and usage, with the failure of its latest start if that failed."""
    run, latest = require_stretch(name), session_stretches(name)[0]
    if latest.id != run.id and latest.receipt["phase"] == "Failed":
        run.receipt["phase"], run.receipt["failure"] = "Failed", latest.receipt["failure"]
    if (failure := run.receipt["failure"]) and "terret run --continue" in failure["next"]:
        failure["next"] = "Resume the session."
    return run


def require_stretch(name: str) -> Run:
    if run := current_stretch(name) or next(iter(session_stretches(name)), None):
        return run
    raise RefusedError("no-patch", f"Session {name} has not started yet.", f"Start it with `terret chat {name}`.")


@contextlib.contextmanager
def paused(name: str) -> Iterator[Run]:
    """Yields the session's work, stored. A live session starts again afterwards, from what is left of it."""
    with held(name):
        deadline = time.monotonic() + _PAUSE_SECONDS
        while not (run := require_stretch(name)).finished:
            if time.monotonic() > deadline and not run.patch.exists():
                raise RefusedError("still-running", f"Session {name} is in a turn.", "Wait for its end, or cancel it.")
            time.sleep(0.05)
        yield run


def cancel_session(name: str) -> Run:
    """Stops it, whether it is live, starting or waiting for a controller, and waits until its work is stored."""
    recover_runs()
    resource = get_resource("HarnessSession", name)
    live = [run for run in session_stretches(name) if not run.finished]
    if resource and resource.spec["desiredState"] == "running":
        patch_spec(resource, {"desiredState": "stopped"})
    elif not live:
        raise RefusedError("not-running", f"Session {name} is stopped already.", f"See `terret runs show {name}`.")
    for run in live:
        with contextlib.suppress(TerretError):  # it has just ended
            cancel_run(run.id)
    return session_receipt(name)


def discard_session(name: str) -> Run:
    """Deletes its unapplied changes and its conversation."""
    with paused(name) as run:
        if run.receipt["patch"]["state"] == "applied":
            run.receipt["patch"]["state"] = "none"
            run.save()
        discarded = discard_run(run.id)
        clear_transcript(name)
    return discarded


def forget_conversation(name: str) -> None:
    """The changes stay."""
    with paused(name) as run:
        remove_tree(run.conversation)
        clear_transcript(name)


def remove_deleted_sessions(unapplied_too: bool = False) -> list[str]:
    """Clears what sessions without a resource left. Their conversation goes, and unapplied changes only if asked.

    Returns the names of those that had such changes.
    """
    stretches = session_stretches(None)
    stored = {run.session for run in stretches if run.session} | {f.stem for f in terret_home().glob("sessions/*.json")}
    deleted = stored - {resource.name for resource in list_resources("HarnessSession")}
    deleted -= {run.session for run in stretches if not run.finished}
    return [name for name in sorted(deleted) if _clear(name, unapplied_too)]


def claim_storage(session: Resource, unapplied_too: bool = False) -> None:
    """A new session never gets the conversation of a deleted one that had its name."""
    owner = session_file(session.name, "json")
    if read_record(owner, _VERSION).get("uid") != session.uid:
        _clear(session.name, unapplied_too)
        write_record(owner, _VERSION, {"uid": session.uid})


def _clear(name: str, unapplied_too: bool = False) -> bool:
    """Returns whether it had unapplied changes."""
    run = current_stretch(name)
    unapplied = run is not None and run.receipt["patch"]["state"] == "pending"
    kept = run if unapplied and not unapplied_too else None
    clear_transcript(name)
    drop_stretches(name, keep=kept)
    if kept:
        remove_tree(kept.conversation)
    for suffix in ("json", "sent", *["lock"] * (kept is None)):
        session_file(name, suffix).unlink(missing_ok=True)
    return unapplied


@contextlib.contextmanager
def session_changes(name: str, capture: Capture | None = None) -> Iterator[Changes]:
    """What is not applied yet. A live session is not disturbed, unless it holds a login."""
    with tempfile.TemporaryDirectory(dir=home_folder("scratch"), ignore_cleanup_errors=True) as folder:
        patch = Path(folder, "patch")
        try:
            with open(_patch(name, patch, capture or _capture_live), "rb") as file:
                yield Changes([change.path for change in read_changes(Path(file.name))], file)
        finally:
            remove_tree(Path(folder))


def _patch(name: str, draft: Path, capture: Capture) -> Path:
    for _ in range(_MAX_LIVE_TRIES):
        run = require_stretch(name)
        if run.finished or not run.details.get("connected"):
            draft.touch()
            return (run.finished and run.receipt["patch"]["state"] == "pending" and patch_of(run)) or draft
        if "credentials" not in run.receipt["enforced"]:  # a lent login is wiped from the files as a stretch ends
            with paused(name) as run:
                return Path(shutil.copyfile(_patch(name, draft, capture), draft.with_name("stored")))
        with contextlib.suppress(OSError):
            # The stretch may end meanwhile, and take its files away.
            if capture(run, draft) and not run.patch.exists():
                return draft
        time.sleep(0.5)
    raise RefusedError("still-running", f"The files of session {name} keep changing.", "Try again after its turn.")


def _capture_live(run: Run, patch: Path) -> bool:
    """Taking a patch alters the files, and puts back those that are hidden from the agent, so it gets a duplicate."""
    backend, duplicate = local_backend(run.details["sandboxed"]), Copy(patch.with_name("copy"))
    remove_tree(duplicate.place)
    duplicate.place.mkdir()
    if (workspace := load_workspace(run.workspace)) is None or not _duplicate(
        workspace, run.agent_copy, duplicate, backend
    ):
        return False
    capture_patch(workspace, duplicate, backend, run.details["mountPoints"], patch)
    return True


def _duplicate(workspace: Workspace, live: Copy, duplicate: Copy, backend: Backend) -> bool:
    """In a sandbox, since the agent can swap a folder for a link while it is read."""
    source, target = Mount(live.place, Path("/terret/from")), Mount(duplicate.place, Path("/terret/to"), "write")
    parts = [str(backend.seen(source) / part.name) for part in (live.files, live.git_dir, live.held) if part.exists()]
    argv = ["cp", "-a", "--no-preserve=ownership", "--reflink=auto", *parts, str(backend.seen(target))]
    (scratch := duplicate.place / "launch").mkdir()
    mounts = [*find_toolchains(os.environ, workspace.root, []).mounts, source, target]
    launch = Launch(argv, Path("/"), {"PATH": os.defpath, "HOME": "/nonexistent"}, mounts, scratch)
    process = backend.start(launch, (subprocess.DEVNULL, subprocess.DEVNULL, subprocess.DEVNULL))
    try:
        return process.popen.wait() == 0 and duplicate.files.is_dir()
    finally:
        process.kill()
