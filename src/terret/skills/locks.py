"""Content locks: what a skill's source held when its harness was resolved."""

from dataclasses import dataclass
from pathlib import Path

from terret.base.errors import RunError, TerretError
from terret.skills.folder import SkillFolder, describe_changes, read_skill_source


class HarnessSkillDeliveryError(RunError):
    """The skill named `skill` cannot be locked, or cannot be delivered as it was locked."""

    def __init__(self, skill: str, problem: str, next: str) -> None:
        super().__init__("harness", f"The content lock of skill `{skill}` failed. {problem}", next)
        self.skill = skill


@dataclass(frozen=True)
class SourceLock:
    skill: str
    digest: str
    source: str
    """The path from the source root."""
    files: tuple[tuple[str, str], ...]
    """The path and the digest of each file, to say what changed."""


def lock_source(skill: str, source: str, source_root: Path | str | None) -> SourceLock:
    folder = _read(skill, source, source_root)
    return SourceLock(skill, folder.digest, source, tuple(folder.file_digests.items()))


def read_locked(lock: SourceLock, source_root: Path | str | None) -> SkillFolder:
    """The content that was locked, or an error that names the files that differ."""
    folder = _read(lock.skill, lock.source, source_root)
    if folder.digest == lock.digest:
        return folder
    changes = describe_changes(folder.changes_since(dict(lock.files)), 5)
    problem = f"{lock.source} changed after it was locked: {changes}."
    raise HarnessSkillDeliveryError(lock.skill, problem, "Start again to lock what it holds now.")


def _read(skill: str, source: str, source_root: Path | str | None) -> SkillFolder:
    if source_root is None:
        raise HarnessSkillDeliveryError(
            skill, f"There is no source root in which to find {source}.", "Pass the folder that sources start from."
        )
    try:
        return read_skill_source(Path(source_root), source)
    except TerretError as failure:
        raise HarnessSkillDeliveryError(skill, failure.message, failure.next) from None
