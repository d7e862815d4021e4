"""A shelf is a lock and the skills that it names. A repository has one, and the user has a global one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from terret.base import approvals
from terret.base.digests import digest_json
from terret.base.errors import TerretError
from terret.base.files import crosses_link
from terret.base.git import find_project, find_repository
from terret.base.locations import terret_home
from terret.skills.folder import SkillFolder, describe_changes, read_skill_folder
from terret.skills.lock_format import read_records
from terret.skills.records import Record, Scope, SkillRecord

LOCK_FILE = "_agents/skills.lock.json"
SKILLS_FOLDER = ".agents/skills"
_borrowed: ContextVar[Path | None] = ContextVar("borrowed", default=None)


@dataclass(frozen=True)
class Shelf:
    root: Path
    scope: Scope = "project"

    @property
    def lock_file(self) -> Path:
        return self.root / LOCK_FILE

    def folder(self, name: str) -> Path:
        return self.root / SKILLS_FOLDER / name

    def command(self, words: str) -> str:
        """A `terret skill` command for this shelf, to quote in a message."""
        return f"`terret skill {words}{' --global' * (self.scope == 'global')}`"

    def trust_steps(self, name: str) -> str:
        return f"Read {self.command(f'review {name}')}, then run {self.command(f'trust {name}')}."

    def records(self) -> dict[str, Record]:
        if not os.path.lexists(self.lock_file):
            return {}
        self.refuse_link(LOCK_FILE)
        return read_records(self.lock_file, self.scope)

    def refuse_link(self, relative: str) -> None:
        if crosses_link(self.root, relative):
            raise TerretError(
                "linked-path",
                f"{self.root / relative} is a link or lies behind one, and Terret keeps no skill or lock there.",
                "Replace the link with what it leads to.",
            )

    def approval(self, record: Record) -> tuple[str, str]:
        """The kind and the digest under which the record is approved."""
        if isinstance(record, SkillRecord):
            return "skill", record.digest
        # The same `node server.js` starts another program in another project.
        return "mcp-server", digest_json([str(self._project), record.digest])

    def trusts(self, record: Record) -> bool:
        kind, digest = self.approval(record)
        return digest in approvals.approved(kind)

    @cached_property
    def _project(self) -> Path:
        return find_project(self.root) or self.root.resolve()


def global_shelf() -> Shelf:
    return Shelf(_borrowed.get() or terret_home() / "skills" / "global", "global")


@contextmanager
def borrowed_shelf(root: Path) -> Iterator[None]:
    """Another person's global shelf takes the place of this home's, in this thread alone."""
    token = _borrowed.set(root)
    try:
        yield
    finally:
        _borrowed.reset(token)


def shelves_at(folder: Path) -> list[Shelf]:
    """Where to look for a name: the folder's project if there is one, then the user's own."""
    try:
        return [Shelf(find_repository(folder).root), global_shelf()]
    except TerretError as error:
        if error.code != "not-a-repository":
            raise
        return [global_shelf()]


@dataclass(frozen=True)
class Installed:
    """What stands where a skill belongs."""

    present: bool
    folder: SkillFolder | None = None
    fault: str = ""
    """Why what is present cannot be read as a skill."""

    def matches(self, record: SkillRecord) -> bool:
        return self.folder is not None and self.folder.digest == record.digest

    def changes(self, record: SkillRecord) -> Mapping[str, str]:
        return self.folder.changes_since(record.files) if self.folder else {}

    def difference(self, record: SkillRecord) -> str:
        """How it differs from the record, in a sentence."""
        return self.fault or f"{describe_changes(self.changes(record), 3)}."


def read_installed(top: Path, name: str, below: str = SKILLS_FOLDER) -> Installed:
    relative = Path(below, name)
    if not os.path.lexists(top / relative):
        return Installed(False)
    if crosses_link(top, relative):
        return Installed(True, fault=f"{relative} is a link, or lies behind one.")
    try:
        return Installed(True, read_skill_folder(top / relative))
    except TerretError as failure:
        return Installed(True, fault=failure.message)
