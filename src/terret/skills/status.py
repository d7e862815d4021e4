"""`list` and `verify`. Neither writes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.findings import Finding, Severity
from terret.base.wording import counted
from terret.skills.activation import Occasion
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.records import Record, SkillRecord
from terret.skills.selection import judge
from terret.skills.shelf import SKILLS_FOLDER, Installed, Shelf, read_installed
from terret.skills.store import Store
from terret.skills.vendor_folders import Tree, find_copies


@dataclass(frozen=True)
class Status:
    shelf: Shelf
    record: Record
    state: str
    """`active`, `quarantined`, `shadowed`, or the reason for which it is withheld."""
    message: str = ""
    update_waiting: bool = False


def statuses(shelves: list[Shelf]) -> list[Status]:
    """All that is locked or quarantined. The project's shelf, if there is one, comes first."""
    entries, found = _read(shelves)
    return _statuses(shelves, entries, found)


def verify(shelves: list[Shelf]) -> list[Finding]:
    """An error is a folder that differs from its lock. What is only this machine's business is a warning."""
    for shelf in shelves:
        try:
            shelf.records()
        except TerretError as fault:
            if fault.code == "newer-format":
                raise
            return [_finding(shelf, "skill-lock", "error", shelf.lock_file, f"{fault.message} {fault.next}")]
    entries, found = _read(shelves)
    findings: list[Finding] = []
    for status in _statuses(shelves, entries, found):
        shelf, record = status.shelf, status.record
        if isinstance(record, SkillRecord) and status.state != "quarantined":
            installed = found[record.name] if (shelf, record) in entries else read_installed(shelf.root, record.name)
            findings += _folder_findings(shelf, record, installed)
        if status.state in ("untrusted", "dependency-unmet", "shadowed"):
            findings.append(_finding(shelf, f"skill-{status.state}", "warning", shelf.lock_file, status.message))
    return findings


def obstacles(shelf: Shelf, name: str, shelves: list[Shelf]) -> list[str]:
    """Why runs would leave it out, even if it is trusted and enabled."""
    states = ("dependency-unmet", "shadowed")
    return [s.message for s in statuses(shelves) if (s.shelf, s.record.name) == (shelf, name) and s.state in states]


def aftermath(shelf: Shelf, record: Record | None, dependants: list[str]) -> list[str]:
    """What the user should know once it is disabled or removed."""
    notes = [f"Runs now leave out what needs it: {', '.join(dependants)}."] if dependants else []
    if strays := stray_copies(shelf, record):
        notes.append(f"Agents can still find {counted(len(strays), 'other folder')} of that name: {', '.join(strays)}.")
    return notes


def stray_copies(shelf: Shelf, record: Record | None) -> list[str]:
    """Where an agent that starts without Terret would still find this skill in the project."""
    if shelf.scope == "global" or not isinstance(record, SkillRecord):
        return []
    return sorted(find_copies(Tree(shelf.root, shelf.root), [record.name], ()))


def _read(shelves: list[Shelf]) -> tuple[list[tuple[Shelf, Record]], dict[str, Installed]]:
    entries: dict[str, tuple[Shelf, Record]] = {}
    for shelf in shelves:
        for name, record in shelf.records().items():
            if shelf is shelves[0] or not os.path.lexists(shelves[0].folder(name)):
                entries.setdefault(name, (shelf, record))
    return list(entries.values()), {name: read_installed(shelf.root, name) for name, (shelf, _) in entries.items()}


def _statuses(shelves: list[Shelf], entries: list[tuple[Shelf, Record]], found: dict[str, Installed]) -> list[Status]:
    top = shelves[0]
    verdicts = judge(entries, found, Occasion(Tree(top.root, top.root) if top.scope == "project" else None))
    result = []
    for shelf in shelves:
        store, locked = Store(shelf), shelf.records()
        for name in sorted({*locked, *store.names()}):
            waiting, record = store.quarantined(name), locked.get(name)
            if record and (shelf, record) not in entries:
                message = f"The project has its own `{name}`, which takes the place of the global one."
                result.append(Status(shelf, record, "shadowed", message, bool(waiting)))
            elif record and (verdict := verdicts.get(name)):
                result.append(Status(shelf, record, verdict.reason, verdict.message, bool(waiting)))
            elif record:
                result.append(Status(shelf, record, "active", "", bool(waiting)))
            elif waiting:
                result.append(Status(shelf, waiting, "quarantined", shelf.trust_steps(name)))
    return result


def _folder_findings(shelf: Shelf, record: SkillRecord, installed: Installed) -> Iterator[Finding]:
    name, folder = record.name, shelf.folder(record.name)
    if not record.enabled:
        if installed.present:
            message = (
                f"`{name}` is disabled, but agents still find it in {SKILLS_FOLDER}. Run {shelf.command('install')}."
            )
            yield _finding(shelf, "skill-disabled-present", "error", folder, message)
        return
    if not installed.present:
        message = f"`{name}` is in the lock, but not installed. Run {shelf.command('install')}."
        yield _finding(shelf, "skill-missing", "error", folder / SKILL_ENTRY_FILE, message)
        return
    steps = (
        f"Keep that with {shelf.command(f'trust {name} --edits')}, or undo it with {shelf.command('install --force')}."
    )
    if not installed.folder:
        message = f"{installed.fault} Correct it, or run {shelf.command('install --force')}."
        yield _finding(shelf, "skill-unreadable", "error", folder, message)
        return
    for path, change in installed.changes(record).items():
        message = f"{path} was {change} after `{name}` was locked. {steps}"
        yield _finding(shelf, f"skill-file-{change}", "error", folder / path, message)
    for path in installed.folder.left_out:
        if not path.endswith(".DS_Store"):
            message = f"No digest covers {path}, so runs do not get it. Delete it unless you know what it holds."
            yield _finding(shelf, "skill-file-uncovered", "warning", folder / path, message)


def _finding(shelf: Shelf, rule: str, severity: Severity, path: Path, message: str) -> Finding:
    return Finding(rule, severity, str(path.relative_to(shelf.root) if shelf.scope == "project" else path), 1, message)
