"""A repository's agent files: the rules, skills and settings that a variant brings to every task."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Collection
from pathlib import Path

from terret.backends.listing import list_repository
from terret.base.errors import TerretError
from terret.base.git import find_repository
from terret.experiments.files import LINK, File, Files, commit_id, read_commit, read_files
from terret.hub.discovery import discover
from terret.hub.layout import is_within
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.front_matter import read_front_matter
from terret.skills.shelf import Shelf, global_shelf, read_installed

# Designs, plans and tasks are left out: written later than a task's commit, they may hold its answer.
_AGENT_FILE = re.compile(
    r"(^|/)(\.(agents|claude|codex|gemini|opencode|pi|hermes)/|\.github/(agents|skills|instructions)/"
    r"|_agents/(?!designs/|plans/|tasks\.jsonl$)|(AGENTS|AGENTS\.override|CLAUDE|GEMINI|copilot-instructions)\.md$"
    r"|\.mcp\.json$|opencode\.jsonc?$)"
)


def is_agent_file(path: str) -> bool:
    return _AGENT_FILE.search(path) is not None


def read_guidance(root: Path, revision: str | None = None, private: Collection[Path] = ()) -> dict[str, File]:
    """The agent files of the working tree or of a commit, with what they link to, and nothing under `private`."""
    commit = revision and commit_id(root, revision)
    present = [] if commit else list_repository(find_repository(root)).files
    hidden = [os.path.relpath(path, root) for path in private]

    def read(wanted: Callable[[str], bool]) -> dict[str, File]:
        def shown(path: str) -> bool:
            return wanted(path) and not any(is_within(path, place) for place in hidden)

        return read_commit(root, commit, shown) if commit else read_files(root, filter(shown, present))

    files = read(is_agent_file)
    places = {skill.folder for skill in discover(root, Path()).skills}
    for path in (path for path, file in files.items() if file.mode == LINK):
        places.add(posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(files[path].content))))
    places -= {"", "."}
    return files | read(lambda path: any(is_within(path, place) for place in places)) if places else files


def skill_folders(files: Files) -> dict[str, set[str]]:
    """The folders that hold a skill, each with the names that it goes by."""
    folders = {}
    for path, file in files.items():
        folder, _, name = path.rpartition("/")
        if name == SKILL_ENTRY_FILE and folder:
            folders[folder] = {posixpath.basename(folder)}
            with contextlib.suppress(TerretError):
                folders[folder].add(read_front_matter(file.content, path).text("name"))
    return folders


def skill_names(files: Files, root: Path) -> set[str]:
    """Those in `files`, and those of the project's lock, which git may ignore."""
    return {*Shelf(root).records(), *(name for names in skill_folders(files).values() for name in names if name)}


def installed_skills(roots: Collection[Path]) -> list[tuple[str, str, bool]]:
    """The name, digest and standing of each locked skill on disk. Trials read the global and git-ignored ones there."""
    found = []
    for shelf in (global_shelf(), *map(Shelf, sorted(roots))):
        for name, record in shelf.records().items():
            folder = read_installed(shelf.root, name).folder
            found.append((name, folder.digest if folder else "", record.enabled and shelf.trusts(record)))
    return found


def leave_out(files: Files, names: Collection[str]) -> Files:
    """Each name is a file's path or a skill, of which every copy and link goes."""
    if not names:
        return files
    gone = [folder for folder, known_as in skill_folders(files).items() if not known_as.isdisjoint(names)]
    gone += [path for path in files if path in names or (files[path].mode == LINK and Path(path).name in names)]
    return {path: file for path, file in files.items() if not any(is_within(path, place) for place in gone)}
