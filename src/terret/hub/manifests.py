"""Reading agents.json and skills.json, and following what they inherit. Faults are returned, never raised."""

import json
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terret.base.errors import TerretError
from terret.base.json_text import BadJsonError, parse_json
from terret.hub.layout import MANIFESTS, SKILLS_MANIFEST
from terret.hub.tree import Tree
from terret.skills.folder import SKILL_ENTRY_FILE

LISTS = ("inherits", "entries")
MAX_INHERITANCE_DEPTH = 64

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{},]|[^\s\[\]{},:"]+')


@dataclass(frozen=True)
class ManifestProblem:
    """After an `error`, something that the manifest names is left out."""

    code: str
    severity: Literal["error", "warning"]
    file: str
    line: int
    message: str
    path: str = ""
    """The path that the manifest names there, if the problem is with one."""


@dataclass(frozen=True)
class Entry:
    path: str
    """Normalised, from the repository's root. It exists, inside the repository."""
    manifest: str
    line: int


@dataclass(frozen=True)
class Manifest:
    path: str
    inherits: tuple[Entry, ...]
    entries: tuple[Entry, ...]
    problems: tuple[ManifestProblem, ...]


@dataclass(frozen=True)
class Resolution:
    manifests: tuple[Manifest, ...]
    """Each one once, after all that it inherits."""
    cycles: tuple[ManifestProblem, ...]

    @property
    def entries(self) -> tuple[Entry, ...]:
        """Inherited ones first, so a later entry wins on a name."""
        return tuple(entry for manifest in self.manifests for entry in manifest.entries)

    @property
    def problems(self) -> tuple[ManifestProblem, ...]:
        return (*(problem for manifest in self.manifests for problem in manifest.problems), *self.cycles)


def read_manifest(root: Path, path: str) -> Manifest:
    """One manifest, without what it inherits. A reference that cannot be used is a problem, and is left out."""
    return _read(Tree(root), path, posixpath.basename(path))


def resolve_manifests(root: Path, *paths: str) -> Resolution:
    """The manifests at `paths`, which are of one kind, with all that they inherit."""
    tree = Tree(root)
    done: dict[str, Manifest] = {}
    cycles = []

    def visit(trail: tuple[str, ...]) -> None:
        manifest = _read(tree, trail[-1], posixpath.basename(trail[0]))
        for parent in manifest.inherits:
            if parent.path in trail:
                loop = " -> ".join((*trail[trail.index(parent.path) :], parent.path))
                cycles.append(_error("inheritance-cycle", parent, f"Inheritance goes in a circle: {loop}."))
            elif len(trail) >= MAX_INHERITANCE_DEPTH:
                message = f"Inheritance goes more than {MAX_INHERITANCE_DEPTH} manifests deep."
                cycles.append(_error("inheritance-cycle", parent, message))
            elif parent.path not in done:
                visit((*trail, parent.path))
        done[manifest.path] = manifest

    for path in paths:
        if path not in done:
            visit((path,))
    return Resolution(tuple(done.values()), tuple(cycles))


def manifest_text(inherits: list[str], entries: list[str]) -> str:
    lists = {"inherits": inherits, "entries": entries}
    return dump_manifest({key: [{"path": path} for path in paths] for key, paths in lists.items() if paths})


def dump_manifest(document: object) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _read(tree: Tree, path: str, kind: str) -> Manifest:
    def unusable(code: str, line: int, message: str) -> Manifest:
        return Manifest(path, (), (), (ManifestProblem(code, "error", path, line, message),))

    try:
        text = tree.read_text(path)
        document = parse_json(text, path)
    except BadJsonError as error:
        return unusable("bad-json", error.line, f"This is not valid JSON: {error.problem}.")
    except TerretError as error:
        return unusable("unreadable", 1, f"{error.message} {error.next}")
    if not isinstance(document, dict):
        return unusable("bad-schema", 1, "A manifest is an object with the lists `inherits` and `entries`.")
    return _read_lists(tree, path, kind, text, document)


def _read_lists(tree: Tree, path: str, kind: str, text: str, document: dict[str, object]) -> Manifest:
    lines, problems = _positions(text, path)
    found: dict[str, list[Entry]] = {key: [] for key in LISTS}
    for key, items in document.items():
        here = Entry("", path, lines[key, None])
        if key not in LISTS:
            if not key.startswith("$"):
                message = f"`{key}` is ignored. A manifest has `inherits` and `entries`."
                problems.append(_warning("unknown-key", here, message))
        elif not isinstance(items, list):
            problems.append(_error("bad-schema", here, f'`{key}` must be a list of {{"path": "..."}} objects.'))
        else:
            for index, item in enumerate(items):
                for outcome in _read_item(tree, item, Entry("", path, lines[key, index]), key, kind):
                    if isinstance(outcome, ManifestProblem):
                        problems.append(outcome)
                    elif any(outcome.path == earlier.path for earlier in found[key]):
                        problems.append(_warning("repeated-path", outcome, f"{outcome.path} is listed twice."))
                    else:
                        found[key].append(outcome)
    return Manifest(path, tuple(found["inherits"]), tuple(found["entries"]), tuple(problems))


def _read_item(tree: Tree, item: object, here: Entry, key: str, kind: str) -> Iterator[Entry | ManifestProblem]:
    if not isinstance(item, dict) or not isinstance(written := item.get("path"), str) or not written.strip():
        yield _error("bad-schema", here, f'Each item of `{key}` must be {{"path": "..."}}.')
        return
    for extra in sorted(item.keys() - {"path"}):
        yield _warning("unknown-key", here, f"`{extra}` is ignored. An item has only `path`.")
    entry = Entry(posixpath.normpath(written), here.manifest, here.line)
    yield _path_problem(tree, entry) or _kind_problem(tree, entry, key, kind) or entry


def _path_problem(tree: Tree, entry: Entry) -> ManifestProblem | None:
    if entry.path.startswith(("/", "../")) or entry.path == ".." or tree.locate(entry.path) is None:
        message = f"{entry.path} leads out of the repository. Write paths from its root, with no leading `/`."
        return _error("outside-repository", entry, message)
    if tree.is_file(entry.path) or tree.is_folder(entry.path):
        return None
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(entry.manifest), entry.path))
    hint = f" Paths start at the repository's root: write {beside}." if tree.locate(beside) and tree.has(beside) else ""
    if not hint and any(tree.has(unicodedata.normalize(form, entry.path)) for form in ("NFC", "NFD")):
        hint = " A name that looks the same does, with its accents encoded another way: copy that name."
    return _error("missing-path", entry, f"{entry.path} does not exist.{hint}")


