"""How many faults `terret check` finds in real repositories, and what it says of them as they are.

    python benchmarks/check_accuracy.py REPOSITORY... [--each N] [--seed N] [--no-history] [--show]

Faults are planted one at a time in a scratch clone of each repository's last commit. Some are added to a file.
Others are rot: a file, heading, target or script that the rules already name is renamed. Those are picked with plain
patterns, not with the checker's own readers. A fault is found if a new finding of its rule appears in its file.
Where a namesake is left elsewhere, the sentence may still be true: those are listed apart, and count in the total.
With `--no-history` the clone has no commit, so git cannot tell what was there, as in a later, shallow clone.
Whether a finding in the untouched repository is real is for a reader to say: `--show` prints them.
Exits 1 if fewer than 95% are found.
"""

import argparse
import collections
import contextlib
import functools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scratch_git import git

from terret.hub.checks.run import check_repository

TARGET = 0.95
TWIN = ", namesake left"
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Plant:
    kind: str
    rule: str
    file: Path
    """Where the finding is due."""
    label: str
    changed: Path
    content: str | None = None
    """What `changed` is to hold. Without it, `changed` is renamed."""


def read(path: Path) -> str:
    return path.read_text(errors="replace")


@functools.cache
def listing(root: Path) -> str:
    return "\0/" + git(root, "ls-files", "-z").replace("\0", "\0/")


@functools.cache
def own_files(root: Path, name: str) -> list[Path]:
    paths = [path for path in git(root, "ls-files", "-z").split("\0") if path.rpartition("/")[2] == name]
    ours = [root / path for path in paths if not re.search("fixtures|testdata|vendor/|templates?/", path)]
    return sorted({path.resolve() for path in ours if path.is_file() and path.stat().st_size})


def added(root: Path, file: Path) -> Iterator[Plant]:
    folder = next((p.name for p in sorted(file.parent.iterdir()) if p.is_dir() and p.name[0] != "."), "docs")
    lines = {
        "link": ("broken-link", "Read the [release guide](docs/release-guide-2.md) first."),
        "anchor": ("broken-anchor", "The steps are [above](#cutting-a-hotfix)."),
        "import": ("broken-import", "@docs/team-conventions.md"),
        "path": ("stale-path", f"The retry logic lives in `{folder}/retry_policy.py`."),
        "make target": ("stale-make-target", "Run `make verify-everything` before you push."),
        "script": ("stale-script", "Run `npm run lint:everything` before you push."),
    }
    for kind, (rule, line) in lines.items():
        yield Plant(f"added {kind}", rule, file, line, file, f"{read(file)}\n\n{line}\n")
    filler = "Keep each change small.\n" * 1500
    if sum(len(read(p / "AGENTS.md")) for p in file.parents if (p / "AGENTS.md").is_file()) < 20_000:
        yield Plant("added bulk", "vendor-cut", file, "36 KB more", file, read(file) + filler)


def spoiled_skill(file: Path) -> Iterator[Plant]:
    text = read(file)
    for kind, rule, pattern, replacement in (
        ("name", "skill-name", r"^name:.*", "name: another-skill"),
        ("description", "skill-description", r"^description:", "summary:"),
        ("front matter", "front-matter", r"(?<=\n)---\n", "\n"),
    ):
        spoiled = re.sub(pattern, replacement, text, count=1, flags=re.MULTILINE)
        if spoiled != text:
            yield Plant(f"spoiled skill {kind}", rule, file, kind, file, spoiled)


