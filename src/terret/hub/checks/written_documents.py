"""Designs and plans, against the templates of their hub."""

import posixpath
import re
from collections.abc import Iterator

from terret.base.errors import TerretError
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Fault, Page, fault
from terret.hub.checks.wording import is_placeholder
from terret.hub.documents import TEMPLATE_FILES, Kind, Template, date_in_name, document_kind, load_template, milestones
from terret.hub.layout import Layout
from terret.hub.links import resolve_link
from terret.skills.front_matter import FrontMatter, read_front_matter

_REFRESH = re.compile(r"\b(?:hub|harness|AGENTS\.md|CODE_STRUCTURE|DEPENDENCIES\.md|_agents|terret check)", re.I)


class Documents:
    def __init__(self, listing: Listing, layout: Layout) -> None:
        self._listing = listing
        self._layout = layout
        self._templates: dict[tuple[Kind, str | None], Template | None] = {}

    def check(self, page: Page) -> Iterator[Fault]:
        if not (kind := document_kind(page.path)):
            return
        if not date_in_name(posixpath.basename(page.path), kind):
            message = f"Name a {kind} YYYY-MM-DD-name-{kind}.md, in lower case with hyphens."
            yield fault("document-name", page.path, 1, message)
        matter = read_front_matter(page.data, page.path)
        unreadable = [problem for problem in matter.problems if problem.severity == "error"]
        yield from (fault("front-matter", page.path, problem.line, problem.message) for problem in unreadable)
        if template := self._template(page, kind):
            source = template.path or "Terret's template"
            missing = {
                "front matter": [] if unreadable else [key for key in template.fields if key not in matter.fields],
                "sections": template.missing_sections(page.text),
            }
            for part, names in missing.items():
                if names:
                    message = f"This {kind} lacks {part} that {source} asks for: {', '.join(f'`{n}`' for n in names)}."
                    yield fault("document-template", page.path, 1, message, certain=template.path is not None)
        if kind == "plan":
            yield from self._design_of(page, matter)
            if template and "milestone" in template.skeleton.lower():
                yield from _milestones(page)

    def _template(self, page: Page, kind: Kind) -> Template | None:
        folders = (posixpath.dirname(page.folder), self._layout.layer_of(self._layout.hub_around(page.path)))
        folder = next((f for f in folders if f and self._listing.exists(f"{f}/{TEMPLATE_FILES[kind]}")), None)
        if (kind, folder) not in self._templates:
            try:
                self._templates[kind, folder] = load_template(self._listing.tree.root, kind, folder)
            except TerretError:  # reported for the template itself
                self._templates[kind, folder] = None
        return self._templates[kind, folder]

    def _design_of(self, page: Page, matter: FrontMatter) -> Iterator[Fault]:
        written = matter.text("design_doc")
        if not re.fullmatch(r"\S+\.md", written) or is_placeholder(written) or not resolve_link(page.path, written):
            return
        tail = re.sub(r"^(?:\.{0,2}/)+", "", written)
        if not self._listing.ending_with(tail):
            message = f"`design_doc` names {written}, which does not exist."
            yield fault("broken-link", page.path, matter.field_lines.get("design_doc", 1), message)


def _milestones(page: Page) -> Iterator[Fault]:
    found = milestones(page.text)
    if not found:
        yield fault("plan-milestone", page.path, 1, "The plan has no `### Milestone 1: TITLE` section.")
        return
    for milestone in found:
        if lacks := [name for name in ("steps", "validation") if not getattr(milestone, name)]:
            message = f"Milestone {milestone.number} has no {' and no '.join(lacks)}."
            yield fault("plan-milestone", page.path, milestone.line, message)
    if not _REFRESH.search(f"{found[-1].title}\n{found[-1].text}"):
        yield fault("plan-milestone", page.path, found[-1].line, "The last milestone should bring the hub up to date.")
