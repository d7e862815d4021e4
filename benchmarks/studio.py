"""The studio's API on a profile of 5 agents, 60 runs and 50 patches, and its list at 10,000 runs.

    python benchmarks/studio.py [--reads N] [--submissions N] [--runs N] [--profile DIR]

Each request opens a new connection. A submission is timed until its run can be read, and that run ends before the next
begins. The two lists come from two studios, asked in turns. Exits 1 if a target is missed.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.running import wait_for
from tests.support.studio import Server
from tests.support.studio_profile import RUNS, open_profile

MAX_SUBMIT_MS = 400
MAX_READ_MS = 40
MAX_LIST_RATIO = 2
WARM_UP = 3


def median_ms(rounds, *works):
    """The median milliseconds of each piece of work. They take turns."""
    times = [[] for _ in works]
    for _ in range(WARM_UP + rounds):
        for work, taken in zip(works, times, strict=True):
            started = time.perf_counter()
            work()
            taken.append((time.perf_counter() - started) * 1000)
    return [statistics.median(taken[WARM_UP:]) for taken in times]


def submission_ms(studio):
    started = time.perf_counter()
    address = f"/runs/{studio.post('/runs', {'prompt': 'Fix the tip', 'agent': 'coder'})['id']}"
    taken = (time.perf_counter() - started) * 1000
    wait_for(lambda: studio.get(address)["finishedAt"])
    assert studio.get(address)["phase"] == "Succeeded", studio.get(address)["failure"]
    return taken


def list_ms(profile, runs, rounds):
    """With the profile's own runs, and with `runs`."""
    small_home = shutil.copytree(profile.user.terret_home, profile.user.folder / "small", symlinks=True)
    profile.grow(runs)
    with (
        Server(profile.user, "studio", cwd=profile.repo, env={"TERRET_HOME": str(small_home)}) as small,
        profile.studio() as large,
    ):
        assert small.get(f"/runs?limit={RUNS}")["nextCursor"] is None
        assert large.get(f"/runs?limit={RUNS}")["nextCursor"]
        return median_ms(rounds, lambda: small.get("/runs"), lambda: large.get("/runs"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reads", type=int, default=100)
    parser.add_argument("--submissions", type=int, default=11)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--profile", type=Path, help="keep the profile here, to use it again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.profile or Path(scratch)).resolve()
        with open_profile(folder) as profile, profile.studio() as studio:
            address = f"/runs/{profile.runs['fix']}"
            read, listed = median_ms(arguments.reads, lambda: studio.get(address), lambda: studio.get("/runs"))
            submissions = [submission_ms(studio) for _ in range(arguments.submissions)]
        with open_profile(folder) as profile:
            few, many = list_ms(profile, arguments.runs, arguments.reads)
    submit = statistics.median(submissions)
    print(f"submitting a run: {submit:.1f} ms, the first {submissions[0]:.1f} ms (target: under {MAX_SUBMIT_MS})")
    print(f"reading a run: {read:.1f} ms (target: under {MAX_READ_MS})")
    print(f"the run list: {listed:.1f} ms (target: under {MAX_READ_MS})")
    print(f"the list at {arguments.runs:,} runs against {RUNS}: {many:.1f} ms to {few:.1f} ms, ", end="")
    print(f"{many / few:.2f} times (target: at most {MAX_LIST_RATIO})")
    return int(submit >= MAX_SUBMIT_MS or max(read, listed) >= MAX_READ_MS or many / few > MAX_LIST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
