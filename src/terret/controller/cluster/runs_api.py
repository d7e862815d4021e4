"""The gateway's routes for runs: uploads, an AgentRun's events, and what a run leaves."""

import asyncio
import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from terret.base.errors import TerretError
from terret.base.files import remove_tree
from terret.control.manifests import checked_resource, fault_text
from terret.control.schema import API_VERSION, FieldError
from terret.controller.cluster import runs_api_watching as watching
from terret.controller.cluster.bodies import json_response, read_body
from terret.runs import manage
from terret.runs.cluster import archive, arrival
from terret.runs.cluster.returning import TASKS
from terret.runs.listing import page_of_runs
from terret.runs.preview import preview_run
from terret.runs.shown_patch import shown_patch
from terret.runs.store import Run, RunFilter
from terret.runs.supplies.models import with_model
from terret.runs.templates import request_for

_MAX_SPEC_BYTES = 4 * 1024 * 1024


async def _upload(request: Request) -> Response:
    with tempfile.NamedTemporaryFile(dir=arrival.uploads_folder()) as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > archive.MAX_BYTES:
                raise archive.too_large()
            file.write(chunk)
        file.flush()
        await asyncio.to_thread(arrival.receive, request.path_params["id"], Path(file.name))
    return Response(status_code=204, background=BackgroundTask(arrival.sweep_uploads))


def _remove_upload(request: Request) -> Response:
    arrival.remove_upload(request.path_params["id"], unless_claimed=True)
    return Response(status_code=204)


async def _preview(request: Request) -> Response:
    too_large = TerretError("too-large", "The AgentRun is too large.", "Shorten its task.")
    body = await read_body(request, _MAX_SPEC_BYTES, too_large)
    return json_response(await asyncio.to_thread(_previewed, request.path_params["id"], body))


def _previewed(upload: str, spec: bytes) -> object:
    """It uses the upload up."""
    head = {"apiVersion": API_VERSION, "kind": "AgentRun", "metadata": {"name": "preview"}}
    try:
        resource = checked_resource("AgentRun", {**head, "spec": json.loads(spec)}, arrival.uploads_folder())
    except (ValueError, RecursionError):
        raise TerretError("bad-request", "That is not an AgentRun's spec.", "Use `terret run --dry-run`.") from None
    except FieldError as error:
        raise TerretError("invalid-manifest", f"In the AgentRun, {fault_text(error)}", error.next) from None
    request = request_for(replace(resource, folder=arrival.uploads_folder()))
    with arrival.uploaded(upload, os.urandom(8).hex(), request) as sent:
        return preview_run(with_model(sent))


def _state(request: Request) -> Response:
    state = watching.look(request.path_params["name"], "")
    return json_response({"known": state.known, "ended": state.ended})


def _events(request: Request) -> Response:
    name, query = request.path_params["name"], request.query_params
    frames = watching.frames(name, query.get("run", ""), _number(request, "after", 0), query.get("wait") != "0")
    return StreamingResponse(frames, media_type="application/x-ndjson")


def _cancel(request: Request) -> Response:
    watching.cancel(request.path_params["name"])
    request.app.state.controller.wake()
    return Response(status_code=204)


def _runs(request: Request) -> Response:
    query, limit = request.query_params, min(max(_number(request, "limit", 50), 1), 200)
    return json_response(page_of_runs(RunFilter(phase=query.get("phase")), query.get("cursor"), limit))


def _receipt(request: Request) -> Response:
    return json_response(_run(request).receipt)


def _diff(request: Request) -> Response:
    return json_response(shown_patch(_run(request).id))


def _patch(request: Request) -> Response:
    patch = manage.patch_of(_run(request))
    return FileResponse(patch, media_type="application/octet-stream") if patch else Response()


def _work(request: Request) -> Response:
    """All that a user's machine keeps of a finished run, in one archive."""
    run = _run(request)
    manage.patch_of(run)
    scratch = Path(tempfile.mkdtemp(dir=arrival.uploads_folder()))
    if run.tasks.exists():
        (scratch / TASKS).write_text(json.dumps(_edited_tasks(run)))
    parts = (run.patch, run.conversation, scratch / TASKS, *run.folder.glob("*.log"))
    archive.pack(file := scratch / "work.tar.gz", {part.name: part for part in parts})
    return FileResponse(file, media_type="application/octet-stream", background=BackgroundTask(remove_tree, scratch))


def _edited_tasks(run: Run) -> list[str]:
    from terret.tasks import store

    with store.open_store(run.tasks / "start.db") as first, store.open_store(run.tasks / "working.db") as last:
        before = store.lines(first)
        return [line for task, line in store.lines(last).items() if line != before.get(task)]


def _delete(request: Request) -> Response:
    manage.discard_run(_run(request).id).delete()
    return Response(status_code=204)


def _run(request: Request) -> Run:
    """A session's stretches are no runs here."""
    if (run := manage.find_run(request.path_params["id"])).session or run.id != request.path_params["id"]:
        raise TerretError("unknown-run", "The cluster has no such run.", "See `kubectl get agentruns`.")
    return run


def _number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise TerretError("bad-request", f"`{name}` is not a whole number.", "Correct it.")
    return int(text)


ROUTES = [
    Route("/uploads/{id}", _upload, methods=["PUT"]),
    Route("/uploads/{id}", _remove_upload, methods=["DELETE"]),
    Route("/uploads/{id}/preview", _preview, methods=["POST"]),
    Route("/agentruns/{name}", _state),
    Route("/agentruns/{name}/events", _events),
    Route("/agentruns/{name}/cancel", _cancel, methods=["POST"]),
    Route("/runs", _runs),
    Route("/runs/{id}", _receipt),
    Route("/runs/{id}", _delete, methods=["DELETE"]),
    Route("/runs/{id}/diff", _diff),
    Route("/runs/{id}/patch", _patch),
    Route("/runs/{id}/work", _work),
]
