"""What a job adds to a command, how much of a log its summary keeps, and what a huge log costs.

    python benchmarks/jobs.py [--rounds N] [--megabytes N] [CASES]...

Each CASES folder holds folders with an `output.log` and an `expected.json`, as tests/jobs/logs does.
Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from terret.jobs.summarize import summarize_log

MAX_START_RATIO = 1.6
MAX_MEMORY_MB = 150
MIN_TEXT_RECALL = 0.95
MAX_TEXT_SHARE = 0.10
TERRET = str(Path(sys.executable).with_name("terret"))
LAST_LINE = b"\nsrc/last.c:7:1: error: the one that matters\n"


def start_up(folder: Path, rounds: int) -> bool:
    commands = {
        "python, importing click, sqlite3 and json": [sys.executable, "-c", "import click, sqlite3, json"],
        "job run -- true": [TERRET, "job", "run", "--", "true"],
        "job run -- echo hello": [TERRET, "job", "run", "--", "echo", "hello"],
        "job inbox": [TERRET, "job", "inbox"],
    }
    subprocess.run(["git", "init", "-q", folder], check=True)
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - started)
    baseline, run, *_ = medians = [statistics.median(times) for times in seconds.values()]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name}: {median * 1000:.0f} ms, {median / baseline:.2f} times the first")
    return run / baseline <= MAX_START_RATIO


def recall(cases: Path) -> bool:
    in_json, in_text, raw_bytes, text_bytes, false_alarms = [], [], 0, 0, 0
    for log in sorted(cases.glob("*/output.log")):
        expected = json.loads(log.with_name("expected.json").read_text())
        summary = summarize_log(log, expected["command"], expected["exitCode"])
        text = summary.to_text()
        raw_bytes += log.stat().st_size
        text_bytes += len(text.encode())
        false_alarms += expected["exitCode"] == 0 and bool(summary.errors or summary.failed_tests)
        for place in (f"{error['file']}:{error['line']}" for error in expected["errors"]):
            in_json.append(any(f"/{error.file}:{error.line}".endswith(f"/{place}") for error in summary.errors))
            in_text.append(place in text)
        for name in expected["failedTests"]:
            in_json.append(any(name in test.name for test in summary.failed_tests))
            in_text.append(name in text)
        for word, number in expected.get("counts", {}).items():
            in_json.append(getattr(summary.tests, word) == number)
            in_text.append(f"{number} {word}" in text)
    print(
        f"{cases}: of {len(in_json)} facts the JSON has {sum(in_json)} and the text {sum(in_text)}, "
        f"in {text_bytes / raw_bytes:.1%} of {raw_bytes:,} bytes; {false_alarms} green runs with errors"
    )
    is_short = text_bytes / raw_bytes <= MAX_TEXT_SHARE
    return all(in_json) and statistics.mean(in_text) >= MIN_TEXT_RECALL and is_short and not false_alarms


def huge_logs(megabytes: int) -> bool:
    generator = random.Random(0)
    service = "2026-01-01 10:00:%02d INFO request %d served, 0 errors\n"
    fillings = {
        "a service's log": "".join(service % (n % 60, n) for n in range(20_000)).encode(),
        "lines that all differ": "".join(f"copied {generator.randbytes(30).hex()}\n" for _ in range(15_000)).encode(),
        "one endless line": b"x" * 10**6,
        "random bytes": generator.randbytes(10**6),
    }
    peaks = [summarise(name, filling, megabytes) for name, filling in fillings.items()]
    return max(peaks) <= MAX_MEMORY_MB


def summarise(name: str, filling: bytes, megabytes: int) -> float:
    started = time.perf_counter()
    command = [TERRET, "job", "summarize", "-", "--exit-code", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(max(1, megabytes * 10**6 // len(filling))):
            process.stdin.write(filling)
        process.stdin.write(LAST_LINE)
        process.stdin.close()
        assert b"src/last.c:7:1 the one that matters" in process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss / 1024
    print(f"{megabytes} MB, {name}: {time.perf_counter() - started:.1f} s ({usage.ru_utime:.1f} s CPU), {peak:.0f} MB")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        met = [start_up(Path(folder), options.rounds), huge_logs(options.megabytes), *map(recall, options.cases)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
