"""How fast a bundle is next to aider's repo map, and how its cost grows with the repository.

    python benchmarks/context.py REPOSITORY [--aider PYTHON] [--copies N] [--rounds N]

REPOSITORY is any git repository; about 2,500 files suit the targets. It is cloned, and left as it is. PYTHON is an
interpreter that has aider-chat installed; it runs with no network. Cold means with no index or cache, and each warm
round asks Terret a new question. Figures are medians. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from scratch_git import git

MIN_COLD_SPEEDUP = 3
MIN_WARM_SPEEDUP = 15
TOKENS = 4000
TERRET = str(Path(sys.executable).with_name("terret"))
AIDER = (
    f"-I -m aider --show-repo-map --map-tokens {TOKENS} --map-multiplier-no-files 1 --model gpt-4o --yes-always "
    "--no-check-update --no-analytics --no-gitignore --no-show-model-warnings --no-show-release-notes --no-pretty"
)


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.cpu:7.2f} s CPU {self.wall:7.2f} s wall {self.megabytes:5.0f} MB"


def run(command: list[str], folder: Path) -> Cost:
    env = {"PATH": os.environ["PATH"], "HOME": str(folder.parent), "LANG": "C.UTF-8"}
    env |= {"OPENAI_API_KEY": "unused", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, wall = status, time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read()[-2000:].decode(errors='replace')}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def measure(label: str, command: list[str], folder: Path, cache: str, queries: list[list[str]]) -> dict[str, Cost]:
    # Until a `git status` in a later second, git reads each newly written file again whenever it is asked for changes.
    time.sleep(1)
    git(folder, "status", "--short")
    rounds: dict[str, list[Cost]] = {"cold": [], "warm": []}
    for first, second in zip(queries[::2], queries[1::2], strict=False):
        for place in folder.glob(cache):
            shutil.rmtree(place)
        rounds["cold"].append(run(command + first, folder))
        rounds["warm"].append(run(command + second, folder))
    medians = {}
    for state, costs in rounds.items():
        medians[state] = Cost(*(statistics.median(getattr(c, name) for c in costs) for name in Cost.__match_args__))
        print(f"{label:24} {state} {medians[state]}", flush=True)
    return medians


def multiply(clone: Path, copies: int) -> None:
    """Adds copies of the tree. Each text file gains a line end, or the index would see that it has met it before."""
    names = [name for name in git(clone, "ls-files", "-z").split("\0") if name]
    for number in range(1, copies):
        for name in names:
            if (source := clone / name).is_file() and not source.is_symlink():
                (target := clone / f"copy{number}" / name).parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(source.read_bytes() + b"\n" * number)
    git(clone, "-c", "core.compression=0", "add", "-A")
    git(clone, "commit", "-qm", "Multiply the files", "--no-verify")


def check(label: str, ratio: float, target: str, met: bool) -> bool:
    print(f"{label}: {ratio:.1f} times (target: {target}){'' if met else '  MISSED'}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--aider", metavar="PYTHON")
    parser.add_argument("--copies", type=int, default=10, metavar="N", help="1 skips the larger repository")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    bundle = [TERRET, "context", "implementation-context", "--budget", str(TOKENS)]
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        git(Path.cwd(), "clone", "-q", "--shared", options.repository, clone)
        subjects = git(clone, "log", "--no-merges", "--format=%s", f"-n{2 * options.rounds}").splitlines()
        queries = [["--query", subject] for subject in subjects * 2 * options.rounds][: 2 * options.rounds]
        count = git(clone, "ls-files", "-z").count("\0")
        ours = measure(f"terret, {count:,} files", bundle, clone, ".terret", queries)
        if options.aider:
            command = ["unshare", "--map-root-user", "--net", os.path.abspath(options.aider), *AIDER.split()]
            theirs = measure(f"aider, {count:,} files", command, clone, ".aider.tags.cache*", [[]] * len(queries))
            git(clone, "clean", "-fdq")
            for state, least in (("cold", MIN_COLD_SPEEDUP), ("warm", MIN_WARM_SPEEDUP)):
                ratio = theirs[state].cpu / ours[state].cpu
                met.append(check(f"Faster than aider, {state}", ratio, f"at least {least}", ratio >= least))
        if options.copies > 1:
            multiply(clone, options.copies)
            large = measure(f"terret, {count * options.copies:,} files", bundle, clone, ".terret", queries)
            for state, cost in large.items():
                growth = {"time": cost.cpu / ours[state].cpu, "memory": cost.megabytes / ours[state].megabytes}
                for name, ratio in growth.items():
                    target = f"at most {options.copies}"
                    met.append(check(f"Growth in {name}, {state}", ratio, target, ratio <= options.copies))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
