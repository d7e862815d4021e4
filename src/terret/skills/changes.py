"""What a new version changes, with what can act on the user's machine first."""

import difflib
import json
from dataclasses import dataclass

from terret.skills.candidates import Candidate
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFile
from terret.skills.lock_format import record_json
from terret.skills.records import McpServerRecord, Record, SkillRecord
from terret.skills.review import Review, Sighting, review, text_of

# Comparing takes quadratic time at worst.
_MAX_COMPARED_LINES = 10_000
_SETTINGS = ("source", "owner", "version", "runtimes", "activation", "dependencies")


@dataclass(frozen=True)
class FileChange:
    path: str
    change: str
    """`added`, `removed` or `changed`."""
    diff: str


@dataclass(frozen=True)
class Changes:
    new_scripts: tuple[str, ...]
    changed_scripts: tuple[str, ...]
    new_grants: tuple[Sighting, ...]
    new_risks: tuple[Sighting, ...]
    new_invisible: tuple[Sighting, ...]
    new_urls: tuple[Sighting, ...]
    settings: tuple[str, ...]
    files: tuple[FileChange, ...]
    """Scripts, then SKILL.md, then the rest."""


def changes(candidate: Candidate, now: Review) -> Changes | None:
    """None if the candidate replaces nothing. If the old files are not on this machine, all they had counts as new."""
    if not (before := candidate.before):
        return None
    is_known = candidate.content_before or isinstance(before, McpServerRecord)
    then = review(before, candidate.content_before) if is_known else Review()
    files = sorted(
        _file_changes(candidate, before), key=lambda f: (f.path not in now.scripts, f.path != SKILL_ENTRY_FILE)
    )
    touched = [file.path for file in files if file.path in now.scripts]
    return Changes(
        new_scripts=tuple(path for path in touched if path not in then.scripts),
        changed_scripts=tuple(path for path in touched if path in then.scripts),
        new_grants=_new(now.grants, then.grants),
        new_risks=_new(now.risks, then.risks),
        new_invisible=_new(now.invisible, then.invisible),
        new_urls=_new(now.urls, then.urls),
        settings=_setting_changes(before, candidate.record),
        files=tuple(files),
    )


def _new(now: tuple[Sighting, ...], then: tuple[Sighting, ...]) -> tuple[Sighting, ...]:
    known = {(sighting.file, sighting.what, sighting.text) for sighting in then}
    return tuple(sighting for sighting in now if (sighting.file, sighting.what, sighting.text) not in known)


def _setting_changes(before: Record, after: Record) -> tuple[str, ...]:
    old, new = (
        record_json(record) | {"source": f"{record.source} {record.source.ref}".strip()} for record in (before, after)
    )
    return tuple(f"{k}: {json.dumps(old[k])} -> {json.dumps(new[k])}" for k in _SETTINGS if old.get(k) != new.get(k))


def _file_changes(candidate: Candidate, before: Record) -> list[FileChange]:
    if isinstance(before, McpServerRecord) and isinstance(candidate.record, McpServerRecord):
        was, now = (json.dumps(server.definition, indent=2) for server in (before, candidate.record))
        return [FileChange(before.name, "changed", _diff(was, now))] if was != now else []
    if not isinstance(before, SkillRecord) or not candidate.content:
        return []
    old = {file.path: file for file in candidate.content_before.files} if candidate.content_before else {}
    new = {file.path: file for file in candidate.content.files}
    return [
        FileChange(path, change, "" if change == "removed" else _file_diff(old.get(path), new[path]))
        for path, change in candidate.content.changes_since(before.files).items()
    ]


def _file_diff(old: SkillFile | None, new: SkillFile) -> str:
    if (text := text_of(new)) is None:
        return f"(binary, {len(new.content):,} bytes)"
    return _diff((old and text_of(old)) or "", text) or "(only its line ends or its encoding changed)"


def _diff(old: str, new: str) -> str:
    was, now = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [] for text in (old, new))
    if max(len(was), len(now)) > _MAX_COMPARED_LINES:
        return f"(too long to compare: {len(was):,} lines before, {len(now):,} now)"
    return "\n".join(list(difflib.unified_diff(was, now, lineterm=""))[2:])
