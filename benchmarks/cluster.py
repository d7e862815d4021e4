"""A run on a cluster against a bare Job, what runs cost the gateway, and how that grows with the finished ones.

    scripts/test-cluster exec .tools/cluster python benchmarks/cluster.py [ratio] [cost] [growth]

The bare Job has the same image, and drives the built-in agent through the same turn with a script on `acp`. It lasts
from `kubectl create` until it is complete. The run is the whole `terret run --backend kubernetes`. They alternate, and
call the same stand-in provider.

The cost is that of whole runs of the built-in agent, four at once, each followed by its client and held in a command.

The finished runs are ones that policy denies, so that a thousand are quick to make. Each has an AgentRun, a worker, a
receipt and a status, but no pod. Exits 1 if a target is missed.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from turn import BARE

from terret.backends.kubernetes.settings import IMAGE_PYTHON
from terret.runtimes.catalogue import BUILTIN, CATALOGUE
from terret.runtimes.entry import Wiring
from tests.support.cluster import PATIENCE_SECONDS, eventually, kubectl, node_address, terret_image
from tests.support.controller import manifest
from tests.support.installation import FINAL, new_installation, secret
from tests.support.provider import KEY, Provider
from tests.support.user import User

MAX_RATIO = 1.5
API, MODEL = "openai-chat", "gpt-4.1"
BATCH = 10
"""So few that none waits for its turn, which would cost one more status in some batches and not in others."""
IDLE_SECONDS = 10
AT_ONCE = 4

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


def api_requests(resources, verbs):
    """All that the API server has answered, whoever asked. Both are patterns."""
    pattern = rf'^apiserver_request_total.*resource="(?:{resources})".*verb="(?:{verbs})".* (\S+)$'
    return sum(map(float, re.findall(pattern, kubectl("get", "--raw", "/metrics"), re.MULTILINE)))


def agent_run_requests():
    """But for this script's own."""
    return api_requests("agentruns", "GET|WATCH|PATCH|DELETE")


def in_gateway(installation, *command):
    return int(installation.kubectl("exec", "deployment/terret-gateway", "--", *command).split()[0])


def cost(installation, user):
    """It has no target."""
    repo, hold = user.repo(name="held"), "touch /tmp/held; read word </tmp/go"
    model = user.steps({"shell": f"echo Hello >new.txt; mkfifo /tmp/go; {hold}"})

    def cpu():
        return in_gateway(installation, "cat", "/sys/fs/cgroup/cpuacct/cpuacct.usage") / 1e9

    def cores():
        started, before = time.monotonic(), cpu()
        time.sleep(IDLE_SECONDS)
        return (cpu() - before) / (time.monotonic() - started)

    def totals():
        eventually(lambda: not installation.pods("agent"), "the pods to go")
        writes = api_requests("agentruns|jobs|pods|networkpolicies|secrets|events", "POST|PUT|PATCH|APPLY|DELETE")
        disk = in_gateway(installation, "sh", "-c", 'du -sk "$TERRET_HOME"')
        return [time.monotonic(), cpu(), installation.controller_stats()["apiCalls"], writes, disk]

    def run(model):
        assert user.json("run", "Write", "--model", model, "--backend", "kubernetes", cwd=repo)["changedFiles"]

    def in_pod(pod, command):
        return installation.kubectl("exec", pod["metadata"]["name"], "--", "sh", "-c", command, check=False)

    run(quick := user.steps({"shell": "echo Hello >new.txt"}))
    before, idle_memory, idle_cores = totals(), in_gateway(installation, "python", "-c", GATEWAY_MEMORY), cores()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        before[:2] = time.monotonic(), cpu()
        list(pool.map(run, [quick] * AT_ONCE))
        seconds, busy, calls, writes, disk = ((new - old) / AT_ONCE for old, new in zip(before, totals(), strict=True))
        held = [pool.submit(run, model) for _ in range(AT_ONCE)]
        for pod in eventually(lambda: len(pods := installation.pods("agent")) == AT_ONCE and pods, "the pods"):
            eventually(lambda pod=pod: in_pod(pod, "test -e /tmp/held").returncode == 0, "its command")
        waiting, memory = cores(), in_gateway(installation, "python", "-c", GATEWAY_MEMORY)
        for pod in installation.pods("agent"):
            in_pod(pod, "echo >/tmp/go")
        for future in held:
            future.result()
    print(f"\nThe idle gateway: {idle_memory / 2**20:.0f} MiB and {idle_cores:.3f} cores.")
    more = (memory - idle_memory) / AT_ONCE / 2**20, (waiting - idle_cores) / AT_ONCE
    print(f"Each run under way: {more[0]:.0f} MiB and {more[1]:.3f} cores more.")
    print(f"Each whole run: {busy - idle_cores * seconds:.2f} s of the gateway's CPU and {disk:.0f} KiB of its volume,")
    print(f"{calls:.1f} calls of the controller, and {writes:.0f} writes to the API server, Kubernetes' own included.")
    return False


