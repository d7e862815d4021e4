"""How often implementation-context puts the files that a real change needed among its first five.

    python benchmarks/retrieval.py REPOSITORY... [--cases N]

Each case is a recent commit that modified one to three source files and has a subject of five words or more. The
subject is the query, asked at the commit's parent, from where no later history can be reached. Tests, examples and
documents are left out of the answers and of both rankings. The baseline is BM25 over paths and text.
Exits 1 if, over all cases, Terret does not miss at least 50% fewer files.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from scratch_git import git

TOP = 5
MIN_FEWER_MISSES = 0.5
K1, B = 1.2, 0.75
TERRET = str(Path(sys.executable).with_name("terret"))
SUFFIXES = {".c", ".cc", ".go", ".h", ".java", ".js", ".py", ".rs", ".ts", ".tsx"}
OTHER_FOLDERS = {"doc", "docs", "example", "examples", "test", "testing", "tests"}
CHORES = ("bump", "lint", "pre-commit", "release", "typo")


@dataclass(frozen=True)
class Case:
    parent: str
    query: str
    answer: frozenset[str]

    def recall(self, ranking: list[str]) -> float:
        return len(self.answer.intersection(islice(filter(is_source, ranking), TOP))) / len(self.answer)


def is_source(name: str) -> bool:
    path = PurePosixPath(name)
    is_test = path.name.startswith("test_") or path.stem.endswith(("_test", ".test"))
    return path.suffix in SUFFIXES and not is_test and OTHER_FOLDERS.isdisjoint(path.parts[:-1])


def find_cases(repository: Path) -> Iterator[Case]:
    for line in git(repository, "log", "--min-parents=1", "--no-merges", "--format=%H %P %s").split("\n")[:-1]:
        commit, parent, subject = line.split(" ", 2)
        query = re.sub(r"\(#\d+\)", "", subject).strip()
        if len(query.split()) < 5 or any(word in query.lower() for word in CHORES):
            continue
        modified = git(repository, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=M", parent, commit).split(
            "\0"
        )
        if 1 <= len(answer := frozenset(filter(is_source, modified))) <= 3:
            yield Case(parent, query, answer)


def tokens(text: str) -> list[str]:
    return re.findall(r"[a-z]{2,}|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def baseline(worktree: Path, query: str, seen: dict[str, Counter[str]]) -> list[str]:
    bags = {}
    for row in git(worktree, "ls-files", "-z", "--stage").split("\0"):
        name = row.partition("\t")[2]
        if row.startswith("100") and is_source(name):
            if row not in seen:
                seen[row] = Counter(tokens(f"{name} {(worktree / name).read_text(errors='replace')}"))
            bags[name] = seen[row]
    lengths = {name: bag.total() for name, bag in bags.items()}
    usual = sum(lengths.values()) / len(bags)
    holders = {term: sum(term in bag for bag in bags.values()) for term in tokens(query)}
    rarity = {term: math.log((len(bags) + 1) / (count + 0.5)) for term, count in holders.items()}

    def score(name: str) -> float:
        damping = K1 * (1 - B + B * lengths[name] / usual)
        return sum(weight * bags[name][term] / (bags[name][term] + damping) for term, weight in rarity.items())

    return sorted(bags, key=score, reverse=True)


def terret(worktree: Path, query: str) -> list[str]:
    command = [TERRET, "context", "implementation-context", f"--query={query}", "--json"]
    printed = subprocess.run(command, cwd=worktree, check=True, stdout=subprocess.PIPE).stdout
    return [file["path"] for file in json.loads(printed)["files"]]


def measure(repository: Path, count: int) -> list[tuple[float, float]]:
    """The baseline's recall and Terret's, for each case."""
    recalls = []
    seen: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        worktree = Path(scratch)
        # It borrows the objects and has no branch or tag, so nothing leads to the future.
        git(worktree, "init", "-q")
        objects = git(repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (worktree / ".git/objects/info/alternates").write_text(objects)
        for case in list(islice(find_cases(repository), count))[::-1]:
            git(worktree, "checkout", "--quiet", "--force", "--detach", case.parent)
            rankings = baseline(worktree, case.query, seen), terret(worktree, case.query)
            recalls.append((case.recall(rankings[0]), case.recall(rankings[1])))
    return recalls


def report(label: str, recalls: list[tuple[float, float]]) -> float:
    if not recalls:
        sys.exit(f"{label} has no commit that makes a case.")
    theirs, ours = (sum(column) / len(recalls) for column in zip(*recalls, strict=True))
    fewer = (ours - theirs) / (1 - theirs) if theirs < 1 else 0
    print(f"{label}: {len(recalls)} cases, BM25 {theirs:.3f}, Terret {ours:.3f}, {fewer:.0%} fewer misses", flush=True)
    return fewer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", type=Path, nargs="+", metavar="REPOSITORY")
    parser.add_argument("--cases", type=int, default=60, metavar="N")
    options = parser.parse_args()
    pooled = []
    for repository in options.repositories:
        recalls = measure(repository, options.cases)
        report(str(repository), recalls)
        pooled += recalls
    sys.exit(0 if report("All", pooled) >= MIN_FEWER_MISSES else 1)


if __name__ == "__main__":
    main()
