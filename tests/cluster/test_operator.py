"""An installation as its operator meets it, through kubectl."""

import json
import socket
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.cluster import PATIENCE_SECONDS, busybox_image, eventually, image_on_terret, kubectl, node_address
from tests.support.controller import manifest
from tests.support.installation import secret, send_signal
from tests.support.studio import Server
from tests.support.user import PROJECT, User

pytestmark = pytest.mark.cluster

KEY = "sk-dummy-0123456789abcdefghij"
ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
EXAMPLE = PROJECT / "examples/reference-adapter"
KNOCK = """
import urllib.error, urllib.request
for path in ("/healthz", "/runs", "/controller/reports", "/agentruns/op-git"):
    try:
        print(path, urllib.request.build_opener(urllib.request.ProxyHandler({})).open("http://%s:8080" + path).status)
    except urllib.error.HTTPError as error:
        print(path, error.code)
"""
HALF_A_PAIR = r"""
printf '%s\n' __SYMPOZIUM_RESULT__ '{"status": "success", "response": "Half: \ud83d"}' __SYMPOZIUM_END__
"""


class Held(ThreadingHTTPServer):
    """A provider on the node. It notes each request, and answers it once it holds a text of `released`."""

    daemon_threads = True

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.server.requests.append((self.headers["Authorization"], body))
            eventually(lambda: any(text in body for text in self.server.released), "the release")
            choice = {"index": 0, "delta": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}
            usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
            chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(chunk | {'choices': [choice], 'usage': usage})}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__((node_address(), 0), self.Handler)
        self.requests, self.released = [], []
        self.url = f"http://{node_address()}:{self.server_port}/v1"

    def handle_error(self, *_):
        """Callers are killed on purpose."""

    def asked(self, task):
        return sum(task in body for _, body in self.requests)


@pytest.fixture
def provider(installation):
    """The Agent op-held uses it."""
    with Held() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        references = [{"provider": "openai", "secret": "op-key"}]
        installation.apply(
            secret("op-key", OPENAI_API_KEY=KEY, OPENAI_BASE_URL=server.url),
            manifest("Agent", "op-held", model="openai-chat:m", authRefs=references, policyRef="op-two"),
            manifest("Policy", "op-two", maxConcurrentRuns=2),
        )
        yield server
        server.released.append("")
        server.shutdown()


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("git"))
    repo = user.repo({"version.txt": "one\n"})
    (repo / "AGENTS.md").symlink_to(ACCOUNT_TOKEN)
    user.commit(repo)
    user.git(repo, "tag", "first")
    (repo / "version.txt").write_text("two\n")
    user.commit(repo)
    with socket.create_server((node_address(), 0)) as free:
        port = free.getsockname()[1]
    daemon = user.run("git", "--exec-path").stdout.strip() + "/git-daemon"
    options = ("--export-all", f"--base-path={user.home}", f"--listen={node_address()}", f"--port={port}")
    with subprocess.Popen([daemon, *options], env=user.env) as process:
        url = f"git://{node_address()}:{port}/project"
        eventually(lambda: user.run("git", "ls-remote", url, code=None).returncode == 0, "the git server")
        yield url
        process.terminate()


@pytest.fixture(scope="module")
def applied(installation, git_url):
    """One file that starts every case at once. It names the runs before what they need."""
    image = image_on_terret(
        "reference", {"/adapter.py": (EXAMPLE / "adapter.py").read_text()}, ["python", "/adapter.py"]
    )
    installation.kubectl(
        "apply", "-f", "-", stdin=(EXAMPLE / "cluster.yaml").read_text().replace("ADAPTER_IMAGE", image)
    )
    knock = KNOCK % installation.pods("gateway")[0]["status"]["podIP"]
    work = f"echo more >> version.txt; python > knocked.txt <<'END'{knock}END"
    leaked = {"when": {"contains": "eyJhbGci"}, "say": "I was shown the gateway's token."}
    model = installation.script(leaked, {"when": {"step": 0}, "shell": work}, {"say": "Done."})

    def run(name, **spec):
        return manifest("AgentRun", name, **{"agentRef": "op-coder", "task": "Work.", **spec})

    installation.apply(
        run("op-git", workspace={"git": {"url": git_url, "revision": "first"}}),
        run("op-lost", workspace={"git": {"url": git_url, "revision": "missing"}}),
        run("op-denied", runtimeRef="reference-adapter"),
        run("op-invalid", env={"A": "b"}),
        run("op-file", model=f"script:{ACCOUNT_TOKEN}"),
        run("op-keyless", model="anthropic:claude"),
        run("op-odd", runtimeRef="op-odd"),
        manifest("HarnessSession", "op-denied", agentRef="op-coder", runtimeRef="reference-adapter"),
        manifest("Agent", "op-coder", model=model, policyRef="op-builtin"),
        manifest("Policy", "op-builtin", runtimes=[{"name": "op-odd"}]),
        manifest("AgentRuntime", "op-odd", image=busybox_image("odd", HALF_A_PAIR)),
    )
    return image


