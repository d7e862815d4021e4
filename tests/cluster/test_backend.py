"""The pipeline on the Kubernetes backend, as the gateway's pod runs it. The cases of a group run at once."""

import contextlib
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import yaml

from terret.backends.kubernetes.backend import Kubernetes
from terret.backends.kubernetes.isolation import doubt_about_policies
from terret.backends.kubernetes.objects import Objects
from terret.backends.kubernetes.pods import AGENT_LABELS, PodPlan, network_policy
from tests.support.backend_checks import CHECKS, plain_launch
from tests.support.cluster import busybox_image, eventually, node_address, terret_image
from tests.support.user import User
from tests.workflows.support import FILES, says, when

pytestmark = pytest.mark.cluster

ADAPTER = r"""
result() { printf '__SYMPOZIUM_RESULT__\n%s\n__SYMPOZIUM_END__\n' "$1"; echo "$1" >"$SYMPOZIUM_RESULT_PATH"; }
eval "$TASK"
"""
GOOD = r"""
    # $(API_KEY) $$ stays text
    printf %s "$TASK" >task; echo "$(id -u):$(id -g) $PWD $HOME $PATH $SYMPOZIUM_HARNESS_CONTRACT_VERSION" >seen
    for place in $HOME /tmp /ipc/output /ipc/input /skills /; do touch $place/x && echo $place; done | xargs >writable
    wget -qO answer --header "Authorization: Bearer $API_KEY" --header 'Content-Type: application/json' \
        --post-data '{"model": "'$MODEL_NAME'", "messages": [{"role": "user", "content": "Hi"}]}' \
        $MODEL_BASE_URL/chat/completions
    result '{"status": "success", "response": "a\n__SYMPOZIUM_RESULT__\nb<LS>__SYMPOZIUM_RESULT__<LS>c"}'
""".replace("<LS>", "\u2028")
WAITS = "echo half >partial; echo waiting; sleep 600"


@pytest.fixture(scope="module")
def variables(namespace):
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    return {
        "TERRET_BACKEND": "kubernetes",
        "TERRET_IMAGE": terret_image(),
        "TERRET_POD_IP": node_address(),
        "KUBECONFIG": str(namespace.kubeconfig),
    }


def running_out_of_memory_is_a_fault_and_the_work_is_kept(backend, folder):
    launch = plain_launch(backend, folder, ["sh", "-c", "echo half >partial; tail /dev/zero"], memory_mib=64)
    process = backend.start(launch, (subprocess.DEVNULL,) * 3)
    process.popen.wait()
    process.kill()
    assert (process.fault().category, process.fault().message) == ("budget", "The pod used more than 64Mi of memory.")
    assert (folder / "work/partial").read_text() == "half\n"


ALL_CHECKS = (*CHECKS, running_out_of_memory_is_a_fault_and_the_work_is_kept)


@pytest.fixture(scope="module")
def checked(variables, tmp_path_factory):
    backend = Kubernetes("conformance", 300)
    with mock.patch.dict(os.environ, variables), ThreadPoolExecutor(len(ALL_CHECKS)) as pool:
        return {check: pool.submit(check, backend, tmp_path_factory.mktemp("check")) for check in ALL_CHECKS}


@pytest.mark.parametrize("check", ALL_CHECKS)
def test_the_backend_conforms(check, checked):
    checked[check].result()


def test_other_policies_that_open_a_pods_network_are_named(namespace, variables):
    plan = PodPlan(name="own", launch=None, views=(), own_image="", address=("10.0.0.1", 4000), tickets={})
    part, dns = "app.kubernetes.io/component", [{"ports": [{"protocol": "UDP", "port": 53}]}]

    def by(operator, key=part, *values):
        return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

    specs = {
        "opens-all": {"podSelector": {}, "egress": dns},
        "opens-in": {"podSelector": by("In", part, "agent"), "ingress": [{}]},
        "opens-unlabelled": {"podSelector": by("DoesNotExist", "team"), "egress": [{}]},
        "denies": {"podSelector": {"matchLabels": AGENT_LABELS}, "policyTypes": ["Ingress", "Egress"]},
        "idle-rule": {"podSelector": {}, "policyTypes": ["Ingress"], "egress": dns},
        "others": {"podSelector": {"matchLabels": {part: "gateway"}}, "egress": dns},
        "spares": {"podSelector": by("NotIn", part, "agent"), "egress": dns},
        "as-a-session": network_policy(plan)["spec"] | {"podSelector": {}},
    }
    namespace.apply(*(network_policy(plan) | {"metadata": {"name": name}, "spec": s} for name, s in specs.items()))
    with mock.patch.dict(os.environ, variables), contextlib.closing(Objects()) as objects:
        doubt = doubt_about_policies(objects, plan, {})
    namespace.kubectl("delete", "networkpolicies", *specs)
    assert "NetworkPolicy opens-all, opens-in, opens-unlabelled also" in doubt


