"""Delivering a revision's skills: the text to inline, and the files that go with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from terret.base.digests import digest_bytes
from terret.base.errors import TerretError
from terret.language.ir import Skill
from terret.language.revision import Revision
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder, write_skill_folder
from terret.skills.front_matter import read_front_matter
from terret.skills.locks import HarnessSkillDeliveryError, read_locked

MAX_DELIVERED_SKILL_BYTES = 32_768


@dataclass(frozen=True, kw_only=True)
class SkillDelivery:
    name: str
    description: str
    """From the harness, else from the front matter. It may be empty."""
    body: str
    """The text to inline: SKILL.md without its front matter, else the description. Never empty."""
    digest: str
    """That of the lock, or of the description if there is no source."""
    truncated: bool = False
    warning: str | None = None
    folder: Path | None = None
    """Where SKILL.md and `files` are: the staged copy, else the source if that is a folder."""
    files: tuple[str, ...] = ()
    """The files other than SKILL.md, relative to `folder`."""


SkillDeliveryMap = Mapping[str, SkillDelivery]


def load_skill_deliveries(
    revision: Revision, source_root: Path | str | None, *, stage: Path | str | None = None
) -> SkillDeliveryMap:
    """Every skill that the revision uses, by name. Raises HarnessSkillDeliveryError if one cannot be delivered.

    Each source is read once. Those bytes are checked against the lock, give the body and, with `stage`, are written to
    the new folder `stage/NAME`, so a source that changes meanwhile cannot get past the lock.
    """
    locks = {lock.skill: lock for lock in revision.source_locks}
    deliveries = {}
    for skill in revision.skills:
        if skill.source is None:
            deliveries[skill.name] = _from_description(skill)
        elif skill.name in locks:
            deliveries[skill.name] = _from_source(skill, read_locked(locks[skill.name], source_root), stage)
        else:
            raise HarnessSkillDeliveryError(skill.name, "The revision has none.", "Resolve the harness again.")
    return MappingProxyType(deliveries)


def _from_description(skill: Skill) -> SkillDelivery:
    text = (skill.description or "").strip()
    body, warning = _fit(skill.name, text)
    return SkillDelivery(
        name=skill.name,
        description=text,
        body=body,
        digest=digest_bytes(text.encode()),
        truncated=warning is not None,
        warning=warning,
    )


def _from_source(skill: Skill, source: SkillFolder, stage: Path | str | None) -> SkillDelivery:
    try:
        document = read_front_matter(source.entry.content, SKILL_ENTRY_FILE)
    except TerretError as failure:
        raise HarnessSkillDeliveryError(skill.name, failure.message, failure.next) from None
    description = (skill.description or "").strip() or document.text("description")
    body, warning = _fit(skill.name, document.body.lstrip("\n").rstrip() or description)
    return SkillDelivery(
        name=skill.name,
        description=description,
        body=body,
        digest=source.digest,
        truncated=warning is not None,
        warning=warning,
        folder=source.path if stage is None else _stage(skill.name, source, Path(stage, skill.name).absolute()),
        files=tuple(file.path for file in source.files if file is not source.entry),
    )


def _stage(name: str, source: SkillFolder, folder: Path) -> Path:
    try:
        write_skill_folder(source, folder)
    except OSError as failure:
        problem = f"It cannot be copied to {folder}: {failure.strerror}."
        raise HarnessSkillDeliveryError(name, problem, "Stage to an empty folder on a disk with room.") from None
    return folder


def _fit(name: str, text: str) -> tuple[str, str | None]:
    """The text within the limit, and a warning if it had to be cut."""
    if not text:
        raise HarnessSkillDeliveryError(name, "It has no text to deliver.", "Write its instructions, or remove it.")
    data = text.encode()
    if len(data) <= MAX_DELIVERED_SKILL_BYTES:
        return text, None
    return data[:MAX_DELIVERED_SKILL_BYTES].decode(errors="ignore"), (
        f"Skill `{name}` was truncated from {len(data):,} to {MAX_DELIVERED_SKILL_BYTES:,} bytes. "
        "Move its detail into other files of the skill's folder."
    )