@pytest.fixture
def remote(installation):
    with installation.remote() as connected:
        yield connected


def jobs_of(installation, status):
    return installation.get("jobs,pods", "-l", f"terret.dev/run={status['runId']}")


def test_the_reference_smoke_proves_an_installation(installation, applied):
    wait = ("wait", "--for=jsonpath={.status.phase}=Succeeded", f"--timeout={PATIENCE_SECONDS}s")
    installation.kubectl(*wait, "agentrun/reference-smoke")
    status = installation.status("agentrun", "reference-smoke")
    assert "got the task: Prove the path" in status["result"]
    assert status["recorded"]["digest"] == applied.partition("@")[2]
    assert installation.kubectl("get", "agentrun", "reference-smoke").split()[6:10] == [
        *("reference-smoke", "Succeeded", "reference-agent", status["runId"])
    ]
    for change, refusal in (
        (("agentrun", "reference-smoke", {"task": "Another."}), "An AgentRun cannot change"),
        (("agentruntime", "reference-adapter", {"image": "adapter:latest"}), "spec.image"),
    ):
        patch = ("patch", *change[:2], "--type=merge", "-p", json.dumps({"spec": change[2]}))
        assert refusal in installation.kubectl(*patch, check=False).stderr


def test_a_git_workspace_gives_a_patch_and_its_agent_gets_nothing_from_the_gateway(installation, applied, remote):
    status = installation.finished("op-git")
    assert status.get("result") == "Done.", status
    with remote.opened("GET", f"/runs/{status['runId']}/patch") as response:
        patch = response.read().decode()
    assert " one\n+more\n" in patch
    assert "+/healthz 200\n+/runs 401\n+/controller/reports 401\n+/agentruns/op-git 401\n" in patch
    with pytest.raises(Exception, match="needs a token"):
        remote.ask("POST", "/controller/resources", json={"documents": [], "gone": [], "kept": None})


def test_the_studio_shows_the_clusters_runs_and_sessions(installation, applied, user):
    from tests.support.browser import chromium, expect, open_page, visit

    run = installation.finished("op-git")["runId"]
    installation.sign_in(user)
    with Server(user, "studio", "--backend", "kubernetes") as studio, chromium() as browser:
        visit(page := open_page(browser), studio, "/cluster?phase=Succeeded")
        page.locator(f"a[href='/cluster/runs/{run}']").click()
        expect(page.locator(".run-changes")).to_contain_text("version.txt")
        expect(page.get_by_role("button", name="Apply")).to_have_count(0)
        visit(page, studio, "/cluster?tab=sessions")
        expect(page.get_by_role("row", name="op-denied")).to_contain_text("Failed")
        assert page.watch.faults() == []
        assert studio.get("/cluster/runs/none", 404)["error"]["code"] == "unknown-run"


def test_a_result_that_is_not_quite_text_reaches_the_status(installation, applied):
    assert installation.finished("op-odd")["result"].startswith("Half: ")


def test_what_cannot_run_says_why_and_gets_no_workload(installation, applied):
    for name, category, words in (
        ("op-denied", "policy-denied", "Policy op-builtin does not permit runtime reference-adapter"),
        ("op-invalid", "startup", "spec.env is not supported"),
        ("op-file", "startup", "script:CONFIGMAP/KEY"),
        ("op-lost", "startup", "couldn't find remote ref missing"),
        ("op-keyless", "model", "Secret terret-providers"),
    ):
        status = installation.finished(name)
        assert (status["phase"], status["failure"]["category"]) == ("Failed", category)
        assert words in str(status["failure"])
    failure = eventually(lambda: installation.status("harnesssession", "op-denied").get("failure"), "the refusal")
    assert failure["category"] == "policy-denied"
    ran = [installation.finished(name)["runId"] for name in ("op-git", "reference-smoke")]
    made = {event["involvedObject"]["name"] for event in installation.get("events") if event["source"]}
    assert any(ran[0] in name for name in made)
    assert not any(installation.finished("op-denied")["runId"] in name or "op-denied" in name for name in made)