class Gateway:
    """Starts runs as the gateway's workers do."""

    def __init__(self, folder, namespace, variables):
        self.user, self.namespace = User(folder), namespace
        self.user.env |= variables
        self.repo = self.user.repo(FILES)
        self.image = busybox_image("stranger", ADAPTER)
        runtimes = {
            "stranger": {"image": self.image},
            "absent": {"image": f"test.invalid/absent@sha256:{'0' * 64}"},
            "small": {"image": self.image, "resources": {"limits": {"memory": "24Mi"}}},
            "huge": {"image": self.image, "resources": {"requests": {"memory": "900Ti"}}},
        }
        specs = [("AgentRuntime", name, spec) for name, spec in runtimes.items()]
        specs += [("Policy", "team", {"runtimes": [{"name": name} for name in runtimes]})]
        specs += [("Agent", "team", {"policyRef": "team"})]
        documents = [
            {"apiVersion": "terret.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, name, spec in specs
        ]
        (folder / "team.yaml").write_text(yaml.safe_dump_all(documents))
        self.user.terret("resource", "apply", "-f", folder / "team.yaml")
        self.started = []

    def start(self, task, *options, model=None):
        command = [*self.user.launcher, "run", task, "--json", "--model", model or self.user.steps(), *options]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.started.append(subprocess.Popen(command, cwd=self.repo, env=self.user.env, **streams))
        return self.started[-1]

    def start_image(self, task, runtime="stranger", *options):
        return self.start(task, "--agent", "team", "--runtime", runtime, *options)

    def pod_that_printed(self, text):
        def find():
            logs = self.namespace.kubectl("logs", "-l", "terret.dev/run", "-c", "agent", "--prefix", check=False).stdout
            return re.search(rf"\[pod/([\w-]+)/agent\] {text}\n", logs)  # a removed pod's line may have no end

        return eventually(find, f"a pod to print {text}")[1]

    def some_pod_has(self, name):
        pods = self.namespace.kubectl("get", "pods", "-o", "name").split()
        test = ("-c", "agent", "--", "test", "-s", self.repo / name)
        return any(self.namespace.kubectl("exec", pod, *test, check=False).returncode == 0 for pod in pods)

    def added(self, receipt):
        patch = self.user.terret("runs", "diff", receipt["id"], cwd=self.repo).stdout
        return [line[1:] for line in patch.split("\n") if line.startswith("+") and not line.startswith("+++")]


def receipt_of(process):
    return json.loads(process.communicate(timeout=280)[0])


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, namespace, variables):
    made = Gateway(tmp_path_factory.mktemp("gateway"), namespace, variables)
    yield made
    for process in made.started:
        process.kill()
        process.communicate()


