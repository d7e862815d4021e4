"""Chat sessions in the cluster. The tests go on with the same two sessions, in order."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from terret.runs.sessions.stretch import RETOLD
from tests.support.cluster import eventually, image_on_terret, terret_image
from tests.support.controller import manifest
from tests.support.installation import Installation
from tests.support.user import PROJECT, User

pytestmark = pytest.mark.cluster

WORKLOAD = "deployments,services,networkpolicies,pods,secrets"
PRIVATE = "quince-7f3a"
"""A word of the conversation."""
RULES = (
    {"when": {"last": "Note"}, "shell": "echo one >> list.txt; mkdir build; echo built > build/out"},
    {"when": {"last": "Hang"}, "shell": "echo half >> list.txt; echo HANGING | tr A-Z a-z > build/state; sleep 600"},
    {"when": {"last": "Look"}, "shell": "cat list.txt build/out | tr 'a-z\\n' 'A-Z+'"},
    {"when": {"last": "ONE+HALF+BUILT+", "contains": PRIVATE}, "say": f"All is there, {PRIVATE}."},
    {"when": {"last": "Recall", "contains": PRIVATE}, "say": "I remember."},
    {"say": "Fine."},
)
DIAL = """
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2])), 60) as connection:
    try:
        connection.sendall(b"GET /healthz HTTP/1.0\\r\\n\\r\\n")
        print(connection.recv(12))
    except ConnectionError:
        print(b"")
