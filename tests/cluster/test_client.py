"""`terret run` and `terret compare` with --backend kubernetes, as a user who has only the Role terret-user."""

import contextlib
import json
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.cluster import PATIENCE_SECONDS, eventually
from tests.support.comparing import knowing_model, write_manifest
from tests.support.controller import manifest
from tests.support.user import write_files

pytestmark = pytest.mark.cluster

CLUSTER = ("--backend", "kubernetes")
HARNESS = """language 0.3
skill style { source "./style" }
workflow solo { session coder }
harness team { workflow solo agent coder { use skill style } }
"""
# bubblewrap cannot start on the test cluster's node. The grader here is one grep, and tests/compare covers its sandbox.
PLAIN_GRADING = """
from terret.backends.unsandboxed import Unsandboxed
from terret.cli.main import main
from terret.experiments import grading

grading.Bubblewrap = Unsandboxed
main()
"""


@pytest.fixture
def user(user, installation):
    return installation.sign_in(user)


def skill(name):
    return f"---\nname: {name}\ndescription: ABOUT-{name}.\n---\nBODY-{name}.\n"


def surprises(receipt):
    """The test cluster does not enforce NetworkPolicy, and each receipt says so."""
    return [warning for warning in receipt["warnings"] if "NetworkPolicy" not in warning]


@contextlib.contextmanager
def started(user, folder, *arguments):
    """The command, and the file that holds what it has printed on stderr so far."""
    log = folder.with_name(f"{folder.name}.log")
    with open(log, "w") as errors:
        command = [*user.launcher, *map(str, arguments), "--json"]
        process = subprocess.Popen(command, cwd=folder, env=user.env, stdout=subprocess.PIPE, stderr=errors)
    try:
        yield process, log
    finally:
        process.kill()
        process.communicate()


def test_a_run_has_the_users_files_and_skills_and_its_patch_applies(user, installation):
    repo = user.repo({".gitignore": ".env\n", "a.txt": "committed\n"})
    write_files(repo, {"a.txt": "edited\n", "new.txt": "untracked\n", ".env": "private\n"})
    write_files(user.folder, {"team/team.harness": HARNESS, "team/style/SKILL.md": skill("style")})
    for name, *options in (["trusted"], ["everywhere", "--global"]):
        write_files(user.folder, {f"source/{name}/SKILL.md": skill(name)})
        user.terret("skill", "add", user.folder / "source" / name, *options, cwd=repo)
        user.terret("skill", "trust", name, "--yes", cwd=repo)
    task = user.json("task", "add", "Look around", "--done-when", "test -f seen.txt", cwd=repo)["id"]
    prompt = "Keep $(HOME) and $$ as they are"
    model = user.script(
        {"when": {"last": "Go on", "contains": prompt}, "write": {"path": "more.txt", "content": "more\n"}},
        {
            "when": {"step": 0, "contains": prompt},
            "shell": "{ cat a.txt new.txt; git log --format=%s; ls .env || :; } >seen.txt 2>/dev/null",
        },
        {"say": "Done."},
    )
    options = ("--model", model, "--task", task, "--harness", user.folder / "team/team.harness", *CLUSTER)

    done = user.terret("run", prompt, *options, "--json", cwd=repo)

    first = json.loads(done.stdout)
    assert (first["phase"], first["result"], first["changedFiles"]) == ("Succeeded", "Done.", ["seen.txt"])
    states = {skill["name"]: skill["state"] for skill in first["observed"]["skills"]}
    assert states == {"style": "inlined", "trusted": "offered", "everywhere": "offered"}
    assert (first["repository"], first["resolved"]["model"]) == (str(repo), model)
    assert first["verification"]["passed"] and not surprises(first)
    assert f"Run {first['id']}: " in done.stderr and "✓" in done.stderr
    agent_run = installation.get("agentrun.terret.dev", f"run-{first['id']}")
    assert prompt in agent_run["spec"]["task"] and agent_run["status"]["runId"] == first["id"]

    second = user.json("run", "Go on", "--continue", first["id"], "--verify", "true", "--apply", *CLUSTER, cwd=repo)

    assert (second["changedFiles"], surprises(second)) == (["more.txt", "seen.txt"], [])
    assert (repo / "seen.txt").read_text() == "edited\nuntracked\nChange\n"
    assert [run["patch"]["state"] for run in user.json("runs", "list", cwd=repo)] == ["applied", "superseded"]
    assert user.json("task", "show", task, cwd=repo)["status"] == "closed"
    left = installation.kubectl("exec", "deployment/terret-gateway", "--", "sh", "-c", 'ls "$TERRET_HOME/uploads"')
    assert first["id"] not in left


