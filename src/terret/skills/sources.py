"""Finding and reading the skills that a folder or a git repository offers."""

import os
import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.locations import home_folder
from terret.skills.addresses import remote_owner
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFolder, read_skill_folder
from terret.skills.front_matter import FrontMatter, read_front_matter
from terret.skills.git_source import GitTree, fetch_commit, head_commit
from terret.skills.records import NAME, Source

_NOT_SEARCHED = {".git", ".venv", "node_modules"}


@dataclass(frozen=True)
class Offer:
    """One skill of a source. If it is refused, `refusal` says why and there is no content."""

    name: str
    source: Source
    content: SkillFolder | None = None
    description: str = ""
    version: str = ""
    warnings: tuple[str, ...] = ()
    refusal: TerretError | None = None


@dataclass(frozen=True)
class Reader:
    """Reads sources whose location is absolute or a URL. It fetches each revision once."""

    scratch: Path
    _fetched: dict[tuple[str, str], tuple[Path, str]] = field(default_factory=dict)

    def offers(self, source: Source) -> Iterator[Offer]:
        """Every skill at or below the source, the shallowest first. They are read one at a time."""
        tree = self._tree(source) if source.kind == "git" else None
        paths = tree.paths if tree else list(_files_below(Path(source.location)))
        # A file called skill.md is found too, so that it can be refused and not passed over.
        entries = [path for path in paths if posixpath.basename(path).lower() == SKILL_ENTRY_FILE.lower()]
        folders = {posixpath.dirname(path) for path in entries if _NOT_SEARCHED.isdisjoint(path.split("/"))}
        if not folders:
            raise TerretError("no-skill", f"{source} holds no {SKILL_ENTRY_FILE}.", "Check the path and the revision.")
        for folder in sorted(folders, key=lambda path: (len(Path(path).parts), path)):
            if tree:
                yield _offer(replace(source, path=folder, commit=tree.commit), tree)
            else:
                yield _offer(Source("folder", str(Path(source.location, folder))), None)

    def offer(self, source: Source) -> Offer:
        """The skill at exactly this source: at its commit if it has one, else at the tip of its ref."""
        if source.kind == "git":
            tree = self._tree(source)
            return _offer(replace(source, commit=tree.commit), tree)
        if source.commit:
            return _offer(source, self._history(source))
        return _offer(source, None)

    def with_commit(self, offer: Offer) -> Source:
        """The offer's source. A folder gains the commit that holds the same files, so that it can be found again."""
        if offer.source.kind == "folder" and offer.content and (commit := head_commit(Path(offer.source.location))):
            committed = self.offer(replace(offer.source, commit=commit))
            if committed.content and committed.content.digest == offer.content.digest:
                return committed.source
        return offer.source

    def owner(self, source: Source) -> str:
        """The account in the URL, else the commit's author, else the folder's owner. Never the skill's own claim."""
        if source.commit:
            tree = self._tree(source) if source.kind == "git" else self._history(source)
            return remote_owner(source) or _one_line(tree.author())
        with suppress(KeyError):
            return Path(source.location).owner()
        return ""

    def _tree(self, source: Source) -> GitTree:
        key = (source.location, source.commit or source.ref)
        if key not in self._fetched:
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            commit = fetch_commit(*key, folder)
            self._fetched[key] = self._fetched[source.location, commit] = folder, commit
        return GitTree(*self._fetched[key], source.path, self.scratch)

    def _history(self, source: Source) -> GitTree:
        folder = Path(source.location)
        existing = next(place for place in (folder, *folder.parents) if os.path.isdir(place))
        top = "/".join(folder.relative_to(existing).parts)
        return GitTree(existing, source.commit, top, self.scratch, bare=False)


@contextmanager
def reading() -> Iterator[Reader]:
    with tempfile.TemporaryDirectory(dir=home_folder("skills", "scratch")) as scratch:
        yield Reader(Path(scratch))


def entry_warnings(name: str, document: FrontMatter) -> list[str]:
    """What would make other tools drop or misread this SKILL.md."""
    warnings = [f"{SKILL_ENTRY_FILE}:{problem.line}: {problem.message}" for problem in document.problems]
    if (declared := document.text("name")) != name:
        says = f"names it {declared[:100]!r}" if declared else "has no name"
        warnings.append(f"{SKILL_ENTRY_FILE} {says}, but its folder is `{name}`. Some agents skip such a skill.")
    if not document.text("description"):
        warnings.append(f"{SKILL_ENTRY_FILE} has no description, so most agents will not offer it.")
    return warnings


def _files_below(top: Path) -> Iterator[str]:
    def note_unreadable(error: OSError) -> None:
        unreadable.append(os.path.relpath(os.path.join(error.filename, SKILL_ENTRY_FILE), top))

    unreadable: list[str] = []
    for parent, folders, files in os.walk(top, onerror=note_unreadable):
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        # People keep skills as links into other checkouts. A link that stays inside would list a skill twice.
        outward = [name for name in folders if not Path(os.path.realpath(f"{parent}/{name}")).is_relative_to(top)]
        for name in (*files, *(f"{name}/{SKILL_ENTRY_FILE}" for name in outward)):
            if name.lower().endswith(SKILL_ENTRY_FILE.lower()) and os.path.lexists(path := f"{parent}/{name}"):
                yield os.path.relpath(path, top)
    yield from unreadable


def _offer(source: Source, tree: GitTree | None) -> Offer:
    name = posixpath.basename(source.path or source.location).rpartition(":")[2].removesuffix(".git")
    try:
        if tree:
            content = tree.read_skill(source.path if source.kind == "git" else tree.top, str(source))
        else:
            content = read_skill_folder(Path(source.location))
        document = read_front_matter(content.entry.content, f"{source}/{SKILL_ENTRY_FILE}")
    except TerretError as refusal:
        return Offer(name, source, refusal=refusal)
    declared = document.text("name")
    if "/" in declared or "\\" in declared or declared in (".", ".."):
        problem = f"{source} calls itself {declared[:100]!r}, which is a path."
        return Offer(name, source, refusal=TerretError("bad-name", problem, "Ask its author to correct the name."))
    name = declared if NAME.fullmatch(declared) else name
    warnings = [*entry_warnings(name, document), *(f"{path} is left out." for path in content.left_out)]
    return Offer(name, source, content, document.text("description"), _one_line(document.version), tuple(warnings))


def _one_line(text: str) -> str:
    return "".join(character for character in text[:100] if character.isprintable())
