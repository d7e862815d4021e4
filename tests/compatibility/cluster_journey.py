"""A user of a cluster, and a copy of its gateway's home. Only `store` needs the test cluster."""

import dataclasses
import os
import subprocess
from unittest import mock

from terret.control.store import list_resources
from terret.experiments.sent_trials import sending, sent_trial
from terret.experiments.tasks import Limits
from terret.runs.cluster.arrival import as_sent
from terret.runs.request import RunRequest
from terret.runs.sessions.cluster_files import SessionFiles
from tests.support.installation import new_installation

_CLUSTER = ("--backend", "kubernetes")


def store(terret):
    user, names = terret.user, terret.names
    user.repo()
    model = user.steps({"write": {"path": "jam.txt", "content": "marmalade\n"}})
    with new_installation() as installation:
        installation.sign_in(user)
        names["run"] = terret("run", "Write", "--model", model, *_CLUSTER)["id"]
        names["session"] = terret("chat", "--model", model, *_CLUSTER, stdin="Write\n")["session"]["name"]
        terret("chat", "--stop", *_CLUSTER)
        packing = 'tar -c -C "$TERRET_HOME" .'
        command = ["kubectl", "-n", installation.name, "exec", "deployment/terret-gateway", "--", "sh", "-c", packing]
        (gateway := user.folder / "gateway").mkdir(mode=0o700)
        archive = subprocess.run(command, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "--no-same-owner", "-C", gateway], input=archive, check=True)
    del user.env["KUBECONFIG"]
    (user.folder / "trial").mkdir()
    with sending(user.folder / "trial", Limits(max_tokens=7)) as sent:
        names["trial"] = sent.run_id
    return [["runs", "list"], ["runs", "show", names["run"]], ["runs", "diff", names["run"]]]


def finish(terret):
    user, names = terret.user, terret.names
    terret("runs", "apply", names["run"])
    assert (terret.repo / "jam.txt").read_text() == "marmalade\n"
    trial = sent_trial(user.folder / "trial")
    assert (trial.run_id, trial.max_tokens) == (names["trial"], 7)
    gateway = {"TERRET_HOME": str(user.folder / "gateway")}
    assert terret("runs", "show", names["run"], env=gateway)["changedFiles"] == ["jam.txt"]
    with mock.patch.dict(os.environ, gateway):
        (session,) = list_resources("HarnessSession")
        moved = user.folder / "gateway" / str(session.folder).partition("/home/")[2]
        files = SessionFiles(dataclasses.replace(session, folder=moved))
        assert (session.name, files.uploaded, bool(files.sender)) == (names["session"], True, True)
        with as_sent(files.sent, RunRequest(prompt="Go on", folder=moved)) as request:
            assert (request.folder / "README.md").read_text() == "# Project\n"
