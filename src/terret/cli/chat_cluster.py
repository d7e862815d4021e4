"""A chat with a session in a cluster, through the API server's proxy and the gateway."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from urllib.parse import quote

from terret.backends.patch import read_changes
from terret.base.digests import digest_bytes, digest_file
from terret.base.errors import RefusedError, TerretError
from terret.base.git import find_project, find_repository
from terret.base.text import read_text
from terret.cli.chat_client import Chat
from terret.cli.output import note
from terret.cli.patch_text import confirm_sensitive, print_applied, print_patch
from terret.control.chats import agent_chat_name, repository_chat_name
from terret.controller.client import Message
from terret.gateway.script import load_script
from terret.runs.cluster.archive import MAX_BYTES
from terret.runs.cluster.remote import Remote, UnreachableError
from terret.runs.cluster.returning import adopt_patch
from terret.runs.dispatch.sending import send_workspace
from terret.runs.manage import apply_run
from terret.runs.request import RunRequest

_ROUTES = {
    "chat.state": ("GET", ""),
    "chat.transcript": ("GET", "/turns"),
    "chat.watch": ("GET", "/events"),
    "chat.resume": ("POST", "/resume"),
    "chat.stop": ("POST", "/stop"),
    "chat.turn": ("POST", "/turns"),
    "chat.cancel": ("POST", "/cancel"),
}
_STREAMS = ("chat.watch", "chat.resume", "chat.turn")
_PATIENCE_SECONDS = 180
_MAX_SCRIPT_BYTES = 1024 * 1024


def stop_cluster_chat(agent: str | None) -> Message:
    with Remote(_PATIENCE_SECONDS) as remote:
        name = agent or _own_name(find_repository(Path.cwd()).root)
        if agent and any(each["name"] == agent_chat_name(agent) for each in remote.ask("GET", "/sessions")):
            name = agent_chat_name(agent)
        return _shown(remote.ask("POST", f"{_path(name)}/stop"))


class ClusterChat(Chat):
    def __init__(self, agent: str | None, model: str | None, runtime: str | None, *, yes: bool, as_json: bool) -> None:
        self._remote = Remote(_PATIENCE_SECONDS)
        self._root = find_repository(Path.cwd()).root if not agent or find_project(Path.cwd()) else None
        super().__init__(agent, model, runtime, yes=yes, as_json=as_json)

    def stream(self, method: str, params: Message) -> Generator[Message, None, None]:
        verb, rest = _ROUTES[method]
        path = _path(params["name"]) + rest
        body = {key: value for key, value in params.items() if key != "name"} or None
        if method not in _STREAMS:
            yield _shown(self._remote.ask(verb, path, json=body))
            return
        reply: Message = {}
        for reply in filter(None, self._remote.stream(verb, path, json=body)):
            yield _shown(reply)
        if method == "chat.turn" and reply.get("event") != "end":
            raise UnreachableError("its answer broke off")

    def farewell(self) -> str:
        return f"The session is kept. Go on with: terret chat --backend kubernetes {self.name}"

    def _start(self, method: str, params: Message) -> Iterator[Message]:
        if method != "chat.open":
            yield from self.stream(method, params)
            return
        wish = {"agent": params["agent"], "runtime": params["runtime"], **_model(params["model"])}
        if self._root:
            wish |= {"own": _own_name(self._root), "sender": _sender(self._root), "source": str(self._root)}
        try:
            yield from self._open(wish)
        except RefusedError as error:
            if error.code != "needs-files":
                raise
            yield from self._open(wish | {"upload": self._upload()})

    def _open(self, wish: Message) -> Iterator[Message]:
        return map(_shown, filter(None, self._remote.stream("POST", "/sessions", json=wish)))

    def _upload(self) -> str:
        assert self._root
        note(f"Sending {self._root} to namespace {self._remote.namespace}…")
        return send_workspace(self._remote, RunRequest(prompt="Chat", folder=self._root, context=False))

    @contextlib.contextmanager
    def _patch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            self._remote.download(f"{_path(self.name)}/patch", patch := Path(folder, "patch"), MAX_BYTES)
            yield patch

    def _diff(self) -> None:
        with self._patch() as patch, open(patch, "rb") as file:
            if not (files := [change.path for change in read_changes(patch)]):
                note("No file is changed.")
            print_patch(self.name, files, file, as_json=False)

    def _apply(self) -> None:
        session = self._remote.ask("GET", _path(self.name))
        if not self._root or session["sender"] != _sender(self._root):
            raise RefusedError(
                "other-repository",
                f"/apply is only for the repository that a session came from: {session['repository']}.",
                f"Take its changes with `echo /diff | terret chat --backend kubernetes {self.name} | git apply`.",
            )
        with self._patch() as patch:
            if not patch.stat().st_size:
                raise RefusedError("no-patch", f"Session {self.name} has no changes to apply.", "Ask it for some.")
            digest, run = digest_file(patch), adopt_patch(self._root, patch, f"Chat session {self.name}")
        try:
            files = apply_run(run.id, lambda found: confirm_sensitive(found, self._yes)).receipt["changedFiles"]
        except TerretError as error:
            error.next = error.next.replace(f"`terret runs diff {run.id}`", "/diff")
            raise
        finally:
            run.delete()  # a session is in no list of runs
        print_applied(files, self._root)
        applied = {"digest": digest, "upload": self._upload(), "sender": _sender(self._root)}
        self._remote.ask("POST", f"{_path(self.name)}/applied", json=applied)

    def _forget(self) -> None:
        self._remote.ask("POST", f"{_path(self.name)}/new")

    def _stop(self) -> Message:
        return self.ask("chat.stop")


def _path(name: str) -> str:
    return f"/sessions/{quote(name, safe='', errors='replace').replace('.', '%2E')}"


def _shown(reply: Message) -> Message:
    return {key: value for key, value in reply.items() if key != "sender"}


def _sender(root: Path) -> str:
    """Two people may keep different repositories at the same path."""
    return digest_bytes(os.fsencode(f"{os.getuid()}@{socket.gethostname()}:{root}"))[-32:]


def _own_name(root: Path) -> str:
    return repository_chat_name(Path(_sender(root), root.name))


def _model(model: str | None) -> Message:
    if not model or not model.startswith("script:"):
        return {"model": model}
    load_script(file := Path(model.removeprefix("script:")))
    return {"script": read_text(file, _MAX_SCRIPT_BYTES)}
