"""What the Kubernetes backend decides without a cluster: its documents, its link, and what it takes from a pod."""

import contextlib
import json
import os
import socket
import subprocess
import threading
from pathlib import Path

import httpx2
import pytest

from terret.backends.kubernetes import faults, objects, pods, process
from terret.backends.kubernetes.backend import Kubernetes
from terret.backends.kubernetes.inside import files, trees, wire
from terret.backends.kubernetes.layout import lay_out
from terret.backends.kubernetes.link import Link
from terret.backends.sandbox import Image, Launch, Mount
from terret.base.errors import RunError
from terret.runs.findings import note_findings
from terret.runs.receipt import new_receipt
from terret.runs.store import Run
from terret.runtimes.catalogue import CATALOGUE
from terret.runtimes.described import inspect_described
from terret.runtimes.registered import from_catalogue
from tests.support.running import wait_for
from tests.support.user import write_files

ASKED, STARTED = (f"sha256:{digit * 64}" for digit in "12")


@pytest.fixture
def in_gateway(monkeypatch):
    for name, value in {"BACKEND": "kubernetes", "POD_IP": "127.0.0.1", "IMAGE": f"terret@{ASKED}"}.items():
        monkeypatch.setenv(f"TERRET_{name}", value)


@pytest.mark.parametrize("image", [None, Image("stranger", {"requests": {"memory": "4Gi"}})])
def test_a_job_is_confined_and_holds_no_text_of_the_run(tmp_path, image):
    mounts = [Mount(tmp_path, Path("/workspace"))]
    launch = Launch(["$(KEY)"], Path("/workspace"), {"TASK": "PRIVATE", "PATH": "/x"}, mounts, tmp_path, image=image)
    place = {"own_image": "own", "address": ("10.0.0.1", 4000), "tickets": {"files": "1", "agent": "2"}}
    plan = pods.PodPlan(name="n", launch=launch, views=lay_out(mounts, {}), **place)
    job = pods.job(plan, 100)["spec"]
    spec = job["template"]["spec"]
    assert (job["backoffLimit"], spec["restartPolicy"], spec["activeDeadlineSeconds"]) == (0, "Never", 100)
    assert spec["automountServiceAccountToken"] is spec["enableServiceLinks"] is False
    assert spec["securityContext"]["runAsUser"] == spec["securityContext"]["runAsGroup"] == 1000
    for container in spec["containers"]:
        assert container["securityContext"]["readOnlyRootFilesystem"] and container["resources"]["limits"]["memory"]
    agent = spec["containers"][1]
    assert [(mount["mountPath"], mount["readOnly"]) for mount in agent["volumeMounts"]] == [("/workspace", True)]
    assert "PRIVATE" not in json.dumps(job) and '"$(KEY)' not in json.dumps(job)
    if image:
        assert "command" not in agent and agent["args"] == ["$$(KEY)"]
        assert agent["resources"]["limits"]["memory"] == "4Gi"
        assert pods.variables_secret(plan)["stringData"] == {"TASK": "PRIVATE"}
    policy = pods.network_policy(plan)["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= job["template"]["metadata"]["labels"].items()
    assert policy["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in policy
    assert [rule["ports"] for rule in policy["egress"]] == [[{"protocol": "TCP", "port": 4000}]]


def test_a_cluster_runs_pinned_images_and_says_why_it_runs_nothing_else(in_gateway):
    assert inspect_described("a", {"image": f"a@{ASKED}"}).problem is None
    assert "is a command" in inspect_described("a", {"command": ["a"]}).problem
    assert "speaks acp/1" in inspect_described("a", {"image": f"a@{ASKED}", "contractVersion": "acp/1"}).problem
    assert from_catalogue(CATALOGUE["pi"], "pi").problem == "is not installed in the cluster's image"


def test_a_secret_opens_the_link_once():
    with contextlib.closing(Link("127.0.0.1")) as link:
        secret = link.admit(lambda connection: connection.sendall(b"in"))
        with pytest.raises(wire.LinkError):
            wire.dial(link.address, "0" * len(secret))
        with wire.dial(link.address, secret) as connection:
            assert connection.recv(2) == b"in"
        with pytest.raises(wire.LinkError):
            wire.dial(link.address, secret)


def _file(path, size=0):
    return {"path": path, "kind": "file", "size": size, "executable": False, "time": 0}


@pytest.mark.parametrize(
    "entries",
    [
        [_file("../outside/new")],
        [_file("/new")],
        [_file(".git/config")],
        [{"path": ".git", "kind": "gone"}],
        [_file("link/new")],
        [{"path": "link/kept", "kind": "gone"}],
        [{"path": "mine", "kind": "link", "to": "../outside"}, _file("mine/new")],
        [_file("large", trees.MAX_BYTES + 1)],
        [_file("a\0b")],
        [{"path": "a", "kind": "device"}],
        [["no entry"]],
    ],
)
def test_what_a_pod_sends_stays_in_its_folder(tmp_path, entries):
    write_files(tmp_path, {"outside/kept": "kept", "copy/.git/config": "kept"})
    (tmp_path / "copy/link").symlink_to("../outside")
    (tmp_path / "copy/to-file").symlink_to("../outside/kept")
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(OSError, match=r"it sent|Not a directory"):
        theirs.sendall(b"".join(json.dumps(entry).encode() + b"\n" for entry in [_file("to-file"), *entries, {}]))
        theirs.close()
        trees.receive_entries(wire.Channel(ours), str(tmp_path / "copy"), trusted=False)
    assert os.listdir(tmp_path / "outside") == ["kept"]
    assert (tmp_path / "outside/kept").read_text() == (tmp_path / "copy/.git/config").read_text() == "kept"


class FakeCluster:
    """Keeps what is made, and shows a pod whose image is not the one that was asked for."""

    def __init__(self, refuses=None):
        self.made, self.removed, self._refuses, self._gone = [], [], refuses, threading.Event()
        self.policies = []

    def matching(self, *_):
        return [*self.policies, self.made[0]]

    def events_of(self, _):
        return []

    def create(self, document):
        if document["kind"] == self._refuses:
            raise RunError("integration", "No.", "Ask.")
        self.made.append(document)
        return document

    def watch_pods(self, labels):
        status = {"containerStatuses": [{"name": "agent", "imageID": f"other@{STARTED}"}]}
        yield self.made[1]["spec"]["template"] | {"kind": "Pod", "metadata": {"uid": "1"}, "status": status}
        self._gone.wait()

    def delete(self, document):
        self.removed.append(document["kind"])
        self._gone.set()

    def set_owners(self, *_):
        pass

    def close(self):
        pass


def _start(monkeypatch, cluster, folder, observer=print):
    monkeypatch.setattr(process, "Objects", lambda: cluster)
    launch = Launch(["true"], Path("/"), {}, [], folder, observer=observer)
    return Kubernetes("run", 60).start(launch, (subprocess.DEVNULL,) * 3)


_OPEN = {"metadata": {"name": "dns"}, "spec": {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}}


@pytest.mark.parametrize(
    ("network", "warning"),
    [
        ("closed", None),
        ("open", "the pod reached a port"),
        ("slow", "the pod reached a port"),
        ("opened before", "NetworkPolicy dns also applies"),
        ("opened meanwhile", "NetworkPolicy dns also applies"),
    ],
)
def test_the_receipt_has_what_was_shown_for_the_pod(in_gateway, monkeypatch, tmp_path, network, warning):
    run, cluster, seen = Run(new_receipt("run", "Go", "/", "m", None), {}, tmp_path), FakeCluster(), []
    cluster.policies, reached = [_OPEN] * (network == "opened before"), threading.Event()
    pod = _start(monkeypatch, cluster, tmp_path, lambda findings: (note_findings(run, findings), seen.append(findings)))
    policy, job = cluster.made
    allowed, connect = policy["spec"]["egress"][0]["ports"][0]["port"], socket.create_connection

    def through_policy(address, timeout):
        if address[1] == allowed:
            return connect(address, timeout)
        if network != "open" and not (network == "slow" and timeout > 1):
            raise TimeoutError
        try:
            return connect(address, timeout)
        finally:
            reached.set()

    monkeypatch.setattr(socket, "create_connection", through_policy)
    monkeypatch.setenv("TERRET_TICKET", job["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"])
    channel, _ = files.get_ready(("127.0.0.1", allowed))
    with channel.connection:
        wait_for(lambda: len(seen) >= 2 and (network != "slow" or reached.is_set()))
        cluster.policies = [_OPEN] * (network == "opened meanwhile")
        pod.kill()
    assert run.receipt["enforced"] == ([] if warning else ["network"])
    assert [warning in each for each in run.receipt["warnings"]] == [True] * bool(warning)
    assert (run.receipt["recorded"]["digest"], cluster.removed) == (STARTED, ["Job", "Pod"])


def test_a_refused_job_leaves_no_policy_behind(in_gateway, monkeypatch, tmp_path):
    with pytest.raises(RunError):
        _start(monkeypatch, cluster := FakeCluster(refuses="Job"), tmp_path)
    assert cluster.removed == ["NetworkPolicy"]


def test_only_what_the_api_server_has_not_taken_up_is_repeated(monkeypatch):
    answers = [429, httpx2.ConnectError("refused"), 201, 500, 503, 200]

    def answer(_):
        if isinstance(status := answers.pop(0), Exception):
            raise status
        return httpx2.Response(status, json={"message": "Trouble", "items": []})

    monkeypatch.setattr(objects, "_PAUSES", (0, 0))
    cluster, job = object.__new__(objects.Objects), {"apiVersion": "batch/v1", "kind": "Job"}
    cluster._namespace = "team"
    with httpx2.Client(base_url="https://cluster.invalid", transport=httpx2.MockTransport(answer)) as cluster._http:
        cluster.create(job)
        with pytest.raises(RunError, match="could not make a Job: Trouble"):
            cluster.create(job)
        assert cluster.events_of("pod") == answers == []


def test_a_missing_object_is_no_error_to_find_or_discard():
    answers = [404, 200, 404, 403]
    transport = httpx2.MockTransport(lambda _: httpx2.Response(answers.pop(0), json={"message": "Trouble"}))
    cluster, service = object.__new__(objects.Objects), {"apiVersion": "v1", "kind": "Service"}
    cluster._namespace, service["metadata"] = "team", {"name": "one"}
    with httpx2.Client(base_url="https://cluster.invalid", transport=transport) as cluster._http:
        assert (cluster.find(service), cluster.find(service)) == (None, {"message": "Trouble"})
        cluster.discard(service)
        with pytest.raises(RunError, match="could not remove a Service: Trouble"):
            cluster.discard(service)


def test_a_pod_that_is_given_up_says_what_it_waited_for():
    agent = {"type": "Normal", "involvedObject": {"fieldPath": "spec.containers{agent}"}}
    pulling, started = agent | {"reason": "Pulling", "message": "large"}, agent | {"reason": "Started"}
    no_address = {"type": "Warning", "involvedObject": {}, "reason": "FailedCreatePodSandBox"}
    assert faults.never_started([]) is faults.never_started([no_address, pulling, started]) is None
    fault = faults.never_started([no_address, pulling])
    assert (fault.category, fault.detail) == ("startup", "FailedCreatePodSandBox\nPulling: large")


def _agent(**state):
    return {"containerStatuses": [{"name": "agent", "state": state}]}


@pytest.mark.parametrize(
    ("status", "category", "detail"),
    [
        ({"phase": "Failed", "reason": "Evicted", "message": "Low on \x1b[1mdisk"}, "integration", "Low on disk"),
        ({"phase": "Failed", "reason": "OutOfcpu"}, "startup", "OutOfcpu"),
        (_agent(terminated={"reason": "StartError", "exitCode": 128, "message": "no file"}), "startup", "no file"),
        (_agent(terminated={"reason": "OOMKilled", "exitCode": 0}), None, None),
        (_agent(terminated={"reason": "Error", "exitCode": 1}), None, None),
        (_agent(waiting={"reason": "ContainerCreating"}), None, None),
        (_agent(waiting={"reason": "ErrImagePull", "message": "pull QPS exceeded"}), None, None),
    ],
)
def test_statuses_that_the_test_cluster_does_not_show(status, category, detail):
    fault = faults.pod_fault(
        {"metadata": {}, "spec": {"containers": [{"name": "agent", "image": "a"}]}, "status": status}
    )
    assert (fault and fault.category) == category and (fault is None or detail in fault.detail)