def rotted_files(root: Path, file: Path) -> Iterator[Plant]:
    prose = FENCED.sub("", read(file))
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", re.sub(r"`[^`\n]*`", "", prose)):
        path = Path(os.path.normpath(root / target[1:] if target[:1] == "/" else file.parent / target))
        path = path if target else file
        if target and path.exists() and not file.is_relative_to(path):
            yield Plant("renamed link target", "broken-link", file, target, path)
        if anchor and path.suffix == ".md" and path.is_file():
            heading = rf"(?im)^(#+) {'[ -]'.join(map(re.escape, anchor.split('-')))}$"
            if (text := re.sub(heading, r"\1 Another title", read(path))) != read(path):
                yield Plant("renamed heading", "broken-anchor", file, anchor, path, text)
    for name in re.findall(r"(?<!\[)`([\w./-]*\w[./][\w./-]*)`", prose):
        path = next((base / name.strip("/") for base in (file.parent, root) if (base / name.strip("/")).exists()), None)
        if path and ".." not in name and not file.is_relative_to(path) and not name.startswith(".git/"):
            namesakes = listing(root).count(f"/{name.strip('/')}\0") + listing(root).count(f"/{name.strip('/')}/")
            own = listing(root).count(f"\0/{path.relative_to(root)}/") or 1
            yield Plant("renamed path" + TWIN * (namesakes > own), "stale-path", file, name, path)


def rotted_commands(root: Path, file: Path) -> Iterator[Plant]:
    def nearest(name: str) -> Path | None:
        return next((p / name for p in file.parents if p.is_relative_to(root) and (p / name).is_file()), None)

    if makefile := nearest("Makefile"):
        for name in re.findall(r"(?m)(?:^|`)make ([\w-]+)", read(file)):
            if re.search(rf"(?m)^{name}:", read(makefile)):
                text = re.sub(rf"(?<![\w-]){name}(?![\w-])", f"{name}-renamed", read(makefile))
                yield Plant("renamed make target", "stale-make-target", file, name, makefile, text)
    if package := nearest("package.json"):
        for name in re.findall(r"(?m)(?:^|`)(?:(?:npm|bun|pnpm|yarn) run|pnpm|yarn) ([\w:-]+)", read(file)):
            document = json.loads(read(package))
            if name in document.get("scripts", {}):
                document["scripts"][f"{name}-renamed"] = document["scripts"].pop(name)
                has_twin = sum(f'"{name}":' in read(other) for other in own_files(root, "package.json")) > 1
                yield Plant(
                    "renamed script" + TWIN * has_twin, "stale-script", file, name, package, json.dumps(document)
                )


def choose(root: Path, each: int, seed: int) -> list[Plant]:
    plants = [plant for file in own_files(root, "SKILL.md") for plant in spoiled_skill(file)]
    for file in own_files(root, "AGENTS.md"):
        plants += [*added(root, file), *rotted_files(root, file), *rotted_commands(root, file)]
    kinds = collections.defaultdict(list)
    for plant in dict.fromkeys(plants):
        kinds[plant.kind].append(plant)
    return [plant for some in kinds.values() for plant in random.Random(seed).sample(some, min(each, len(some)))]


@contextlib.contextmanager
def planted(plant: Plant) -> Iterator[None]:
    if plant.content is None:
        moved = plant.changed.rename(plant.changed.with_name(f"renamed-{plant.changed.name}"))
        yield
        moved.rename(plant.changed)
    else:
        original = plant.changed.read_bytes()
        plant.changed.write_text(plant.content)
        yield
        plant.changed.write_bytes(original)


def measure(root: Path, name: str, options: argparse.Namespace) -> list[tuple[str, bool]]:
    before = check_repository(root).findings
    results = []
    for plant in choose(root, options.each, options.seed):
        with planted(plant):
            new = set(check_repository(root).findings) - set(before)
        found = any(finding.rule == plant.rule and root / finding.file == plant.file for finding in new)
        results.append((plant.kind, found))
        if options.show and not found:
            print(f"  missed, {plant.kind}: {plant.file.relative_to(root)}: {plant.label}")
    for finding in before if options.show else ():
        print(f"  {finding.file}:{finding.line}: {finding.severity}: {finding.message}")
    errors, count = sum(finding.severity == "error" for finding in before), sum(found for _, found in results)
    print(f"{name}: {errors} errors, {len(before) - errors} warnings; found {count} of {len(results)}", flush=True)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=3, help="faults of each kind in each repository")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-history", action="store_true", help="hide the commits from the check")
    parser.add_argument("--show", action="store_true", help="print the findings and the misses")
    options = parser.parse_args()
    results = []
    for repository in options.repositories:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            git(root, "clone", "-q", "--shared", "--no-checkout", str(repository.resolve()), ".")
            git(root, "read-tree", "HEAD")
            # Unlike `checkout`, this goes on when a partial copy lacks some large files.
            subprocess.run(["git", "-C", root, "checkout-index", "-a"], capture_output=True)
            if options.no_history:
                git(root, "symbolic-ref", "HEAD", "refs/heads/no-history")
            results += measure(root, str(repository), options)
    for kind in sorted({kind for kind, _ in results}):
        outcomes = [found for other, found in results if other == kind]
        print(f"{kind:32}{sum(outcomes):4} of {len(outcomes)}")
    share = sum(found for _, found in results) / max(len(results), 1)
    print(f"found {sum(found for _, found in results)} of {len(results)}: {share:.1%} (target {TARGET:.0%})")
    return int(share < TARGET)


if __name__ == "__main__":
    sys.exit(main())
