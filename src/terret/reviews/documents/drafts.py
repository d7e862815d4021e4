"""Drafts that wait for a person. They lie in the Terret home, where no agent can approve or change one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

from terret.base.digests import digest_json
from terret.base.errors import RefusedError, TerretError
from terret.base.files import remove_tree, write_atomic
from terret.base.locations import home_folder
from terret.base.locks import take_lock
from terret.base.records import read_record, write_record
from terret.base.text import read_text
from terret.hub.documents import Kind

MAX_DRAFTS = 100
_RECORD = "draft.json"
_VERSION = 1


class Remark(TypedDict):
    """One finding of the reviewer."""

    severity: str
    dimension: str
    section: str
    message: str


@dataclass(kw_only=True)
class Draft:
    id: str = field(default_factory=lambda: os.urandom(4).hex())
    kind: Kind
    topic: str
    repository: str
    folder: str
    """The working folder, from the repository's root. So are the paths below."""
    path: str
    """Where it lies in the agents' copies."""
    design: str | None = None
    feedback: list[str] = field(default_factory=list)
    findings: list[Remark] = field(default_factory=list)
    """Those of the last review."""
    reviewed: str | None = None
    """The digest of the text that the last review was of."""
    runs: list[str] = field(default_factory=list)
    choices: dict[str, Any] = field(default_factory=dict)
    """The fields of a RunRequest that the person set for the last run, which may be pruned before the next."""

    @property
    def root(self) -> Path:
        return Path(self.repository)

    @property
    def file(self) -> Path:
        """Its text, which the person may edit."""
        return _folder() / self.id / "draft.md"

    @property
    def blockers(self) -> list[Remark]:
        return [finding for finding in self.findings if finding["severity"] == "blocker"]

    def text(self) -> str:
        return read_text(self.file) if self.file.exists() else ""

    def state(self) -> Literal["ready", "blocked", "unreviewed"]:
        try:
            if self.reviewed != digest_json(self.text()):
                return "unreviewed"
        except TerretError:  # edited into something that is no text
            return "unreviewed"
        return "blocked" if self.blockers else "ready"

    def to_json(self) -> dict[str, object]:
        shown = {key: getattr(self, key) for key in ("id", "kind", "topic", "repository", "path", "design")}
        return shown | {"state": self.state(), "file": str(self.file), "findings": self.findings, "runs": self.runs}

    def keep_text(self, text: str) -> None:
        write_atomic(self.file, text)

    def keep_review(self, findings: list[Remark], text: str) -> None:
        self.findings, self.reviewed = findings, digest_json(text)
        self.save()

    def save(self) -> None:
        self.file.parent.mkdir(exist_ok=True)
        write_record(self.file.with_name(_RECORD), _VERSION, asdict(self))

    def delete(self) -> None:
        remove_tree(self.file.parent)


def add_draft(draft: Draft) -> None:
    """No draft is dropped unasked, so at the bound a new one is refused."""
    if len(_ids()) >= MAX_DRAFTS:
        advice = "See `terret doc list --all`, and approve or discard some."
        raise RefusedError("too-many-drafts", f"{MAX_DRAFTS} drafts are waiting already.", advice)
    draft.save()


def list_drafts(root: Path | None) -> list[Draft]:
    """The oldest first, of one worktree or of all."""
    drafts = []
    for name in _ids():
        with suppress(TerretError):  # `find_draft` says what is wrong with it
            drafts.append(_read(name))
    return [draft for draft in drafts if root in (None, draft.root)]


def find_draft(prefix: str) -> Draft:
    return _read(_whole_id(prefix))


@contextmanager
def own_draft(prefix: str) -> Iterator[Draft]:
    """The draft, which no other process may change meanwhile."""
    with _owning(prefix) as name:
        yield _read(name)


def discard_draft(prefix: str, confirm: Callable[[str], bool]) -> str:
    """Deletes even a damaged one, and returns its id."""
    with _owning(prefix) as name:
        if not confirm(name):
            raise RefusedError("declined", "The draft is kept.", f"Read it with `terret doc show {name}`.")
        remove_tree(_folder() / name)
    return name


@contextmanager
def _owning(prefix: str) -> Iterator[str]:
    name = _whole_id(prefix)
    with open(_folder() / name / "owner.lock", "a") as file:
        if not take_lock(file):
            raise RefusedError("draft-busy", f"Another command has draft {name} open.", "Let it end first.")
        yield name


def _whole_id(prefix: str) -> str:
    found = [name for name in _ids() if prefix and name.startswith(prefix)]
    if len(found) != 1:
        problem = f"Several drafts start with {prefix!r}." if found else f"There is no draft {prefix!r}."
        raise TerretError("unknown-draft", problem, "See `terret doc list`.")
    return found[0]


def _read(name: str) -> Draft:
    path = _folder() / name / _RECORD
    try:
        return replace(Draft(**read_record(path, _VERSION)), id=name)
    except TypeError:
        advice = f"Take its text from draft.md beside it, then run `terret doc discard {name}`."
        raise TerretError("damaged-store", f"{path} does not describe a draft.", advice) from None


def _ids() -> list[str]:
    times = {}
    for record in _folder().glob(f"*/{_RECORD}"):
        with suppress(FileNotFoundError):
            times[record.parent.name] = record.stat().st_mtime
    return sorted(times, key=times.__getitem__)


def _folder() -> Path:
    return home_folder("drafts")
