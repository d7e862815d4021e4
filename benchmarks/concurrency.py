"""Many built-in runs at once under one controller: each must have its own workspace and its own, correct meter.

    python benchmarks/concurrency.py [--runs N]

The provider holds back every run's first answer until all have asked, so the runs truly overlap. Each then writes a
file of its own and lists its workspace. Exits 1 if a run fails, sees another's file or is metered wrongly.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from terret.control.store import list_resources
from tests.support.controller import RunningController, apply, manifest
from tests.support.provider import Provider
from tests.support.running import wait_for
from tests.support.user import User

PATIENCE_SECONDS = 900


class CountingProvider(Provider):
    """Also counts tokens for each model name, and every run asks for a name of its own."""

    def __init__(self, script):
        super().__init__(script)
        self.tokens = Counter()

    def _answer(self, call, outcome):
        with self._lock:
            self.tokens[call.body["model"], "inputTokens"] += outcome.usage.input
            self.tokens[call.body["model"], "outputTokens"] += outcome.usage.output
        return super()._answer(call, outcome)


def megabytes(processes):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def problems_of(user, repo, provider, resource):
    name, status = resource.name, resource.status
    if status["phase"] != "Succeeded":
        return [f"{name}: {status['failure']}"]
    problems = [
        f"{name}: {key} is {status['usage'][key]}, and the provider counted {provider.tokens[name, key]}"
        for key in ("inputTokens", "outputTokens")
        if status["usage"][key] != provider.tokens[name, key]
    ]
    patch = user.terret("runs", "diff", status["runId"], cwd=repo).stdout
    if (added := [line for line in patch.splitlines() if line.startswith("+")]) != [
        f"+++ b/{name}.txt",
        f"+{name}.txt",
    ]:
        problems.append(f"{name}: its patch adds {added}")
    return problems


def measure(user, count):
    repo, names = user.repo(), [f"run-{number:03}" for number in range(count)]
    rules = [{"when": {"last": name, "step": 0}, "shell": f"touch {name}.txt; ls run-* > {name}.txt"} for name in names]
    runs = [
        manifest(
            "AgentRun", name, agentRef="worker", model=f"openai-chat:{name}", task=f"Do {name}." + " Now." * 50 * n
        )
        for n, name in enumerate(names)
    ]
    limits = manifest("Policy", "wide", maxConcurrentRuns=count), manifest("Agent", "worker", policyRef="wide")
    with (
        CountingProvider(user.script(*rules, {"say": "Done."})) as provider,
        RunningController(user, provider.env("openai-chat")) as controller,
    ):
        process, release = psutil.Process(controller.process.pid), provider.hold(times=count)
        idle, started = process.memory_info().rss / 1e6, time.monotonic()

        def ended():
            return sum("completedAt" in run.status for run in list_resources("AgentRun"))

        apply(user, repo, *limits, *runs)
        wait_for(lambda: len(provider.requests) + ended() >= count, PATIENCE_SECONDS)
        together, busy = len(provider.requests), megabytes(process.children(recursive=True))
        release.set()
        wait_for(lambda: ended() == count, PATIENCE_SECONDS)
        print(f"{count} runs, {together} at once: {time.monotonic() - started:.1f} s, {busy / count:.0f} MB a run")
        print(f"The controller's memory: {idle:.1f} MB before, {process.memory_info().rss / 1e6:.1f} MB after")
    return [problem for run in list_resources("AgentRun") for problem in problems_of(user, repo, provider, run)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        os.environ["TERRET_HOME"] = user.env["TERRET_HOME"]
        problems = measure(user, count)
    print("\n".join(problems) or "Every run had its own workspace, and a meter equal to the provider's count.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
