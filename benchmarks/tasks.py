"""What the frequent task commands cost beside a bare start-up, and whether racing claims stay exclusive.

    python benchmarks/tasks.py [--tasks N] [--runs N] [--no-race]

Whole processes are compared, in turns, git included. Most tasks are blocked or closed, and those are the most urgent,
so `ready` cannot stop at the first rows. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MAX_RATIO = 1.6
RACERS = 16
RACED_TASKS = 200
TASK = [str(Path(sys.executable).with_name("terret")), "task"]
BASELINE = [sys.executable, "-c", "import click, sqlite3, json"]


class Project:
    def __init__(self, folder: Path, issues: list[dict[str, object]]) -> None:
        self.root = folder / "project"
        self.root.mkdir(parents=True)
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        (folder / "export.jsonl").write_text("".join(json.dumps(issue) + "\n" for issue in issues))
        for argv in (["git", "init", "-q"], [*TASK, "import", str(folder / "export.jsonl")], [*TASK, "sync"]):
            self.run(argv).check_returncode()

    def run(self, argv: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(argv, cwd=self.root, env=self.env, capture_output=True, text=True)

    def cost(self, argv: list[str]) -> tuple[float, float]:
        """The milliseconds of wall time and of CPU time that a command takes."""
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        self.run(argv).check_returncode()
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        return wall * 1000, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def backlog(count: int) -> list[dict[str, object]]:
    """A tenth is ready, a fifth is closed, and the rest waits in one long chain with further links into it."""
    choose = random.Random(1)
    issues: list[dict[str, object]] = []
    for number in range(count):
        issue = {"id": f"b-{number}", "title": f"Task number {number}", "description": "Some words. " * 20}
        if number < count // 10:
            issues.append(issue | {"priority": 4})
        elif number % 5 == 0:
            issues.append(issue | {"priority": 0, "status": "closed"})
        else:
            links = {number - 2: "parent-child", number - 1: "blocks", choose.randrange(count // 10): "blocks"}
            dependencies = [{"depends_on_id": f"b-{target}", "type": kind} for target, kind in links.items()]
            issues.append(issue | {"priority": choose.randrange(4), "dependencies": dependencies})
    return issues


def measure(folder: Path, count: int, runs: int) -> bool:
    project = Project(folder, backlog(count))
    commands = {
        "baseline": BASELINE,
        "ready": [*TASK, "ready"],
        "ready --json": [*TASK, "ready", "--json"],
        "add": [*TASK, "add", "A new task"],
        "add --after": [*TASK, "add", "A later task", "--after", f"b-{count - 1}", "--json"],
        "add --done-when": [*TASK, "add", "A checked task", "--done-when", "make test"],
        "claim": [*TASK, "claim", "--as", "benchmark", "--json"],
    }
    rounds = [{name: project.cost(argv) for name, argv in commands.items()} for _ in range(runs + 1)][1:]
    print(f"{count:,} tasks, medians of {runs} runs; target: at most {MAX_RATIO} times the baseline")
    print(f"{'':<16}{'wall ms':>9}{'ratio':>7}{'CPU ms':>9}{'ratio':>7}")
    met = True
    for name in commands:
        row = f"{name:<16}"
        for clock in (0, 1):
            ratio = statistics.median(costs[name][clock] / costs["baseline"][clock] for costs in rounds)
            row += f"{statistics.median(costs[name][clock] for costs in rounds):>9.1f}{ratio:>7.2f}"
            met &= ratio <= MAX_RATIO
        print(row)
    return met


def race(folder: Path) -> bool:
    project = Project(folder, [{"id": f"r-{number}", "title": "Raced"} for number in range(RACED_TASKS)])

    def claim_all(racer: int) -> tuple[list[str], bool]:
        won = []
        while (done := project.run([*TASK, "claim", "--as", f"racer-{racer}", "--json"])).returncode == 0:
            won.append(json.loads(done.stdout)["id"])
        return won, done.returncode != 1 or '"nothing-ready"' not in done.stdout

    with ThreadPoolExecutor(RACERS) as pool:
        outcomes = list(pool.map(claim_all, range(RACERS)))
    claims = Counter(task_id for won, _ in outcomes for task_id in won)
    twice, errors = claims.total() - len(claims), sum(failed for _, failed in outcomes)
    print(f"{RACERS} processes, {RACED_TASKS} tasks: {len(claims)} claimed, {twice} claimed again, {errors} errors")
    return (len(claims), twice, errors) == (RACED_TASKS, 0, 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--no-race", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fast = measure(Path(folder, "timed"), options.tasks, options.runs)
        exclusive = options.no_race or race(Path(folder, "raced"))
    return 0 if fast and exclusive else 1


if __name__ == "__main__":
    sys.exit(main())