def growth(installation, counts):
    """Returns whether memory or calls grow faster than the runs."""
    installation.apply(
        manifest("Policy", "strict", models=["anthropic:only-this"]),
        manifest("Agent", "denied", policyRef="strict", model=f"{API}:{MODEL}"),
    )
    first_requests, made, rows = agent_run_requests(), 0, []
    print(f"\n{'Denied runs':>11}{'controller':>13}{'its calls':>11}{'when idle':>11}{'gateway':>11}{'all calls':>11}")
    for count in counts:
        while made < count:
            names = [f"denied-{number}" for number in range(made, min(made + BATCH, count))]
            made += len(names)
            runs = [manifest("AgentRun", name, agentRef="denied", task="Hello") for name in names]
            installation.kubectl("create", "-f", "-", stdin="\n".join(map(json.dumps, runs)))
            last = f"--field-selector=metadata.name={names[-1]}"
            eventually(lambda last=last: have_ended(installation, last), f"{made} runs to end")
        eventually(lambda: have_ended(installation), "all runs to end")
        assert installation.finished(names[-1])["failure"]["category"] == "policy-denied"
        before, requests = installation.controller_stats(), agent_run_requests() - first_requests
        time.sleep(IDLE_SECONDS)
        stats = installation.controller_stats()
        gateway = in_gateway(installation, "python", "-c", GATEWAY_MEMORY)
        calls, idle = before["apiCalls"], stats["apiCalls"] - before["apiCalls"]
        rows.append([stats["rssBytes"], calls, gateway, requests])
        memory = [f"{size / 2**20:.0f} MiB" for size in (stats["rssBytes"], gateway)]
        print(f"{count:>11,}{memory[0]:>13}{calls:>11,}{idle:>11}{memory[1]:>11}{requests:>11,.0f}", flush=True)
    ratios, most = [large / small for small, large in zip(*rows, strict=True)], counts[1] / counts[0]
    print(f"{'times':>11}{ratios[0]:>13.2f}{ratios[1]:>11.2f}{'':>11}{ratios[2]:>11.2f}{ratios[3]:>11.2f}")
    print(f"Target: at most {most:g} times for the controller, whose calls count from its start.")
    print(f"Idle is {IDLE_SECONDS} s. All calls are those on AgentRuns, the gateway's included.")
    return max(ratios[:2]) > most


def have_ended(installation, *which):
    phases = installation.kubectl("get", "agentruns", *which, "-o", "jsonpath={.items[*].status.phase}")
    return all(phase in FINAL for phase in phases.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["ratio", "cost", "growth"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--runs", type=int, nargs=2, default=[100, 1000], metavar=("SMALL", "LARGE"))
    arguments = parser.parse_args()
    parts = {
        "ratio": lambda: against_a_bare_job(installation, user, arguments.rounds),
        "cost": lambda: cost(installation, user),
        "growth": lambda: growth(installation, arguments.runs),
    }
    missed = []
    for part in [parts[name] for name in arguments.parts]:
        with tempfile.TemporaryDirectory() as folder, new_installation() as installation:
            user = installation.sign_in(User(Path(folder)))
            missed.append(part())
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
