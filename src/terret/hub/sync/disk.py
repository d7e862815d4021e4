"""Looking at, writing and removing what sync owns. Nothing here follows a link."""

import contextlib
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.files import clear_draft, crosses_link, remove_tree, write_atomic
from terret.base.text import read_bytes
from terret.hub.layout import folders_down_to
from terret.hub.sync.record import Key, Owned
from terret.hub.sync.shared_file import SharedFile
from terret.hub.sync.wanted import LINK_TARGET, MARK, Item
from terret.skills.folder import SkillFolder, digest_content, read_skill_folder, write_skill_folder

_FOREIGN = "foreign"
"""The digest of what sync cannot have written."""
LITTER = ("__pycache__", ".DS_Store")


def is_intact(root: Path, owned: Owned) -> bool:
    """Whether what the record describes is there, unchanged."""
    try:
        return Disk(root, set()).digest(owned) == owned.digest
    except TerretError:
        return False


class Disk:
    def __init__(self, root: Path, created: set[Key], *, write: bool = False) -> None:
        """Without `write`, `put` and `delete` change nothing on the disk."""
        self._root, self._created, self._write = root, created, write

    def digest(self, owned: Owned) -> str | None:
        """Of what is in the place of `owned`, or None if nothing is. Raises TerretError if sync cannot work there."""
        if owned.key:
            return self._shared(owned).digest(owned)
        self._check_way(posixpath.dirname(owned.path))
        path = self._root / owned.path
        if not os.path.lexists(path):
            return None
        if path.is_symlink():
            return digest_content(os.fsencode(os.readlink(path))) if owned.kind == "link" else _FOREIGN
        try:
            return _skill_digest(path) if owned.kind == "skill" else _file_digest(path, owned)
        except TerretError:
            return _FOREIGN

    def has_comment(self, owned: Owned) -> bool:
        """Whether a person has written a comment inside the entry, which a change would lose."""
        return bool(owned.key) and self._shared(owned).has_comment(owned)

    def put(self, item: Item) -> None:
        path = self._root / item.owned.path
        if item.owned.key:
            file = self._shared(item.owned)
            file.put(item.owned, item.content)
            if self._write:
                file.save()
            return
        if not self._write:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if item.owned.kind == "link":
            path.symlink_to(item.content)
        elif item.owned.kind == "file":
            write_atomic(path, item.content)
        else:
            _replace_skill(path, item.content)

    def delete(self, owned: Owned) -> None:
        if not self._write:
            return
        path = self._root / owned.path
        if owned.key:
            file = self._shared(owned)
            file.delete(owned)
            file.save()
        elif owned.kind == "skill":
            _replace_skill(path, None)
        else:
            path.unlink()
        # The vendor's own folders go once they are empty.
        parts = Path(owned.path).parts
        depth = next((depth for depth in (2, 1) if len(parts) > depth and parts[-depth - 1].startswith(".")), 0)
        with contextlib.suppress(OSError):
            for folder in path.parents[:depth]:
                folder.rmdir()

    def _shared(self, owned: Owned) -> SharedFile:
        self._check_way(posixpath.dirname(owned.path))
        if crosses_link(self._root, owned.path):
            raise _linked(owned.path)
        return SharedFile(self._root, owned.path, self._created)

    def _check_way(self, folder: str) -> None:
        for step in folders_down_to(folder)[1:]:
            if os.path.islink(self._root / step):
                raise _linked(step)
            if os.path.lexists(self._root / step) and not os.path.isdir(self._root / step):
                raise TerretError("not-a-folder", f"{step} is a file, where a folder is needed.", "Move it away.")


def clear_drafts(root: Path, places: Iterable[Owned]) -> None:
    """Removes what a killed sync left beside these."""
    for kind, path in {(owned.kind, owned.path) for owned in places if owned.is_allowed}:
        if not crosses_link(root, posixpath.dirname(path)):
            if kind != "skill":
                clear_draft(root / path)
            elif os.path.lexists(stage := _stage(root / path)):
                remove_tree(stage)


def _stage(skill: Path) -> Path:
    """Beside the skills folder, where no agent would find what a crash left."""
    return skill.parent.with_name(".terret-sync.tmp")


def _replace_skill(path: Path, content: SkillFolder | None) -> None:
    """The folder goes and comes by one rename each. Half of one would pass for a person's edit."""
    (stage := _stage(path)).mkdir()
    try:
        if content:
            write_skill_folder(content, stage / "new")
        if os.path.lexists(path):
            path.rename(stage / "old")
        if content:
            (stage / "new").rename(path)
    finally:
        remove_tree(stage)


def _linked(path: str) -> TerretError:
    advice = "Replace the link, or leave that agent out with --runtime."
    return TerretError("linked-path", f"{path} is a link, and sync writes through none.", advice)


def _file_digest(path: Path, owned: Owned) -> str:
    content = read_bytes(path)
    # A checkout without links has the target's name in a file.
    is_ours = content == LINK_TARGET.encode() if owned.kind == "link" else MARK.encode() in content
    return digest_content(content) if is_ours else _FOREIGN


def _skill_digest(path: Path) -> str:
    skill = read_skill_folder(path)
    has_more = any(posixpath.basename(extra) not in LITTER for extra in skill.left_out)
    return _FOREIGN if has_more or any(crosses_link(path, file.path) for file in skill.files) else skill.digest
