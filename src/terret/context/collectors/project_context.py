"""What the project is: its purpose, languages, layout, commands and rules."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from terret.base.json_text import BadJsonError, parse_json
from terret.base.wording import some
from terret.context.codebase import Codebase
from terret.context.gathering import Gathering
from terret.context.roles import extension
from terret.context.sections import Item, Section
from terret.hub.discovery import discover

_NAMES_SHOWN = 12
_RULED_FILES = 3
_USUAL_COMMANDS = {
    "Cargo.toml": ["cargo build", "cargo test"],
    "go.mod": ["go build ./...", "go test ./..."],
    "pom.xml": ["mvn test"],
    "gradlew": ["./gradlew test"],
    "tox.ini": ["tox"],
    "pytest.ini": ["pytest"],
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_LOCKS = {"uv.lock": "uv run ", "poetry.lock": "poetry run "}
_PYTHON_TOOLS = {"pytest": "pytest", "ruff": "ruff check", "mypy": "mypy"}
_EVERYDAY = re.compile("test|check|lint|build|type|format|fmt")


def collect(gathering: Gathering) -> Section:
    codebase = gathering.codebase
    commands = sorted(dict.fromkeys(_commands(codebase)), key=lambda command: not _EVERYDAY.search(command))
    kinds = Counter(f".{extension(path)}" for path, file in codebase.files.items() if file.role in ("source", "test"))
    items = [Item(f"Commands: {some(commands, _NAMES_SHOWN)}", {"commands": commands})] * bool(commands)
    items += _counts("Code files", "extensions", kinds) + _counts("Folders", "folders", _folders(codebase))
    rules = list(_rules(gathering))
    items = [*items, *rules] if gathering.limits["maxRuleLines"] else [*rules, *items]
    return Section("project-context", "Project", [*_purpose(codebase), *items])


def _counts(title: str, key: str, counts: Counter[str]) -> list[Item]:
    names = [f"{name} {count:,}" for name, count in counts.most_common()]
    return [Item(f"{title}: {some(names, _NAMES_SHOWN)}", {key: dict(counts.most_common(_NAMES_SHOWN))})] * bool(names)


def _folders(codebase: Codebase) -> Counter[str]:
    """Numbers of files. A folder that holds much of the source is shown by its parts."""
    steps = {path: path.split("/")[:-1] for path in codebase.files}
    sources = [steps[path] for path, file in codebase.files.items() if file.role == "source"]
    sizes = Counter(tuple(folders[:depth]) for folders in sources for depth in range(1, len(folders) + 1))
    counts: Counter[str] = Counter()
    for folders in filter(None, steps.values()):
        depth = 1
        while depth < len(folders) and sizes[tuple(folders[:depth])] > len(sources) / 2:
            depth += 1
        counts["/".join(folders[:depth]) + "/"] += 1
    return counts


def _purpose(codebase: Codebase) -> list[Item]:
    """The first paragraph of prose in the README."""
    path = next((path for path in codebase.files if re.fullmatch(r"(?i)readme(\.\w+)?", path)), "")
    for paragraph in re.split(r"\n\s*\n", re.sub(r"(?m)^#.*", "", codebase.text(path)[:8000])):
        if re.match(r"[\w*`_]|\[\w", paragraph.strip()) and len(paragraph.split()) > 3 and "===" not in paragraph:
            return [Item(f"{path}: {' '.join(paragraph.split())}", path=path)]
    return []


def _commands(codebase: Codebase) -> Iterator[str]:
    present = {*codebase.files, *codebase.listing.excluded}
    for name, tool in (("Makefile", "make"), ("justfile", "just"), ("Justfile", "just")):
        yield from (f"{tool} {target}" for target in re.findall(r"(?m)^([a-z][\w-]*) ?:(?!=)", codebase.text(name)))
    runner = next((tool for lock, tool in _NODE_LOCKS.items() if lock in present), "npm")
    with contextlib.suppress(BadJsonError, KeyError, TypeError, AttributeError):
        package = parse_json(codebase.text("package.json"), "package.json")
        yield from [f"{runner} run {script}" for script in package["scripts"].keys()]  # noqa: SIM118
    prefix = next((tool for lock, tool in _PYTHON_LOCKS.items() if lock in present), "")
    settings = codebase.text("pyproject.toml")
    yield from (prefix + command for tool, command in _PYTHON_TOOLS.items() if f"[tool.{tool}" in settings)
    yield from (command for name, commands in _USUAL_COMMANDS.items() if name in present for command in commands)


def _rules(gathering: Gathering) -> Iterator[Item]:
    places = [spot.path for spot in gathering.inputs.paths]
    if gathering.definition.has("git-diff-context"):
        places += [change.path for change in gathering.changes.files[: gathering.limits["maxFiles"]]]
    elif gathering.inputs.query:
        places += gathering.matches[:_RULED_FILES]
    root, most = gathering.repository.root, gathering.limits["maxRuleLines"]
    paths = dict.fromkeys(rules.path for place in places or [""] for rules in discover(root, Path(place)).rules)
    for path in paths:
        # A rules file may be a link, and what it leads to must be fit for a bundle too.
        real = (root / path).resolve().relative_to(root).as_posix()
        if text := gathering.codebase.text(real).strip():
            item = Item(f"Rules that apply: {path}", lines=tuple(text.split("\n")) if most else (), path=path)
            yield item.shortened(most)
