"""How long `terret check` takes beside `git status`, on a repository with many files and hubs.

    python benchmarks/check.py [--files N] [--hubs N] [--rounds N] [--keep FOLDER]

The hubs are those that `terret init` makes, each with a spoke. The two commands alternate, and medians are compared.
Exits 1 if the target is missed: 3 times `git status`, plus 0.3 s.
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

TERRET = str(Path(sys.executable).with_name("terret"))
FACTOR, ALLOWANCE = 3, 0.3


def run(root: Path, *command: str) -> float:
    environment = {"HOME": str(root.parent), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def build(root: Path, files: int, hubs: int) -> None:
    for number in range(files):
        path = root / f"components/part{number % hubs}/src/area{number // hubs // 20}/file{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"export const value = {number};\n")
    run(root, "git", "init", "-q")
    for number in range(hubs):
        folder = root / f"components/part{number}"
        scripts = {"build": "tsc", "test": "node --test", "lint": "eslint ."}
        (folder / "package.json").write_text(json.dumps({"name": folder.name, "scripts": scripts}))
        (folder / "README.md").write_text(f"# Part {number}\n\nIt does job {number}.\n")
        run(root, TERRET, "init", str(folder))
        run(root, TERRET, "init", "--spoke", str(folder / "src/area0"))
    run(root, "git", "add", "-A")
    run(root, "git", "-c", "user.name=Bench", "-c", "user.email=b@example.invalid", "-c", "gc.auto=0", "commit", "-qm.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=25_000)
    parser.add_argument("--hubs", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--keep", type=Path, help="build the repository here, or use the one that was built here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).resolve() / "repository"
        if not root.exists():
            build(root, options.files, options.hubs)
        pairs = [
            (run(root, "git", "status"), run(root, TERRET, "check", "--strict")) for _ in range(options.rounds + 1)
        ]
    status, check = (statistics.median(times) for times in zip(*pairs[1:], strict=True))
    limit = FACTOR * status + ALLOWANCE
    print(f"git status {status:.3f} s; terret check {check:.3f} s; limit {limit:.3f} s; {check / limit:.0%} of it")
    return int(check > limit)


if __name__ == "__main__":
    sys.exit(main())
