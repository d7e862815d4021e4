"""Deciding which locked skills and MCP servers an agent may have. Nothing here writes."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terret.base.errors import TerretError
from terret.skills.activation import Occasion
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder, read_skill_folder
from terret.skills.front_matter import read_front_matter
from terret.skills.records import McpServerRecord, Record, Scope, SkillRecord
from terret.skills.shelf import SKILLS_FOLDER, Installed, Shelf, global_shelf, read_installed
from terret.skills.vendor_folders import Tree, find_copies

Reason = Literal["untrusted", "disabled", "drifted", "missing", "wrong-runtime", "inactive", "dependency-unmet"]


@dataclass(frozen=True)
class ActiveSkill:
    name: str
    description: str
    digest: str
    scope: Scope
    runtimes: tuple[str, ...]
    """Empty means all."""
    folder: SkillFolder
    """The bytes that were verified."""
    in_tree: bool
    """Whether the judged tree holds them in `.agents/skills/NAME`. If not, as for a global skill, stage `folder`."""


@dataclass(frozen=True)
class Withheld:
    name: str
    reason: Reason
    message: str
    """What is the matter, and the next command."""
    scope: Scope = "project"


@dataclass(frozen=True)
class Selection:
    active: tuple[ActiveSkill, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    masked_paths: tuple[str, ...] = ()
    """Files and links to take out of the tree, relative to it. None lies behind a link."""
    servers: tuple[McpServerRecord, ...] = ()
    """The MCP servers that the active skills need."""


def select_skills(
    root: Path,
    files: Path,
    *,
    runtime: str | None,
    folder: Path | None,
    task: str | None,
    servers: bool = True,
    lock_in: Path | None = None,
    without: Collection[str] = (),
) -> Selection:
    """Judges the tree `files`, which is `root` or a copy of it, by the lock of `root` and the global lock.

    `folder` is absolute or relative to `root`. A condition is not judged if its argument is None. Whatever the project
    has under a global skill's name takes that skill's place. Without `servers`, the agent gets no MCP server, and so no
    skill that needs one. Raises TerretError if a lock cannot be used.

    A trial reads the project's lock from `lock_in`, and takes the names in `without` out of both locks.
    """
    project, home = Shelf(root), global_shelf()
    own = (Shelf(lock_in) if lock_in else project).records()
    entries = [(project, record) for record in own.values()] + [
        (home, record)
        for name, record in home.records().items()
        if name not in own and not os.path.lexists(files / SKILLS_FOLDER / name)
    ]
    entries = [(shelf, record) for shelf, record in entries if record.name not in without]
    if not entries:
        return Selection()
    tree = Tree(files.resolve(), root.resolve())
    if folder is not None and folder.is_absolute():
        folder = Path(os.path.relpath(folder.resolve(), tree.root))
    skills = [(shelf, record) for shelf, record in entries if isinstance(record, SkillRecord)]
    found = {record.name: _find(shelf, record, tree) for shelf, record in skills}
    verdicts = judge(entries, found, Occasion(tree, runtime, folder, task), servers)
    active = tuple(
        _activate(record, content, tree)
        for _, record in skills
        if record.name not in verdicts and (content := found[record.name].folder)
    )
    withheld = [record for _, record in skills if record.name in verdicts]
    places = {*_copies_of(withheld, found, active, tree), *(p for skill in active for p in _unverified(skill, tree))}
    masked = sorted({path for place in places for path in tree.files_at(place)})
    needed = {name for _, record in skills if record.name not in verdicts for name in record.dependencies}
    used = tuple(record for _, record in entries if isinstance(record, McpServerRecord) and record.name in needed)
    return Selection(active, tuple(verdicts[record.name] for record in withheld), tuple(masked), used)


def trusted_mcp_servers(root: Path) -> list[McpServerRecord]:
    """The servers of the lock that are enabled, and approved on this machine. Each `supports` some runtimes."""
    shelf = Shelf(root)
    return [server for server in _servers(shelf) if not _gate(shelf, server)]


def withheld_mcp_servers(root: Path) -> list[Withheld]:
    shelf = Shelf(root)
    return [verdict for server in _servers(shelf) if (verdict := _gate(shelf, server))]


def judge(
    entries: list[tuple[Shelf, Record]], found: dict[str, Installed], occasion: Occasion, servers: bool = True
) -> dict[str, Withheld]:
    """The entries that are withheld, by name. `found` holds what is installed for each skill."""
    verdicts = {}
    for shelf, record in entries:
        if verdict := _gate(shelf, record) or _state(shelf, record, found) or _fit(record, occasion):
            verdicts[record.name] = verdict
        elif isinstance(record, McpServerRecord) and not servers:
            verdicts[record.name] = _withhold(
                record, "inactive", "is not connected for an agent whose tools are limited."
            )
    locked = {record.name for _, record in entries}

    def is_met(name: str) -> bool:
        if name in locked:
            return name not in verdicts
        return bool(occasion.tree and os.path.isfile(occasion.tree.files / SKILLS_FOLDER / name / SKILL_ENTRY_FILE))

    settled = False
    while not settled:
        settled = True
        for _, record in entries:
            needs = record.dependencies if isinstance(record, SkillRecord) and record.name not in verdicts else ()
            if need := next((name for name in needs if not is_met(name)), None):
                why = verdicts[need].message if need in verdicts else "Add it with `terret skill add`."
                problem = f"needs `{need}`, which is not available. {why}"
                verdicts[record.name], settled = _withhold(record, "dependency-unmet", problem), False
    return verdicts


def _servers(shelf: Shelf) -> list[McpServerRecord]:
    return [record for record in shelf.records().values() if isinstance(record, McpServerRecord)]


def _withhold(record: Record, reason: Reason, problem: str) -> Withheld:
    noun = "Skill" if isinstance(record, SkillRecord) else "MCP server"
    return Withheld(record.name, reason, f"{noun} `{record.name}` {problem}", record.scope)


def _gate(shelf: Shelf, record: Record) -> Withheld | None:
    if not record.enabled:
        return _withhold(record, "disabled", f"is disabled. Turn it on with {shelf.command(f'enable {record.name}')}.")
    if not shelf.trusts(record):
        steps = f"Read {shelf.command(f'review {record.name}')}, then run {shelf.command('install')}."
        return _withhold(record, "untrusted", f"is not trusted on this machine. {steps}")
    return None


def _state(shelf: Shelf, record: Record, found: dict[str, Installed]) -> Withheld | None:
    if not isinstance(record, SkillRecord) or (installed := found[record.name]).matches(record):
        return None
    if not installed.present:
        return _withhold(record, "missing", f"is not installed. Run {shelf.command('install')}.")
    problem = f"differs from the lock: {installed.difference(record)} See {shelf.command(f'review {record.name}')}."
    return _withhold(record, "drifted", problem)


def _fit(record: Record, occasion: Occasion) -> Withheld | None:
    if not record.supports(occasion.runtime):
        problem = f"does not support {occasion.runtime}. Use --runtime {' or '.join(record.runtimes)}."
        return _withhold(record, "wrong-runtime", problem)
    if isinstance(record, SkillRecord) and (condition := occasion.unmet(record.activation)):
        return _withhold(record, "inactive", f"is active only when {condition}. See `terret skill list`.")
    return None


def _find(shelf: Shelf, record: SkillRecord, tree: Tree) -> Installed:
    if shelf.scope == "global":
        return read_installed(shelf.root, record.name)
    copy = read_installed(tree.files, record.name)
    # A run's copy leaves out what git ignores, which may be the whole skill or some of its files.
    only_lacks = not copy.fault and set(copy.changes(record).values()) <= {"removed"}
    if tree.files != tree.root and only_lacks and not copy.matches(record):
        return read_installed(tree.root, record.name)
    return copy


def _activate(record: SkillRecord, content: SkillFolder, tree: Tree) -> ActiveSkill:
    description = read_front_matter(content.entry.content, f"{record.name}/{SKILL_ENTRY_FILE}").text("description")
    in_tree = content.path == tree.files / SKILLS_FOLDER / record.name
    return ActiveSkill(record.name, description, record.digest, record.scope, record.runtimes, content, in_tree)


def _copies_of(
    withheld: list[SkillRecord], found: dict[str, Installed], active: tuple[ActiveSkill, ...], tree: Tree
) -> set[str]:
    if not withheld:
        return set()
    digests = {record.files[SKILL_ENTRY_FILE] for record in withheld}
    digests |= {now.file_digests[SKILL_ENTRY_FILE] for record in withheld if (now := found[record.name].folder)}
    names = {record.name for record in withheld if record.scope == "project"}
    # An active skill may share its text with a withheld one. `_unverified` looks after its places.
    kept = {f"{folder}/{skill.name}" for skill in active for folder in tree.skill_folders()}
    return {path for path in find_copies(tree, names, digests) if not any(Path(path).is_relative_to(k) for k in kept)}


def _unverified(skill: ActiveSkill, tree: Tree) -> Iterator[str]:
    """What a vendor would load under an active skill's name, although its digest does not cover it."""
    for folder in tree.skill_folders() if skill.scope == "project" else ():
        if not os.path.lexists(tree.files / (path := f"{folder}/{skill.name}")):
            continue
        target = tree.resolve(path)
        copy = skill.folder if target and tree.files / target == skill.folder.path else _read(tree, target)
        if copy and copy.digest == skill.digest:
            yield from (f"{target}/{extra}" for extra in copy.left_out if not _behind_link(tree, target, extra))
        elif path == target or target != f"{SKILLS_FOLDER}/{skill.name}":
            yield path


def _behind_link(tree: Tree, folder: str | None, extra: str) -> bool:
    parent = os.path.dirname(f"{folder}/{extra}")
    return tree.resolve(parent) != parent


def _read(tree: Tree, folder: str | None) -> SkillFolder | None:
    try:
        return read_skill_folder(tree.files / folder) if folder else None
    except TerretError:
        return None