def test_runs_checks_workflows_and_a_strangers_image(gateway, variables):
    user = gateway.user
    fetch = "python3 -c 'import urllib.request as r; r.urlopen(\"https://registry.invalid\")'"
    job = {"call": {"tool": "job", "arguments": {"action": "start", "command": "echo JOB-$((6*7)) | tee job.txt"}}}
    model = user.script(
        when({"shell": f"id -u >user.txt; {fetch}"}, step=0),
        when(job, step=1),
        when({"say": "Seen."}, last="JOB-42"),
        {"say": "Waiting."},
    )
    plain = gateway.start("A private task", "--verify", "grep JOB-42 job.txt", model=model)
    model = user.script(
        when({"shell": "echo new >calc.py"}, contains="AUTHOR-SKILL", step=0),
        when(says("done"), contains="AUTHOR-SKILL"),
        when({"shell": "cat calc.py; echo mine >calc.py"}, step=0),
        when(says("approved"), last="Read-only file system"),
    )
    workflow = gateway.start("Go", "--harness", "loop.harness", model=model)
    stranger = gateway.start_image(GOOD)
    resumed = when({"say": "Resumed."}, last="Go on", contains="sleep 600")
    busy = gateway.start("Work", model=user.script(resumed, {"shell": "echo half >partial; sleep 600"}))
    eventually(lambda: gateway.some_pod_has("partial"), "the agent to be at work")
    busy.terminate()
    receipt = receipt_of(busy)
    assert (receipt["phase"], receipt["changedFiles"]) == ("Cancelled", ["partial"])
    continued = gateway.start("Go on", "--continue", receipt["id"], model=receipt["resolved"]["model"])

    receipt = receipt_of(plain)
    assert (receipt["failure"], receipt["result"], receipt["verification"]["tail"]) == (None, "Seen.", "JOB-42")
    assert gateway.added(receipt) == ["JOB-42", "1000"]
    assert receipt["recorded"]["digest"] == variables["TERRET_IMAGE"].partition("@")[2]
    assert [refused["host"] for refused in receipt["egress"]["refused"]] == ["registry.invalid:443"]
    assert receipt["enforced"] == ["credentials", "workspace"]
    assert any("network was not isolated" in warning for warning in receipt["warnings"])

    receipt = receipt_of(workflow)
    assert (receipt["failure"], gateway.added(receipt)) == (None, ["new"])
    assert ["read-only" in step["enforced"] for step in receipt["steps"]] == [False, True]
    assert [skill["state"] for skill in receipt["observed"]["skills"]] == ["inlined"]

    receipt = receipt_of(stranger)
    assert (receipt["failure"], receipt["usage"]["state"]) == (None, "metered")
    assert receipt["result"] == "a\n__SYMPOZIUM_RESULT__\nb\u2028__SYMPOZIUM_RESULT__\u2028c"
    assert receipt["recorded"]["digest"] == gateway.image.partition("@")[2]
    assert len(receipt["warnings"]) == 1
    added = gateway.added(receipt)
    assert "chat.completion" in added[0] and added[1] == "1000:1000 /workspace /home/agent /bin v1alpha1"
    assert "    # $(API_KEY) $$ stays text" in added and added[-1] == "/home/agent /tmp /ipc/output"

    receipt = receipt_of(continued)
    assert (receipt["result"], receipt["changedFiles"]) == ("Resumed.", ["partial"])


def test_each_fault_has_its_category_and_leaves_nothing_behind(gateway):
    namespace, runs = gateway.namespace, {}
    runs["absent"] = gateway.start_image("true", "absent")
    runs["memory"] = gateway.start_image("echo half >partial; exec tail /dev/zero", "small")
    runs["unplaced"] = gateway.start_image("true", "huge", "--timeout", "15")
    runs["silent"] = gateway.start_image("echo something else")
    runs["invalid"] = gateway.start_image("result '{'")
    for name in ("evicted", "deadline", "cancelled", "orphaned"):
        runs[name] = gateway.start_image(WAITS.replace("waiting", name))

    orphan = gateway.pod_that_printed("orphaned")
    assert "sleep 600" not in json.dumps([namespace.get("jobs"), namespace.get("pods")])
    runs.pop("orphaned").kill()
    pod = gateway.pod_that_printed("evicted")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    namespace.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))
    patch = '{"spec": {"activeDeadlineSeconds": 1}}'
    namespace.kubectl("patch", "pod", gateway.pod_that_printed("deadline"), "-p", patch)
    gateway.pod_that_printed("cancelled")
    runs["cancelled"].terminate()

    receipts = {name: receipt_of(process) for name, process in runs.items()}
    for name, category, message, detail, changed in [
        ("absent", "startup", "cannot be pulled", "test.invalid/absent", []),
        ("memory", "budget", "more than 24Mi of memory", "OOMKilled (exit code 137)", ["partial"]),
        ("unplaced", "startup", "No node", "Insufficient memory", []),
        ("silent", "contract", "printed no result", "(exit code 0):\nsomething else", []),
        ("invalid", "contract", "not JSON", "__SYMPOZIUM_RESULT__\n{\n", []),
        ("evicted", "integration", "was evicted", "EvictionByEvictionAPI", ["partial"]),
        ("deadline", "timeout", "its deadline", "DeadlineExceeded", None),
        ("cancelled", "timeout", "was cancelled", "", ["partial"]),
    ]:
        failure = receipts[name]["failure"]
        assert failure["category"] == category and message in failure["message"], (name, failure)
        assert detail in failure.get("detail", "") and changed in (None, receipts[name]["changedFiles"]), name
    assert receipts["absent"]["recorded"]["digest"] is None

    eventually(lambda: namespace.get("pod", orphan)["status"]["phase"] == "Failed", "the orphan to end by itself")
    namespace.kubectl("patch", "job", orphan.rpartition("-")[0], "-p", '{"spec": {"ttlSecondsAfterFinished": 0}}')
    eventually(lambda: not namespace.get("jobs,pods,networkpolicies,secrets"), "all to be removed")
