"""git for the benchmarks' own repositories. Unlike Terret's, it lets `git status` refresh the index."""

import os
import subprocess
from pathlib import Path

_SETTINGS = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0")


def git(folder: Path, *arguments: str | Path) -> str:
    done = subprocess.run(["git", "-C", folder, *_SETTINGS, *arguments], capture_output=True)
    if done.returncode:
        raise SystemExit(f"git {arguments[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return os.fsdecode(done.stdout)
