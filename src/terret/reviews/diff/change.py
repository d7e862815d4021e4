"""The difference between two versions of the files, line by line, with what a reviewer is not shown and why."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from terret.backends.snapshot import PLAIN_GIT, make_raw_git_dir
from terret.base.git import git, git_line, split_paths
from terret.context.listing import as_text
from terret.context.redaction import redact
from terret.context.roles import exclusion_by_path, looks_generated
from terret.reviews.falsify.bench import Bench
from terret.reviews.falsify.trees import ABSENT, GITLINK

_LINK = "120000"
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
_DIFF = ("diff", "--no-index", "--text", "--no-color", "--no-ext-diff", "--histogram", "-U5", "--", "old", "new")


@dataclass(frozen=True)
class Line:
    sign: str
    """`+`, `-`, a space, or `@` between hunks."""
    number: int | None
    """In the new file. A removed line has a number only if no line is left."""
    text: str


@dataclass(frozen=True)
class Entry:
    """How one path differs. The mode and the object of an absent file are all zeros."""

    path: str
    old_path: str
    modes: tuple[str, str]
    objects: tuple[str, str]


@dataclass(frozen=True)
class FileChange:
    path: str
    summary: str
    lines: list[Line] = field(default_factory=list)
    omitted: str | None = None
    """Why the lines are not shown."""
    blanked: bool = False
    """Some of the added text looks like a secret, and is not shown."""


class Versions:
    """Reads the trees of a bench."""

    def __init__(self, bench: Bench) -> None:
        snapshot = bench.trees.snapshot(bench.trees.start)
        self._trees, self._folder = bench.trees, bench.scratch / "diff"
        self._env = make_raw_git_dir(self._folder, snapshot.object_format, [snapshot.objects, *snapshot.borrowed])
        self.empty = git_line(self._folder, "hash-object", "-t", "tree", "--stdin", env=self._env)

    def entries(self, old: str, new: str, *, renames: bool = False) -> list[Entry]:
        option = "-M" if renames else "--no-renames"
        return list(_entries(git(self._folder, "diff-tree", "-r", "-z", option, old, new, env=self._env)))

    def changes(self, old: str, new: str) -> list[FileChange]:
        return [self._change(entry) for entry in self.entries(old, new, renames=True)]

    def texts(self, tree: str, paths: Iterable[str]) -> dict[str, str]:
        """Those paths that lead to text files. Links are followed within the tree."""
        wanted = [path for path in paths if path.isprintable() and not {"", ".", ".."} & set(path.split("/"))]
        files = self._trees.read(tree, wanted, follow_links=True)
        return {path: text for path, content in files.items() if (text := as_text(content)) is not None}

    def _change(self, entry: Entry) -> FileChange:
        path, summary = entry.path, _summary(entry)
        if GITLINK in entry.modes:
            return FileChange(path, summary, omitted="submodule")
        kinds = exclusion_by_path(entry.old_path), exclusion_by_path(path)
        if "secret" in kinds:
            return FileChange(path, summary, omitted="secret")
        if entry.objects[0] == entry.objects[1] and kinds[0] == kinds[1]:
            return FileChange(path, summary)
        if kinds == ("generated", "generated"):
            return FileChange(path, summary, omitted="generated")
        old, new = map(self._text, entry.objects)
        if new is None or (old is None and not new):
            return FileChange(path, summary, omitted="binary")
        # Only the base can vouch for a file: a change could otherwise hide by calling itself generated.
        if old and looks_generated(entry.old_path, old) and (not new or looks_generated(path, new)):
            return FileChange(path, summary, omitted="generated")
        if old and old == new and entry.objects[0] != entry.objects[1]:
            return FileChange(path, f"{summary}; only line endings or encoding differ")
        lines = self._lines(old or "", new)
        shown = _redacted(lines)
        blanked = any(line.sign == "+" and line != same for line, same in zip(lines, shown, strict=True))
        return FileChange(path, summary, shown, blanked=blanked)

    def _text(self, name: str) -> str | None:
        return as_text(git(self._folder, "cat-file", "blob", name, env=self._env)) if name.strip("0") else ""

    def _lines(self, old: str, new: str) -> list[Line]:
        if not (old and new):
            return [Line("+" if new else "-", n, text) for n, text in enumerate(split_lines(old or new), 1)]
        for name, text in (("old", old), ("new", new)):
            (self._folder / name).write_bytes(text.encode(errors="replace"))
        env = self._env | PLAIN_GIT | {"GIT_DIFF_OPTS": ""}
        lines: list[Line] = []
        number = 0
        for text in split_lines(git(self._folder, *_DIFF, env=env, check=False).decode(errors="replace")):
            if hunk := _HUNK.match(text):
                number = int(hunk[1])
                lines.append(Line("@", None, text))
            elif lines and text.startswith(("-", "\\")):
                lines.append(Line(text[0], None, text[1:]))
            elif lines:
                lines.append(Line(text[:1] or " ", number, text[1:]))
                number += 1
        return lines


def changed_submodules(root: Path, commit: str) -> list[FileChange]:
    """A snapshot holds no submodule, so these are asked of the repository."""
    entries = _entries(git(root, "diff-index", "-z", "--no-renames", "--ignore-submodules=dirty", commit, "--"))
    return [FileChange(e.path, _summary(e), omitted="submodule") for e in entries if GITLINK in e.modes]


def split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _entries(raw: bytes) -> Iterator[Entry]:
    fields = iter(split_paths(raw))
    for description in fields:
        old_mode, new_mode, old, new, status = description[1:].split()
        old_path = next(fields)
        yield Entry(next(fields) if status[0] == "R" else old_path, old_path, (old_mode, new_mode), (old, new))


def _summary(entry: Entry) -> str:
    old, new = entry.modes
    words = ["added" if old == ABSENT else "deleted" if new == ABSENT else "modified"]
    if entry.old_path != entry.path:
        words = [f"renamed from {entry.old_path!r}"]
    if old != new and ABSENT not in entry.modes:
        words.append(f"mode {old} to {new}")
    return ", ".join(words + ["a symbolic link"] * (new == _LINK))


def _redacted(lines: list[Line]) -> list[Line]:
    texts = redact("\n".join(line.text for line in lines)).split("\n")
    return [Line(line.sign, line.number, text) for line, text in zip(lines, texts, strict=bool(lines))]
