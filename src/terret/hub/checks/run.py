"""Running every check on a repository, and applying the mechanical fixes."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from terret.base.errors import TerretError
from terret.base.files import write_atomic
from terret.base.findings import Finding
from terret.base.git import find_repository
from terret.base.text import edit_text
from terret.hub.checks.conventions import check_hubs
from terret.hub.checks.foreign import read_foreign
from terret.hub.checks.history import borne_out
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Edit, Fault, Page
from terret.hub.checks.references import References
from terret.hub.checks.registries import Registries, read_registries
from terret.hub.checks.skill_files import check_persona, check_skill, check_skill_folders
from terret.hub.checks.stale_commands import StaleCommands
from terret.hub.checks.stale_paths import StalePaths, joined_by_folder
from terret.hub.checks.subjects import RULE_FILES, Subjects, is_set_aside
from terret.hub.checks.vendors import check_vendors
from terret.hub.checks.written_documents import Documents
from terret.hub.layout import MANIFESTS, find_hubs, is_within
from terret.hub.personas import read_persona
from terret.skills.folder import SKILL_ENTRY_FILE
from terret.skills.front_matter import read_front_matter

_IGNORE = re.compile(r"<!--\s*terret-ignore(?P<file>-file)?:(?P<rules>[\w\s,-]+?)-->")
# What lies here describes the project that it will become.
_TEMPLATE = re.compile(r"(?:^|/)_*(?:templates?|scaffolds?|skeletons?|boilerplates?|starters?)_*/|\{\{")


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    """By file and line."""
    files: int
    """How many were checked."""
    fixable: int
    set_aside: tuple[str, ...]
    """Rules and skills in test data or vendored code, which were not checked."""
    fixed: tuple[Finding, ...] = ()


def check_repository(folder: Path, *, fix: bool = False, ignore: Collection[str] = ()) -> Report:
    """Checks the files below `folder`, against the whole repository. With `fix`, reports what is left."""
    root = find_repository(folder).root
    if not folder.resolve().is_relative_to(root):
        raise TerretError("not-a-repository", f"{folder} is not in the work tree {root}.", "Name a folder in it.")
    scope = "/".join(folder.resolve().relative_to(root).parts)
    check = _Check(Listing(root), scope, ignore)
    fixed = check.fix() if fix else ()
    return replace(_Check(Listing(root), scope, ignore).report(), fixed=fixed) if fixed else check.report()


def check_listing(listing: Listing) -> Report:
    return _Check(listing, "", ()).report()


class _Check:
    def __init__(self, listing: Listing, scope: str, ignore: Collection[str]) -> None:
        self._listing, self._scope = listing, scope
        candidates = sorted({path for path in listing.paths if path.endswith((".md", ".mdc", *MANIFESTS))})
        self._set_aside = {path for path in candidates if is_set_aside(path, scope)}
        foreign = read_foreign(listing)
        paths = [path for path in candidates if path not in self._set_aside and not foreign.is_copy(path)]
        self._layout = find_hubs(path for path in paths if "_agents/" in path and listing.exists(path))
        registries = read_registries(listing, [path for path in paths if path.endswith(MANIFESTS)])
        listed = {path for files in registries.files.values() for path in files}
        markdown = sorted({*listed, *(path for path in paths if not path.endswith(MANIFESTS))})
        subjects = Subjects(listing, self._layout, registries.personas, registries.skills, foreign.installed)
        subjects.read(markdown)
        self._pages = subjects.pages
        self._checked = [page for page in subjects.originals() if is_within(page.path, scope)]
        self._manifests = [path for path in registries.files if is_within(path, scope)]
        faults = [
            *foreign.faults,
            *registries.faults,
            *subjects.faults,
            *(found for found in subjects.dead_skill_links() if not is_set_aside(found.finding.file, scope)),
            *self._page_faults(registries),
            *registries.unlisted(list(subjects.pages)),
            *check_skill_folders(listing, markdown, registries.skills),
            *check_hubs(listing, self._layout, subjects.pages),
            *check_vendors(listing, subjects.pages),
        ]
        self._faults = self._settled([found for found in faults if found.finding.rule not in ignore])

    def report(self) -> Report:
        names = (*RULE_FILES, SKILL_ENTRY_FILE)
        return Report(
            tuple(found.finding for found in self._faults),
            len(self._checked) + len(self._manifests),
            sum(found.edit is not None for found in self._faults),
            tuple(sorted(p for p in self._set_aside if p.endswith(names) and is_within(p, self._scope))),
        )

    def fix(self) -> tuple[Finding, ...]:
        """A file that changed since it was read is left alone."""
        fixed = []
        for path in dict.fromkeys(found.finding.file for found in self._faults if found.edit):
            page, place = self._pages[path], self._listing.tree.locate(path)
            edits = {found.edit: found.finding for found in self._faults if found.edit and found.finding.file == path}
            if place and self._listing.tree.read_bytes(path) == page.data:
                apart = _without_overlaps(edits)
                write_atomic(place, edit_text(page.data, partial(_apply, apart)))
                fixed += [edits[edit] for edit in apart]
        return tuple(fixed)

    def _page_faults(self, registries: Registries) -> Iterator[Fault]:
        references, paths = References(self._listing, self._pages), StalePaths(self._listing)
        commands, documents = StaleCommands(self._listing, paths), Documents(self._listing, self._layout)
        names = {}
        for page in self._checked:
            if page.kind == "skill":
                matter = read_front_matter(page.data, page.path)
                names[page.path] = matter.text("name")
                yield from check_skill(page, matter)
            elif page.kind == "persona":
                persona = read_persona(self._listing.tree.root, page.path)
                names[page.path] = persona.name
                yield from check_persona(page, persona)
            elif page.kind == "document":
                yield from documents.check(page)
            if page.installed:
                continue
            yield from references.check(page)
            if self._speaks_of_now(page):
                yield from paths.check(page)
                yield from commands.check(page) if page.loaded else ()
        yield from registries.duplicates(names)

    def _speaks_of_now(self, page: Page) -> bool:
        """Designs and plans speak of other times, and templates of other projects."""
        return page.kind in ("rules", "map", "skill", "persona", "prompt") and not _TEMPLATE.search(page.path)

    def _settled(self, faults: list[Fault]) -> list[Fault]:
        """Drops what is out of scope, ignored or repeated, and softens what is not the user's to mend here."""
        faults = [found for found in faults if is_within(found.finding.file, self._scope)]
        suspicions = [found for found in faults if found.if_once]
        faults = [found for found in faults if not found.if_once]
        faults += borne_out(self._listing.tree.root, suspicions, self._pages)
        ignored = self._listing.ignored({path for found in faults for path in found.unless_ignored})
        settled: dict[object, Fault] = {}
        for found in faults:
            finding, page = found.finding, self._pages.get(found.finding.file)
            if ignored.intersection(found.unless_ignored) or (page and _is_silenced(page, finding)):
                continue
            if page and page.installed:
                message = f"{finding.message} The skill is installed from elsewhere: report this to its owner."
                found = Fault(replace(finding, severity="warning", message=message))
            elif _TEMPLATE.search(finding.file[len(self._scope) :]):
                found = Fault(replace(finding, severity="warning"))
            settled.setdefault((finding, found.edit), found)
        faults = list(joined_by_folder(settled.values()))
        return sorted(faults, key=lambda found: (found.finding.file, found.finding.line, found.finding.rule))


def _is_silenced(page: Page, finding: Finding) -> bool:
    if "terret-ignore" not in page.text:
        return False
    for match in _IGNORE.finditer(page.text):
        line = page.line_at(match.start())
        if finding.rule in re.split(r"[\s,]+", match["rules"]):
            is_alone = page.line(line).strip() == match[0]
            if match["file"] or finding.line == line or (is_alone and _is_in_next_block(page, line, finding.line)):
                return True
    return False


def _is_in_next_block(page: Page, comment: int, line: int) -> bool:
    blocks = [(block.line - 1, block.line + block.text.count("\n")) for block in page.markdown.blocks]
    blocks += [(passage.line, page.line_at(passage.end - 1)) for passage in page.markdown.passages]
    first, last = min((block for block in blocks if block[0] >= comment), default=(0, 0))
    return first <= line <= last


def _without_overlaps(edits: Collection[Edit]) -> list[Edit]:
    kept: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def _apply(edits: list[Edit], text: str) -> str:
    for edit in reversed(edits):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text
