"""Having a cluster carry out a run, which is stored here like any other."""

import contextlib
import re
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.base.errors import RunError, TerretError, system_failure
from terret.base.files import remove_tree
from terret.control.schema import API_VERSION
from terret.runs.cluster.following import follow
from terret.runs.cluster.parcel import agent_run_name
from terret.runs.cluster.remote import Remote, UnreachableError
from terret.runs.cluster.returning import new_foreign_run, with_paths
from terret.runs.cluster.shapes import fits
from terret.runs.details import ClusterPlace
from terret.runs.dispatch.packing import Packing, own_keys
from terret.runs.dispatch.sending import plan_for_cluster, send_plan, spec_of, upload
from terret.runs.events import Listener
from terret.runs.plan import Plan
from terret.runs.receipt import new_receipt
from terret.runs.record import close_run
from terret.runs.redaction import redact
from terret.runs.request import RunRequest
from terret.runs.retention import remove_expired
from terret.runs.store import RUN_ID, Run, new_run_id, ownership, read_run
from terret.runs.tasking import claim_task
from terret.runs.watch import CancelledRunError

if TYPE_CHECKING:
    from terret.runs.preview import Preview

_ATTEMPTS = 4
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")


def perform_on_cluster(request: RunRequest, listener: Listener, cancel: threading.Event) -> Run:
    """Like `perform_run`. The run comes back unfinished if the cluster went away, and is fetched when next asked for.

    If the cluster has a run of `request.run_id` already, that one is followed, and no other is started.
    """
    plan = plan_for_cluster(request)
    with Remote().connected() as remote:
        run = _new_run(plan, remote)
        with ownership(run):
            run.save()
            try:
                _submit(run, plan, remote, cancel)
            except (TerretError, OSError) as error:
                stopped = cancel.is_set() or run.cancel_request.exists()
                run.fail(CancelledRunError() if stopped else _as_failure(error))
                close_run(run, "Cancelled" if stopped else "Failed")
            else:
                follow(run, remote, listener, cancel)
    with contextlib.suppress(OSError):  # the next run tries again
        remove_expired()
    return run


def preview_on_cluster(request: RunRequest) -> "Preview":
    """What the cluster's admission says. It makes no AgentRun."""
    from terret.runs.preview import Preview

    plan = plan_for_cluster(request if request.prompt.strip() or request.task else replace(request, prompt="-"))
    with Remote().connected() as remote:
        upload_id, packing = send_plan(remote, plan)
        answer = remote.ask("POST", f"/uploads/{upload_id}/preview", json=spec_of(plan, upload_id))
    if not fits(answer, Preview):
        raise TerretError("bad-answer", "The cluster's answer cannot be read.", "Check that it runs this version.")
    preview: Preview = with_paths(answer, upload_id, packing.paths)
    preview["warnings"] += packing.run.receipt["warnings"]
    return preview


def fetch_run(name: str, folder: Path, listener: Listener) -> Run:
    """Waits for any AgentRun, and stores it as a run of the repository around `folder`."""
    unknown = TerretError("unknown-run", f"The cluster has no AgentRun {name!r}.", "See `kubectl get agentruns`.")
    if not _NAME.fullmatch(name):
        raise unknown
    with Remote().connected() as remote:
        if not (resource := _agent_run(remote, name)):
            raise unknown
        # Its id is made from the AgentRun's, so that fetching twice stores it once.
        own = name.removeprefix("run-")
        run_id = own if RUN_ID.fullmatch(own) else resource["metadata"]["uid"].replace("-", "")
        run_id = run_id[:10] if RUN_ID.fullmatch(run_id[:10]) else new_run_id()
        try:
            run = read_run(run_id)
        except TerretError:
            task = resource["spec"]["task"]
            run = new_foreign_run(folder, run_id, str(task["parameters"]["prompt"] if isinstance(task, dict) else task))
            run.details["cluster"] = _place(remote, name)
            run.save()
        with ownership(run) as free:
            if free and (run := read_run(run_id)).away:
                follow(run, remote, listener, threading.Event())
    return run


def remove_from_cluster(run: Run) -> None:
    """For a finished trial, which leaves nothing behind. What cannot be removed now expires there."""
    place = run.details["cluster"]
    with contextlib.suppress(TerretError), Remote(place=place) as remote:
        if _agent_run(remote, place["name"]):
            remote.kubernetes("DELETE", f"{remote.resources('agentruns')}/{place['name']}")
        remote.ask("DELETE", f"/runs/{run.id}")


def _new_run(plan: Plan, remote: Remote) -> Run:
    request, run_id = plan.request, plan.request.run_id or new_run_id()
    continues = plan.earlier.id if plan.earlier else None
    receipt = new_receipt(run_id, request.prompt, str(plan.repository.root), plan.model, continues)
    receipt["task"], receipt["resolved"]["agent"] = request.task, request.agent
    details = plan.details()
    details["cluster"] = _place(remote, agent_run_name(run_id))
    keys = own_keys()
    return Run(redact(receipt, keys), redact(details, keys), plan.repository.main_root)


def _place(remote: Remote, name: str) -> ClusterPlace:
    return ClusterPlace(context=remote.context, server=remote.server, namespace=remote.namespace, name=name, paths={})


def _submit(run: Run, plan: Plan, remote: Remote, cancel: threading.Event) -> None:
    name = run.details["cluster"]["name"]
    claim_task(run, plan.earlier)
    file = Packing(run, plan, run.details["cluster"]["paths"]).pack()
    run.save()  # before the cluster has it, so that it can be fetched whenever Terret is killed
    if not (plan.request.run_id and _may_exist(remote, name)):
        upload(remote, run.id, file)
        try:
            if cancel.is_set() or run.cancel_request.exists():
                raise CancelledRunError
            _create(remote, name, spec_of(plan, run.id), cancel)
        except TerretError:
            with contextlib.suppress(TerretError):
                remote.ask("DELETE", f"/uploads/{run.id}")
            raise
    remove_tree(run.scratch)


def _create(remote: Remote, name: str, spec: dict[str, Any], cancel: threading.Event) -> None:
    """Its name makes a repeat harmless. If no attempt is answered, following the run shows whether one arrived."""
    resource = {"apiVersion": API_VERSION, "kind": "AgentRun", "metadata": {"name": name}, "spec": spec}
    for attempt in range(_ATTEMPTS):
        try:
            remote.kubernetes("POST", remote.resources("agentruns"), json=resource)
        except UnreachableError:
            if not cancel.wait(attempt + 1):
                continue
        except TerretError as error:
            if error.code != "conflict" or not attempt:
                raise
        return


def _may_exist(remote: Remote, name: str) -> bool:
    with contextlib.suppress(UnreachableError):
        return _agent_run(remote, name) is not None
    return True


def _agent_run(remote: Remote, name: str) -> Any:
    try:
        return remote.kubernetes("GET", f"{remote.resources('agentruns')}/{name}")
    except TerretError as error:
        if error.code != "not-found":
            raise
        return None


def _as_failure(error: TerretError | OSError) -> RunError:
    if isinstance(error, RunError):
        return error
    if isinstance(error, OSError):
        return system_failure(error)
    return RunError("policy-denied" if error.code == "forbidden" else "startup", error.message, error.next)
