"""Finding skills where vendors' agents look for them, following links as an agent would."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from terret.base.errors import TerretError
from terret.base.text import read_bytes
from terret.skills.folder import MAX_SKILL_BYTES, SKILL_ENTRY_FILE, digest_content
from terret.skills.front_matter import read_front_matter

VENDOR_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".github", ".opencode", ".pi")
# OpenCode also reads the singular.
_SKILL_FOLDERS = (*(f"{vendor}/skills" for vendor in VENDOR_FOLDERS), ".opencode/skill")
_NOT_THE_PROJECT = {".git", ".terret", ".venv", "node_modules", "__pycache__"}
_MAX_LINKS = 40


@dataclass(frozen=True)
class Tree:
    """The files at `files`, which the agent will see at `root`. Paths are relative, and free of links until the end."""

    files: Path
    root: Path

    def resolve(self, path: str) -> str | None:
        """Where `path` leads, or None if that is outside the tree or a loop."""
        here, parts, links = PurePosixPath(self.root), path.split("/"), 0
        while parts:
            part = parts.pop(0)
            step = here.parent if part == ".." else here / part
            real = self.files / step.relative_to(self.root) if step.is_relative_to(self.root) else Path(step)
            if not os.path.islink(real):
                here = step
                continue
            if (links := links + 1) > _MAX_LINKS:
                return None
            target = os.readlink(real)
            parts[:0] = target.split("/")
            here = PurePosixPath("/") if target.startswith("/") else here
        return str(here.relative_to(self.root)) if here.is_relative_to(self.root) else None

    def files_at(self, path: str) -> Iterator[str]:
        """`path` if it is a file or a link, else every file and link below it."""
        if os.path.islink(self.files / path) or os.path.isfile(self.files / path):
            yield path
        else:
            for name in self.names_in(path):
                yield from self.files_at(f"{path}/{name}")

    def names_in(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.files / folder))
        except OSError:
            return []

    def walk(self) -> Iterator[tuple[str, list[str]]]:
        """Each folder of the project, as a prefix, with the names in it. Skills and dependencies are left out."""
        for parent, folders, others in os.walk(self.files):
            yield f"{parent[len(str(self.files)) :]}/".lstrip("/"), [*folders, *others]
            in_vendor_folder = os.path.basename(parent) in VENDOR_FOLDERS
            folders[:] = [f for f in folders if f not in _NOT_THE_PROJECT and not (in_vendor_folder and f == "skills")]

    def skill_folders(self, prefix: str = "") -> list[str]:
        """The folders in which an agent that starts in `prefix` looks for skills."""
        found = {self.resolve(prefix + folder) for folder in _SKILL_FOLDERS}
        return sorted(folder for folder in found if folder and os.path.isdir(self.files / folder))


def find_copies(tree: Tree, names: Collection[str], entry_digests: Collection[str]) -> set[str]:
    """The folders, links and files through which a vendor would find a skill with one of these names or SKILL.md."""
    waiting = [
        folder
        for prefix, entries in tree.walk()
        if any(vendor in entries for vendor in VENDOR_FOLDERS)
        for folder in tree.skill_folders(prefix)
    ]
    tops, seen, found = set(waiting), set(), set()
    while waiting:
        if (folder := waiting.pop()) in seen:
            continue
        seen.add(folder)
        for name in tree.names_in(folder):
            path = str(PurePosixPath(folder, name))
            target = tree.resolve(path)
            is_folder = target is not None and os.path.isdir(tree.files / target)
            entry = f"{path}/{SKILL_ENTRY_FILE}" if is_folder else path
            # Pi loads a loose Markdown file as a skill.
            may_be_skill = is_folder or name == SKILL_ENTRY_FILE or (folder in tops and name.endswith(".md"))
            if (folder in tops and name in names) or (may_be_skill and _is_one_of(tree, entry, names, entry_digests)):
                found.add(path)
            elif target and is_folder and name not in _NOT_THE_PROJECT:
                waiting.append(target)
    return found


def _is_one_of(tree: Tree, entry: str, names: Collection[str], entry_digests: Collection[str]) -> bool:
    if (target := tree.resolve(entry)) is None:
        return False
    try:
        content = read_bytes(tree.files / target, MAX_SKILL_BYTES)
        # Most vendors go by the name in the front matter, whatever the folder is called.
        return digest_content(content) in entry_digests or read_front_matter(content, entry).text("name") in names
    except TerretError:
        return False