def test_each_account_has_only_its_own_rights(installation):
    def may(account, verb, what):
        who = f"--as=system:serviceaccount:{installation.name}:{account}"
        return installation.kubectl("auth", "can-i", verb, *what.split(), who, check=False).stdout.strip() == "yes"

    assert may("terret-gateway", "create", "jobs") and may("terret-gateway", "get", "secrets/terret-providers")
    for account, verb, what in (
        ("terret-controller", "get", "secrets/terret-providers"),
        ("terret-controller", "list", "secrets"),
        ("terret-controller", "create", "jobs"),
        ("terret-gateway", "patch", "policies.terret.dev"),
        ("terret-gateway", "patch", "secrets/terret-providers"),
        ("terret-gateway", "patch", "deployments"),
        ("someone", "get", "secrets/terret-providers"),
        ("someone", "get", "secrets/terret-controller-token"),
        ("someone", "patch", "policies.terret.dev"),
        ("someone", "patch", "agentruns --subresource=status"),
    ):
        assert not may(account, verb, what), (account, verb, what)


def test_a_schedule_makes_a_run_that_it_owns(installation):
    every_year = manifest("Schedule", "op-yearly", schedule="@yearly", agentRef="op-idle", task="Work.", historyLimit=1)
    wrong = manifest("Schedule", "op-wrong", schedule="soon", agentRef="op-idle", task="Work.")
    installation.apply(manifest("Agent", "op-idle", model=installation.script({"say": "Swept."})), every_year, wrong)
    eventually(lambda: installation.status("schedule", "op-yearly").get("nextScheduleTime"), "the next firing")
    missed = {"status": {"progress": {"since": (datetime.now(UTC) - timedelta(days=400)).isoformat()}}}
    installation.kubectl(
        "patch", "schedule/op-yearly", "--subresource=status", "--type=merge", "-p", json.dumps(missed)
    )
    name = eventually(lambda: installation.status("schedule", "op-yearly").get("lastRunName"), "a firing")
    assert name.endswith("0101-0000")
    assert installation.finished(name)["result"] == "Swept."
    assert "spec.schedule is wrong" in installation.status("schedule", "op-wrong")["failure"]["message"]
    installation.kubectl("delete", "schedule", "op-yearly", "op-wrong")
    eventually(lambda: installation.kubectl("get", "agentrun", name, check=False).returncode, "its run to go")


def test_an_agents_chat_and_its_idle_stop_reach_the_cluster(installation):
    model = installation.script({"say": "Hello."})
    installation.apply(manifest("Agent", "op-talker", runtimeRef="builtin", model=model))
    eventually(lambda: installation.status("agent", "op-talker").get("chat"), "the Agent's session")
    installation.kubectl(
        "patch", "harnesssession/op-talker-chat", "--type=merge", "-p", '{"spec":{"idleTimeout":"1s"}}'
    )
    eventually(
        lambda: installation.get("harnesssession", "op-talker-chat")["spec"]["desiredState"] == "stopped", "idle"
    )
    eventually(lambda: installation.status("harnesssession", "op-talker-chat")["phase"] == "Draining", "the stop")
    installation.kubectl("delete", "agent", "op-talker")
    eventually(lambda: installation.kubectl("get", "harnesssession/op-talker-chat", check=False).returncode, "its end")


def held_runs(installation, provider, *names):
    """Returns the status of the first two, which the Policy lets start, once both wait for the model."""
    installation.apply(*(manifest("AgentRun", name, agentRef="op-held", task=f"Task {name}.") for name in names))
    eventually(lambda: all(provider.asked(f"Task {name}.") for name in names[:2]), "the runs to ask the model")
    return [
        eventually(lambda n=name: (s := installation.status("agentrun", n)).get("runId") and s, name)
        for name in names[:2]
    ]