"""


@dataclass
class Chats:
    cluster: Installation
    user: User
    repo: Path
    image: str
    own: str = ""

    def chat(self, *args, say="", code=0):
        return self.user.json("chat", "--backend", "kubernetes", *args, cwd=self.repo, stdin=say, code=code)

    def results(self, *args, say):
        answer = self.chat(*args, say=say)
        assert RETOLD not in answer["session"]["warnings"]
        return [turn["result"] for turn in answer["turns"]]

    def objects(self, name, kinds=f"{WORKLOAD},pvc"):
        return self.cluster.get(kinds, "-l", f"terret.dev/session={name}")

    def kinds(self, name):
        return sorted(found["kind"] for found in self.objects(name))

    def pod(self, name):
        (pod,) = self.objects(name, "pods")
        return pod

    def reach(self, name, phase):
        def reached():
            return (status := self.cluster.status("harnesssession", name)).get("phase") == phase and status

        return eventually(reached, f"session {name} to be {phase}")

    def edit(self, name, **spec):
        self.cluster.kubectl("patch", "harnesssession", name, "--type=merge", "-p", json.dumps({"spec": spec}))


def policy(*runtimes):
    return manifest("Policy", "chats", runtimes=[{"name": name} for name in runtimes])


@pytest.fixture(scope="module")
def chats(installation, tmp_path_factory):
    source = (PROJECT / "examples/reference-session-adapter/adapter.py").read_text()
    image = image_on_terret("session-adapter", {"/adapter.py": source}, ["python3", "/adapter.py"])
    contract = {"contractVersion": "v1alpha2", "session": {"protocol": "openai-chat", "port": 8123}}
    installation.apply(
        manifest("AgentRuntime", "talker", image=image, **contract),
        manifest("AgentRuntime", "stranger", image=image, **contract),
        policy("talker"),
        manifest("Agent", "talks", policyRef="chats", model=installation.script({"say": "Unused."})),
        manifest("HarnessSession", "third", agentRef="talks", runtimeRef="talker"),
        manifest("HarnessSession", "denied", agentRef="talks", runtimeRef="stranger"),
    )
    user = installation.sign_in(User(tmp_path_factory.mktemp("chats")))
    chats = Chats(installation, user, user.repo({".gitignore": "build/\n"}), image)
    first = chats.chat("--model", user.script(*RULES), say=f"Note {PRIVATE}\n")
    assert first["session"]["repository"] == str(chats.repo)
    chats.own = first["session"]["name"]
    assert chats.results("third", say=f"{PRIVATE}\n")[0].endswith(f"Turn 1. First: {PRIVATE}")
    yield chats
    installation.kubectl("delete", "harnesssession", chats.own, "third", "denied", "--ignore-not-found")


def test_a_session_is_a_confined_workload_and_a_denied_one_is_none(chats):
    assert chats.kinds(chats.own) == ["Deployment", "NetworkPolicy", "PersistentVolumeClaim", "Pod", "Service"]
    for name, image in ((chats.own, terret_image()), ("third", chats.image)):
        status, pod = chats.reach(name, "Ready"), chats.pod(name)
        agent = next(each for each in pod["status"]["containerStatuses"] if each["name"] == "agent")
        assert status["digest"] == agent["imageID"].rpartition("@")[2] == image.rpartition("@")[2]
        assert pod["spec"]["automountServiceAccountToken"] is False
    assert chats.reach("denied", "Failed")["failure"]["category"] == "policy-denied"
    assert chats.kinds("denied") == []
    assert chats.chat("denied", say="Hello\n", code=1)["error"]["code"] == "policy-denied"

    def dial(host, port):
        python = ("/opt/terret/bin/python", "-c", DIAL, host, port)
        return chats.cluster.kubectl("exec", chats.pod(chats.own)["metadata"]["name"], "-c", "agent", "--", *python)

    (service,) = chats.objects("third", "services")
    assert [dial(service["spec"]["clusterIP"], port["port"]) for port in service["spec"]["ports"]] == ["b''\n"]
    # The image's own port has only its NetworkPolicy, which this cluster does not enforce. The session says so.
    assert "200" in dial(chats.pod("third")["status"]["podIP"], 8123)
    assert any("not isolated" in warning for warning in chats.chat("third")["session"]["warnings"])


def test_a_deleted_pod_fails_its_turn_and_loses_nothing(chats):
    pods = [chats.pod(name)["metadata"]["name"] for name in (chats.own, "third")]
    with chats.cluster.remote() as remote:
        events = remote.stream("POST", f"/sessions/{chats.own}/turns", json={"text": "Hang"})
        assert next(events)["event"] == "queued"
        look = ("exec", pods[0], "-c", "files", "--", "sh", "-c", "cat /volumes/kept/*/build/state")
        eventually(lambda: "hanging" in chats.cluster.kubectl(*look, check=False).stdout, "the turn to hang")
        chats.cluster.kubectl("delete", "pod", *pods, "--grace-period=1")
        end = [*filter(None, events)][-1]
    assert (end["state"], end["failure"]["message"]) == ("failed", "The pod was deleted while it ran.")
    assert chats.results(say="Look\n") == [f"All is there, {PRIVATE}."]
    assert chats.results("third", say="Again\n")[0].endswith(f"Turn 2. First: {PRIVATE}")
    assert not {chats.pod(name)["metadata"]["name"] for name in (chats.own, "third")} & {*pods}


def test_a_stop_or_a_killed_gateway_loses_nothing_and_no_object_holds_a_message(chats):
    assert chats.chat("--stop")["session"]["state"] == "Stopped"
    assert chats.kinds(chats.own) == ["PersistentVolumeClaim"]
    assert chats.results(say="Recall\n") == ["I remember."]
    kinds = f"{WORKLOAD},pvc,replicasets,configmaps,events,harnesssessions,agents.terret.dev"
    dump = chats.cluster.kubectl("get", kinds, "-o", "json") + chats.cluster.log("gateway")
    assert chats.own in dump
    assert PRIVATE not in dump

    chats.edit("third", idleTimeout="1s")
    chats.reach("third", "Draining")
    assert chats.kinds("third") == ["PersistentVolumeClaim"]
    eventually(lambda: chats.cluster.get("harnesssession", "third")["spec"]["desiredState"] == "stopped", "the stop")

    chats.cluster.kill("gateway")
    chats.cluster.wait_until_ready()
    chats.edit("third", idleTimeout=None, desiredState="running")
    assert chats.results(say="Look\n") == [f"All is there, {PRIVATE}."]
    assert chats.results("third", say="Again\n")[0].endswith(f"Turn 3. First: {PRIVATE}")


def test_the_commands_work_and_a_session_that_is_no_longer_admitted_stops(chats):
    chats.cluster.apply(policy())
    typed = chats.user.terret("chat", "--backend", "kubernetes", cwd=chats.repo, stdin="/diff\n/apply\nRecall\n/diff\n")
    assert "+one\n+half\n" in typed.stdout
    assert typed.stdout.endswith("Nothing is staged.\nI remember.\n")
    assert "No file is changed." in typed.stderr
    assert (chats.repo / "list.txt").read_text() == "one\nhalf\n"
    assert chats.user.json("runs", "list", cwd=chats.repo) == []
    assert chats.results(say="/new\nRecall\n/stop\n") == ["Fine."]
    assert chats.kinds(chats.own) == ["PersistentVolumeClaim"]

    assert chats.reach("third", "Failed")["failure"]["category"] == "policy-denied"
    assert chats.kinds("third") == ["PersistentVolumeClaim"]

    chats.cluster.kubectl("delete", "harnesssession", chats.own, "third")
    eventually(lambda: not chats.kinds(chats.own) and not chats.kinds("third"), "the claims to go")
    search = ("exec", "deployment/terret-gateway", "--", "sh", "-c", f'grep -rlF -e {PRIVATE} -e half "$TERRET_HOME"')
    eventually(lambda: chats.cluster.kubectl(*search, check=False).returncode == 1, "the gateway to forget them")
