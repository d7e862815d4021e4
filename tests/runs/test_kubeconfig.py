"""Terret finds the cluster that kubectl would, and signs in as it would."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from terret.base.errors import TerretError
from terret.runs.cluster.remote import Remote
from terret.runs.dispatch.client import _create
from terret.runs.manage import discard_run, find_run
from terret.runs.receipt import new_receipt
from terret.runs.store import Run
from tests.support.user import write_files

V1 = "client.authentication.k8s.io/v1"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers["Authorization"]))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()
        self.wfile.write(b'{"data": {"token": "dG9rZW4="}}')

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An API server, which is named in the second of a list of files."""
    with HTTPServer(("127.0.0.1", 0), Handler) as made:
        made.seen, made.statuses = [], []
        first = {"current-context": "team", "contexts": [_context("first")]}
        second = {
            "current-context": "other",
            "contexts": [_context("second")],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{made.server_port}"}}],
            "users": [{"name": "u", "user": {"exec": {"apiVersion": V1, "command": "./sign-in"}}}],
        }
        program = (
            f"""#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" | grep -q '{V1}"' && echo '{{"status": {{"token": "t"}}}}'"""
        )
        write_files(tmp_path, {"first": json.dumps(first), "in/second": json.dumps(second), "in/sign-in": program})
        (tmp_path / "in/sign-in").chmod(0o755)
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("first", "no", "in/second")))
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


def _context(namespace):
    return {"name": "team", "context": {"cluster": "c", "user": "u", "namespace": namespace}}


def test_files_are_merged_and_an_unanswered_agent_run_is_sent_again(server, monkeypatch):
    monkeypatch.setattr(never := threading.Event(), "wait", lambda _: False)
    with Remote().connected() as remote:
        assert server.seen == [("/api/v1/namespaces/first/secrets/terret-token", "Bearer t")]
        server.statuses = [429, 504, 409, 409]
        _create(remote, "run-1", {}, never)
        with pytest.raises(TerretError, match="The cluster says"):  # at the first attempt, it is another's
            _create(remote, "run-1", {}, never)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("in/sign-in", "#!/bin/sh\necho '{}'", "gave no token"),
        ("in/sign-in", "#!/no/such/program", "gave no token"),
        ("in/sign-in", "#!/bin/sh\nexit 1", "could not be signed in"),
        ("first", "token: [PRIVATE", "is not YAML.$"),
        ("first", "- a list", "No Kubernetes cluster"),
    ],
)
def test_a_broken_kubeconfig_is_an_error_with_a_next_step(server, tmp_path, file, text, message):
    (tmp_path / file).write_text(text)
    with pytest.raises(TerretError, match=message):
        Remote().connected()
    assert server.seen == []


def test_without_the_extra_a_run_in_a_cluster_can_still_be_read_and_discarded(monkeypatch, tmp_path):
    place = {"context": "team", "server": "http://127.0.0.1:1", "namespace": "first", "name": "run-1", "paths": {}}
    Run(new_receipt("0123456789", "Work", str(tmp_path), "", None), {"cluster": place}, tmp_path).save()
    monkeypatch.setitem(sys.modules, "lightkube", None)
    assert "backend is not installed" in find_run("0123456789").receipt["warnings"][0]
    assert discard_run("0123456789").receipt["patch"]["state"] == "discarded"