def test_the_controllers_death_loses_no_run_no_deletion_and_no_change_of_policy(installation, provider, remote):
    kept, deleted = held_runs(installation, provider, "op-kept", "op-deleted", "op-queued")
    eventually(lambda: "waits" in installation.status("agentrun", "op-queued").get("message", ""), "the queue")
    assert {key for key, _ in provider.requests} == {f"Bearer {KEY}"}
    visible = installation.kubectl("get", "pods,jobs,terret", "-o", "json")
    assert KEY not in visible and provider.url not in visible
    installation.kill("controller")
    installation.scale("controller", 0)
    installation.kubectl("delete", "agentrun", "op-deleted")
    installation.apply(manifest("Policy", "op-two", maxConcurrentRuns=2, models=["another"]))
    provider.released.append("Task op-kept.")
    eventually(lambda: remote.ask("GET", f"/runs/{kept['runId']}")["phase"] == "Succeeded", "its end")
    installation.scale("controller", 1)
    eventually(lambda: remote.ask("GET", f"/runs/{deleted['runId']}")["phase"] == "Cancelled", "the cancellation")
    status = installation.finished("op-kept")
    assert (status["phase"], status["runId"], provider.asked("Task op-kept.")) == ("Succeeded", kept["runId"], 1)
    provider.released.append("")
    assert installation.finished("op-queued").get("failure", {}).get("category") == "policy-denied"


def test_a_replaced_gateway_keeps_its_runs_work_however_slowly_it_winds_up(installation, remote):
    model = installation.script({"shell": "echo half > partial; touch /tmp/at-work; sleep 600"})
    installation.apply(
        manifest("Agent", "op-cut", model=model), manifest("AgentRun", "op-cut", agentRef="op-cut", task="Work.")
    )
    status = eventually(lambda: (s := installation.status("agentrun", "op-cut")).get("runId") and s, "its start")
    job = eventually(lambda: jobs_of(installation, status), "its Job")[0]["metadata"]["name"]
    look = ("exec", f"job/{job}", "-c", "agent", "--", "test", "-e", "/tmp/at-work")
    eventually(lambda: installation.kubectl(*look, check=False).returncode == 0, "the agent to be at work")
    (old,) = installation.pods("gateway")

    def new_one_has_begun():
        names = {pod["metadata"]["name"] for pod in installation.pods("gateway")} - {old["metadata"]["name"]}
        return any(installation.kubectl("logs", name, check=False).stdout for name in names)

    send_signal(old, "SIGSTOP")
    try:
        installation.kubectl("delete", "pod", old["metadata"]["name"], "--wait=false")
        eventually(new_one_has_begun, "the next gateway")
    finally:
        send_signal(old, "SIGCONT")
    assert installation.finished("op-cut")["failure"]["message"] == "The gateway stopped before the run finished."
    installation.wait_until_ready()
    assert remote.ask("GET", f"/runs/{status['runId']}")["changedFiles"] == ["partial"]
    eventually(lambda: len(installation.pods("gateway")) == 1, "the old pod to go")


def test_the_gateways_death_fails_its_runs_with_a_receipt_and_starts_none_twice(installation, provider, remote):
    killed, _ = held_runs(installation, provider, "op-a", "op-b", "op-c", "op-d", "op-e")
    assert jobs_of(installation, killed)
    installation.kill("gateway")
    assert installation.finished("op-a")["failure"]["message"] == "Terret was killed before the run finished."
    assert remote.ask("GET", f"/runs/{killed['runId']}")["phase"] == "Failed"
    eventually(lambda: not jobs_of(installation, killed), "its Job to go")

    eventually(lambda: provider.asked("Task op-c.") and provider.asked("Task op-d."), "the waiting runs")
    installation.kubectl("delete", "pvc", "terret-gateway", "--wait=false")
    installation.kill("gateway")
    eventually(
        lambda: kubectl("get", "-n", installation.name, "pvc/terret-gateway", check=False).returncode, "the loss"
    )
    provider.released.append("")
    installation.install()
    assert "its volume has been lost" in installation.finished("op-c")["failure"]["message"]
    assert installation.finished("op-e")["phase"] == "Succeeded"
    assert [provider.asked(f"Task op-{letter}.") for letter in "abcde"] == [1] * 5
