"""What `terret falsify` costs, against one plain run of the same tests with warm caches.

    python benchmarks/falsify.py [--rounds N] REPOSITORY COMMIT... -- TEST_CMD...

REPOSITORY is a clean, spare clone with its dependencies installed: each commit is checked out in it, and compared with
its parent. The word {tests} in the command stands for the test files that the commit changes.
Exits 1 if the median misses the target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from terret.base.git import git, git_line, split_paths
from terret.context.roles import role_of

MAX_RATIO = 2.5
TERRET = str(Path(sys.executable).with_name("terret"))


def timed(command: list[str], folder: Path, env: dict[str, str]) -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - started, done.stdout


def measure(repository: Path, commit: str, template: list[str], rounds: int, home: str) -> float:
    git(repository, "checkout", "-q", "--detach", commit)
    changed = split_paths(git(repository, "diff", "-z", "--name-only", "--diff-filter=d", "HEAD^", "HEAD"))
    tests = [path for path in changed if role_of(path) == "test"]
    command = [part for word in template for part in (tests if word == "{tests}" else [word])]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    env["TERRET_HOME"] = home
    timed(command, repository, env)
    plain, falsified = [], []
    for _ in range(rounds):
        plain.append(timed(command, repository, env)[0])
        seconds, output = timed([TERRET, "falsify", "--json", "--base", "HEAD^", "--", *command], repository, env)
        falsified.append(seconds)
    report = json.loads(output)
    if not report.get("perTest"):
        sys.exit(f"{commit}: no tests were compared: {report.get('reason') or report}")
    one, both = statistics.median(plain), statistics.median(falsified)
    print(f"{commit}: the tests {one:.2f} s, falsify {both:.2f} s, {both / one:.2f} times; {report['verdict']}")
    return both / one


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("repository", type=Path)
    parser.add_argument("commits", nargs="+")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    repository = arguments.repository
    if not command or git(repository, "status", "--porcelain"):
        parser.error("give a repository without uncommitted changes, and a test command after --")
    start = git_line(repository, "branch", "--show-current") or git_line(repository, "rev-parse", "HEAD")
    try:
        with tempfile.TemporaryDirectory() as home:
            ratios = [measure(repository, commit, command, arguments.rounds, home) for commit in arguments.commits]
    finally:
        git(repository, "checkout", "-q", start)
    print(f"median {statistics.median(ratios):.2f} times, worst {max(ratios):.2f}; the target is {MAX_RATIO}")
    return int(statistics.median(ratios) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
