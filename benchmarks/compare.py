"""What a comparison adds to its runs, and what a second job gains.

    python benchmarks/compare.py [--pairs N]

Overhead: the whole command, over the time that its receipts account for. The rest is its start, the throwaway
repositories, grading and the report. The start is paid once, so very few pairs overstate it. The model takes 2 s in
each trial. Exits 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.comparing import knowing_model, write_manifest
from tests.support.user import User

LATENCY_SECONDS = 2
MAX_OVERHEAD = 0.10
MIN_SPEED_UP = 1.6


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def seconds_of(file):
    receipt = json.loads(file.read_text())
    assert receipt["phase"] == "Succeeded", receipt["failure"]
    return (
        datetime.fromisoformat(receipt["finishedAt"]) - datetime.fromisoformat(receipt["startedAt"])
    ).total_seconds()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=8)
    pairs = parser.parse_args().pairs
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        manifest, model = write_manifest(user.folder / "experiment"), knowing_model(user, delay=LATENCY_SECONDS)

        def compare(jobs):
            user.terret("compare", manifest, "--model", model, "--pairs", pairs, "--jobs", jobs, "--out", f"out-{jobs}")

        user.terret("run", "Warm the caches", "--model", model, cwd=user.repo())
        one_job, two_jobs = timed(lambda: compare(1)), timed(lambda: compare(2))
        in_runs = sum(map(seconds_of, user.folder.glob("out-1/trials/*/receipt.json")))
    overhead, speed_up = one_job / in_runs - 1, one_job / two_jobs
    print(f"{2 * pairs} trials: {one_job:.1f} s with one job, {in_runs:.1f} s of it in runs; {two_jobs:.1f} s with two")
    print(f"overhead on its own runs: {overhead:+.1%} (target: under {MAX_OVERHEAD:.0%})")
    print(f"two jobs against one: {speed_up:.2f} times as fast (target: {MIN_SPEED_UP})")
    return int(overhead >= MAX_OVERHEAD or speed_up < MIN_SPEED_UP)


if __name__ == "__main__":
    sys.exit(main())
