"""Preparing a run's workspace, against `git worktree add`, on a generated repository.

    python benchmarks/workspace.py [--files N] [--rounds N]

Preparation is the copy, its `.git`, the snapshot and the search for the key. The two alternate.
Exits 1 if the target is missed.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from scratch_git import git

from terret.backends.capture import capture_patch
from terret.backends.local import local_backend
from terret.backends.workspace import Copy, create_workspace, furnish
from terret.base.git import find_repository
from terret.runs.key_scan import find_key

MAX_RATIO = 1.5


def generate(root: Path, count: int) -> None:
    """Source-like files of about 3.5 KB, fifty to a folder, packed as in a clone."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop_", k=chance.randint(2, 10))) for _ in range(3000)]
    for number in range(count):
        file = root / f"package{number // 1000}/module{number // 50}/file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(" ".join(chance.choices(words, k=7)) for _ in range(chance.randint(10, 135))))
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"], ["repack", "-ad", "--window=0"]):
        git(root, *command)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    backend = local_backend(sandboxed=True)
    times: dict[str, list[float]] = {"git worktree add": [], "prepare": [], "take the patch": []}

    def timed(name, action, *values):
        os.sync()
        started = time.perf_counter()
        result = action(*values)
        times[name].append(time.perf_counter() - started)
        return result

    def prepare(root: Path, place: Path, copy: Copy):
        workspace = create_workspace(find_repository(root), Path(), place / "store", copy)
        find_key([copy.files], ["sk-" + "0" * 40])
        furnish(workspace, copy, backend, [])
        return workspace

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "repository")
        generate(root, arguments.files)
        for number in range(arguments.rounds):
            place = Path(folder, str(number))
            copy = Copy(place / "copy")
            timed("git worktree add", git, root, "worktree", "add", "--detach", str(place / "worktree"))
            workspace = timed("prepare", prepare, root, place, copy)
            (copy.files / "new.py").write_text("new\n")
            timed("take the patch", capture_patch, workspace, copy, backend, [], place / "patch")

    medians = {name: statistics.median(values) for name, values in times.items()}
    for name, median in medians.items():
        print(f"{name:<18}{median:>7.2f} s{median / medians['git worktree add']:>7.2f}")
    print(f"Target: at most {MAX_RATIO} to prepare. Medians of {arguments.rounds} rounds, {arguments.files:,} files.")
    return int(medians["prepare"] / medians["git worktree add"] > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
