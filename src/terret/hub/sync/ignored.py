"""Keeping what git ignores, such as `.env`, out of the copies that sync writes for committing."""

import os
from dataclasses import replace
from pathlib import Path

from terret.base.git import git, split_paths
from terret.base.wording import some
from terret.hub.layout import is_within
from terret.hub.sync.wanted import Wanted
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder


def leads_to_ignored(root: Path, path: str, wanted: Wanted) -> bool:
    """Whether a link takes `path` to an ignored file. If so, it warns."""
    real = _real(root, path)
    if real == path or is_within(real, "..") or real not in _ignored(root, real):
        return False
    wanted.warn("not-delivered", path, f"This leads to {real}, which git ignores, so sync does not copy it.")
    return True


def without_ignored(root: Path, skill: SkillFolder, source: str, wanted: Wanted) -> SkillFolder:
    """A skill that is ignored as a whole is a person's own, and stays whole."""
    ignored = _ignored(root, _real(root, source))
    if not ignored or f"{source}/{SKILL_ENTRY_FILE}" in ignored:
        return skill
    names = [file.path for file in skill.files if _real(root, f"{source}/{file.path}") in ignored]
    if names:
        wanted.warn("not-delivered", source, f"The copies leave out what git ignores: {some(names, 1)}.")
    return replace(skill, files=tuple(file for file in skill.files if file.path not in names or file is skill.entry))


def _real(root: Path, path: str) -> str:
    return os.path.relpath(os.path.realpath(root / path), os.path.realpath(root))


def _ignored(root: Path, path: str) -> set[str]:
    options = ("-z", "--others", "--ignored", "--exclude-standard")
    return set(split_paths(git(root, "--literal-pathspecs", "ls-files", *options, "--", path)))
