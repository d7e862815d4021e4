"""A run on a cluster against a bare Job, and what finished runs cost the controller and the gateway.

    scripts/test-cluster exec .tools/cluster python benchmarks/cluster.py [--rounds N] [--runs SMALL LARGE]

The bare Job has the same image, and drives the built-in agent through the same turn with a script on `acp`. It lasts
from `kubectl create` until it is complete. The run is the whole `terret run --backend kubernetes`. They alternate, and
call the same stand-in provider.

The finished runs are ones that policy denies, so that a thousand are quick to make. Each has an AgentRun, a worker, a
receipt and a status, but no pod. Exits 1 if a target is missed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from turn import BARE

from terret.backends.kubernetes.settings import IMAGE_PYTHON
from terret.runtimes.catalogue import BUILTIN, CATALOGUE
from terret.runtimes.entry import Wiring
from tests.support.cluster import PATIENCE_SECONDS, eventually, kubectl, node_address, terret_image
from tests.support.installation import FINAL, new_installation, resource, secret
from tests.support.provider import KEY, Provider
from tests.support.user import User

MAX_RATIO = 1.5
API, MODEL = "openai-chat", "gpt-4.1"
BATCH = 100
IDLE_SECONDS = 10

# Shared pages count once, as the workers' parent shares most of its own.
GATEWAY_MEMORY = (
    "import psutil; print(sum(p.memory_full_info().pss for p in psutil.process_iter() if p != psutil.Process()))"
)


def bare_job(name, image, provider):
    setup = CATALOGUE[BUILTIN].setup(Wiring(provider.url, KEY, API, MODEL, None))
    agent = [str(IMAGE_PYTHON), "-I", "-m", "terret.runtimes.builtin"]
    container = {
        "name": "agent",
        "image": image,
        "command": [str(IMAGE_PYTHON), "-c", BARE, json.dumps(setup.session_meta), "", *agent],
        "workingDir": "/workspace",
        "env": [{"name": key, "value": value} for key, value in {**setup.env, "HOME": "/tmp"}.items()],
        "volumeMounts": [{"name": folder, "mountPath": f"/{folder}"} for folder in ("workspace", "tmp")],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": folder, "emptyDir": {}} for folder in ("workspace", "tmp")],
    }
    spec = {"backoffLimit": 0, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def timed(provider, work):
    """Seconds until the model's last answer was asked for, and until the end."""
    provider.requests.clear()
    started = time.time()
    work()
    asked = [request.at - started for request in provider.requests if request.main]
    assert len(asked) == 2, "The agent did not do the work."
    return asked[-1], time.time() - started


def against_a_bare_job(installation, user, rounds):
    """Returns whether the target is missed. The first round only warms the caches."""
    repo, image, rows = user.repo(), terret_image(), []

    def bare(name):
        installation.kubectl("create", "-f", "-", stdin=json.dumps(bare_job(name, image, provider)))
        installation.kubectl("wait", "--for=condition=complete", f"job/{name}", f"--timeout={PATIENCE_SECONDS}s")

    def run():
        receipt = user.json("run", "Write the file", "--model", f"{API}:{MODEL}", "--backend", "kubernetes", cwd=repo)
        assert receipt["changedFiles"] == ["new.txt"]

    script = user.steps({"write": {"path": "new.txt", "content": "Hello\n"}})
    with Provider(script, host=node_address()) as provider:
        installation.apply(secret("terret-providers", **provider.env(API)))
        for number in range(rounds + 1):
            eventually(lambda: not installation.pods("agent"), "the last run's pod to go")
            rows.append([*timed(provider, lambda name=f"bare-{number}": bare(name)), *timed(provider, run)])
    bare_work, bare_whole, run_work, run_whole = map(statistics.median, zip(*rows[1:], strict=True))
    print(f"{f'Medians of {rounds} rounds':<28}{'bare Job':>10}{'terret run':>12}{'ratio':>8}")
    print(f"{'to the last model request':<28}{bare_work:>8.2f} s{run_work:>10.2f} s{run_work / bare_work:>8.2f}")
    ratio = run_whole / bare_whole
    print(f"{'whole':<28}{bare_whole:>8.2f} s{run_whole:>10.2f} s{ratio:>8.2f}  at most {MAX_RATIO}", flush=True)
    return ratio > MAX_RATIO


def agent_run_requests():
    """All that the API server has answered about AgentRuns, whoever asked, but for this script's own lists."""
    lines = kubectl("get", "--raw", "/metrics").splitlines()
    counted = (line for line in lines if line.startswith("apiserver_request_total{") and 'resource="agentruns"' in line)
    return sum(float(line.rpartition(" ")[2]) for line in counted if 'verb="LIST"' not in line and "POST" not in line)


def growth(installation, counts):
    """Returns whether memory or calls grow faster than the runs."""
    installation.apply(
        resource("Policy", "strict", models=["anthropic:only-this"]),
        resource("Agent", "denied", policyRef="strict", model=f"{API}:{MODEL}"),
    )
    first_calls, first_requests, made, rows = installation.controller_stats()["apiCalls"], agent_run_requests(), 0, []
    print(f"\n{'Denied runs':>11}{'controller':>13}{'its calls':>11}{'when idle':>11}{'gateway':>11}{'all calls':>11}")
    for count in counts:
        while made < count:
            names = [f"denied-{number}" for number in range(made, made := min(made + BATCH, count))]
            runs = [resource("AgentRun", name, agentRef="denied", task="Hello") for name in names]
            installation.kubectl("create", "-f", "-", stdin="\n".join(map(json.dumps, runs)))
            eventually(lambda: have_ended(installation), f"{made} runs to end")
        assert installation.finished(names[-1])["failure"]["category"] == "policy-denied"
        before, requests = installation.controller_stats(), agent_run_requests() - first_requests
        time.sleep(IDLE_SECONDS)
        stats = installation.controller_stats()
        gateway = int(installation.kubectl("exec", "deployment/terret-gateway", "--", "python", "-c", GATEWAY_MEMORY))
        calls, idle = before["apiCalls"] - first_calls, stats["apiCalls"] - before["apiCalls"]
        rows.append([stats["rssBytes"], calls, gateway, requests])
        memory = [f"{size / 2**20:.0f} MiB" for size in (stats["rssBytes"], gateway)]
        print(f"{count:>11,}{memory[0]:>13}{calls:>11,}{idle:>11}{memory[1]:>11}{requests:>11,.0f}", flush=True)
    ratios, most = [large / small for small, large in zip(*rows, strict=True)], counts[1] / counts[0]
    print(f"{'times':>11}{ratios[0]:>13.2f}{ratios[1]:>11.2f}{'':>11}{ratios[2]:>11.2f}{ratios[3]:>11.2f}")
    print(f"Target: at most {most:g} times, and a tenth more for calls, as statuses that change quickly are joined.")
    print(f"Idle is {IDLE_SECONDS} s. All calls are those on AgentRuns, the gateway's included.")
    return max(ratios[0], ratios[2]) > most or max(ratios[1], ratios[3]) > most * 1.1


def have_ended(installation):
    time.sleep(1)
    phases = installation.kubectl("get", "agentruns.terret.dev", "--no-headers", "-o", "custom-columns=X:.status.phase")
    return all(phase in FINAL for phase in phases.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--runs", type=int, nargs=2, default=[100, 1000], metavar=("SMALL", "LARGE"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, new_installation() as installation:
        user = installation.sign_in(User(Path(folder)))
        missed = [against_a_bare_job(installation, user, arguments.rounds), growth(installation, arguments.runs)]
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