def test_a_run_outlives_its_client_and_only_ctrl_c_cancels_it(user, installation):
    model = user.script(
        {"when": {"step": 0}, "shell": "echo once >>count.txt"},
        {"when": {"step": 1}, "shell": "until [ -e /tmp/go ]; do sleep 0.1; done"},
        {"say": "Done."},
    )
    killed, interrupted = (user.repo(name=name) for name in ("killed", "interrupted"))
    with (
        started(user, killed, "run", "Count", "--model", model, *CLUSTER) as (first, first_log),
        started(user, interrupted, "run", "Count", "--model", model, *CLUSTER) as (second, second_log),
    ):
        eventually(lambda: all("✓" in log.read_text() for log in (first_log, second_log)), "both agents to work")
        first.kill()
        second.send_signal(signal.SIGINT)
        cancelled = json.loads(second.communicate(timeout=PATIENCE_SECONDS)[0])
    assert (cancelled["phase"], cancelled["changedFiles"]) == ("Cancelled", ["count.txt"])
    (run,) = user.json("runs", "list", cwd=killed)
    assert (run["phase"], run["warnings"]) == ("Running", [])
    with started(user, killed, "runs", "fetch", f"run-{run['id']}") as (_, log):
        eventually(lambda: "✓ echo once" in log.read_text(), "the events from the start")

    elsewhere = {"KUBECONFIG": str(user.folder / "no-such-file")}
    unheard = user.json("runs", "show", run["id"], cwd=killed, env=elsewhere)
    assert unheard["phase"] == "Running" and "may still be going" in unheard["warnings"][0]

    (pod,) = [pod for pod in installation.pods("agent") if run["id"] in pod["metadata"]["name"]]
    installation.kubectl("exec", pod["metadata"]["name"], "--", "touch", "/tmp/go")
    assert installation.finished(f"run-{run['id']}")["phase"] == "Succeeded"
    user.terret("runs", "apply", run["id"], cwd=killed)
    assert (killed / "count.txt").read_text() == "once\n"
    assert user.json("runs", "show", run["id"], cwd=killed, env=elsewhere)["result"] == "Done."


def test_the_cluster_decides_what_may_run_and_hands_out_any_runs_patch(user, installation):
    writer = installation.script({"when": {"step": 0}, "write": {"path": "a.txt", "content": "a\n"}}, {"say": "Done."})
    installation.apply(
        manifest("Policy", "client-strict", models=["anthropic:only-this"]),
        manifest("Agent", "client-strict", policyRef="client-strict"),
        manifest("Agent", "client-writer", model=writer),
        manifest("AgentRun", "client-by-kubectl", agentRef="client-writer", task="Write"),
    )
    repo, model = user.repo(), user.script({"say": "Hi"})
    eventually(lambda: installation.status("agent", "client-strict"), "the controller to see the Agent")
    gateway = f"system:serviceaccount:{installation.name}:terret-gateway"
    strict = ("run", "Hi", "--agent", "client-strict", "--model", model, *CLUSTER)

    denied, foreseen = user.json(*strict, cwd=repo, code=1), user.json(*strict, "--dry-run", cwd=repo, code=1)

    assert denied["failure"]["category"] == "policy-denied" and foreseen["failure"] == denied["failure"]
    assert installation.finished(f"run-{denied['id']}")["failure"]["category"] == "policy-denied"
    assert not [job for job in installation.get("jobs") if denied["id"] in job["metadata"]["name"]]
    for option in ("--no-sandbox", "--browser"):
        assert option in user.json("run", "Hi", option, *CLUSTER, cwd=repo, code=2)["error"]["message"]

    # Only where a policy is seen to hold does the gateway look for others, so no run here needs this right.
    installation.kubectl("auth", "can-i", "list", "networkpolicies", f"--as={gateway}")

    installation.finished("client-by-kubectl")
    fetched = user.json("runs", "fetch", "client-by-kubectl", cwd=repo)
    user.terret("runs", "apply", fetched["id"], cwd=repo)
    assert (repo / "a.txt").read_text() == "a\n"


@contextlib.contextmanager
def watching_jobs(installation):
    """Yields a list that gains, at each change, the names of the new Jobs' pods that have not ended."""
    old, history, live = {pod["metadata"]["name"] for pod in installation.pods("agent")}, [], set()
    columns = (
        "custom-columns=A:.type,B:.object.metadata.name,C:.object.status.phase,D:.object.metadata.deletionTimestamp"
    )
    command = ["kubectl", "-n", installation.name, "get", "pods", "-l", "job-name", "--watch", "--output-watch-events"]

    def read(lines):
        for event, name, phase, deleted in map(str.split, lines):
            going = event != "DELETED" and phase in ("Pending", "Running") and deleted == "<none>" and name not in old
            live.add(name) if going else live.discard(name)
            history.append(frozenset(live))

    with subprocess.Popen([*command, "--no-headers", "-o", columns], stdout=subprocess.PIPE, text=True) as watcher:
        (thread := threading.Thread(target=read, args=(watcher.stdout,))).start()
        try:
            yield history
        finally:
            watcher.kill()
            thread.join()


def test_ten_trials_keep_to_their_cap_and_none_runs_twice_after_a_kill(user, installation):
    experiment, user.launcher = write_manifest(user.folder / "experiment"), [sys.executable, "-c", PLAIN_GRADING]
    arguments = ("compare", experiment, "--model", knowing_model(user), "--pairs", 5, "--jobs", 3, "--out", "out")
    with watching_jobs(installation) as history:
        with started(user, experiment.parent, *arguments, *CLUSTER):
            eventually(lambda: any(len(pods) == 3 for pods in history), "three trials at once")
        verdict = user.json(*arguments, *CLUSTER, cwd=experiment.parent)

    assert (verdict["status"], verdict["wins"], verdict["complete"]) == ("accept", 5, True)
    assert verdict["variants"]["candidate"]["skills"] == {"password": {"inlined": 5}}
    assert verdict["variants"]["baseline"]["skills"] == {}
    assert verdict["spent"]["tokens"] == sum(trial["tokens"] for trial in verdict["trials"])
    assert (max(map(len, history)), len(frozenset().union(*history))) == (3, 10)
    assert user.json("runs", "list", "--all") == []
    assert '"backend": "kubernetes"' in (experiment.parent / "out/design.json").read_text()  # so it resumes only there