def _kind_problem(tree: Tree, entry: Entry, key: str, kind: str) -> ManifestProblem | None:
    if key == "inherits":
        name = posixpath.basename(entry.path)
        if not tree.is_file(entry.path) or (name in MANIFESTS and kind in MANIFESTS and name != kind):
            return _error("wrong-kind", entry, f"{entry.path} cannot be inherited. Name another {kind}.")
    elif kind == SKILLS_MANIFEST:
        if not tree.has(f"{entry.path}/{SKILL_ENTRY_FILE}"):
            return _error("wrong-kind", entry, f"{entry.path} is not a folder with a {SKILL_ENTRY_FILE}.")
    elif not tree.is_folder(entry.path) and not entry.path.endswith(".md"):
        return _error("wrong-kind", entry, f"{entry.path} is not a folder of personas.")
    return None


def _positions(text: str, path: str) -> tuple[dict[tuple[str, int | None], int], list[ManifestProblem]]:
    """The line of each key of a valid JSON object, and of each item's path, which `json` does not keep."""
    lines: dict[tuple[str, int | None], int] = {}
    problems = []
    depth, line, seen, key, index, previous = 0, 1, 0, "", -1, ""
    for match in _TOKEN.finditer(text):
        token, line, seen = match[0], line + text.count("\n", seen, match.start()), match.start()
        starts = previous in ("{", "[", ",") and token not in ("}", "]")
        if starts and depth == 1:
            key, index = parse_json(token, path), -1
            if (key, None) in lines:
                message = f"`{key}` is set again, so the first one is ignored."
                problems.append(ManifestProblem("repeated-key", "error", path, line, message))
            lines[key, None] = line
        elif starts and depth == 2:
            index += 1
            lines[key, index] = line
        elif starts and depth == 3 and token == '"path"':
            lines[key, index] = line
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        previous = token
    return lines, problems


def _error(code: str, at: Entry, message: str) -> ManifestProblem:
    return ManifestProblem(code, "error", at.manifest, at.line, message, at.path)


def _warning(code: str, at: Entry, message: str) -> ManifestProblem:
    return ManifestProblem(code, "warning", at.manifest, at.line, message, at.path)
