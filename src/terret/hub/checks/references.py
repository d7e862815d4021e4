"""Links, their anchors, and `@path` imports."""

import os
import posixpath
import re
from collections.abc import Iterator

from terret.base.errors import TerretError
from terret.hub.bridges import BRIDGE_FILES
from terret.hub.checks.listing import Listing
from terret.hub.checks.pages import Edit, Fault, Page, fault
from terret.hub.checks.wording import is_example, is_placeholder, is_under_example_heading, may_be_absent
from terret.hub.layout import folders_down_to
from terret.hub.links import MAX_CLIMB, Target, link_to, resolve_link
from terret.hub.markdown import Link, Markdown, parse_markdown

# From a file's page on GitHub, `../../issues` is the repository's issues.
_FORGE_PAGE = re.compile(
    r"(?:\.\./)+(?:-/)?(?:issues|pulls?|wikis?|discussions|releases|actions|security|projects|milestones?|labels|tags"
    r"|commits?|compare|tree|blob|raw|graphs|settings|merge_requests)(?:[/?#]|$)"
)
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[A-Za-z][\w-]*)+")
_HOST = re.compile(r"(?:www\.[\w.-]+|[\w.-]+\.(?:com|org|net|io|dev|ai|app|edu|gov)|localhost|go|b)(?::\d+)?(?:/|$)")
_POSITION = re.compile(r":\d+(?:[-:]\d+)?$")
_BUILT_IN_ANCHOR = re.compile(r"top|readme|l\d+(?:c\d+)?(?:-l?\d+(?:c\d+)?)?|\d+|.*:~:.*|fn(?:ref)?[-:].*")
_GENERATED_HEADINGS = re.compile(r"^\s*(?:--8<--|::: ?\w+\.|\{%|\{!|\{\{|```\{|<!--\s*@?include|import .* from )", re.M)
_AT_PATH = re.compile(r"(?<![^\s(])@((?:\\ |[\w./~-])*[\w/])(?![\w/<{$*@-]|\.[\w<{*])")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_SITE_ENDINGS = (".md", ".mdx", ".rst", "/index.md", "/index.mdx")


class References:
    def __init__(self, listing: Listing, pages: dict[str, Page]) -> None:
        self._listing = listing
        self._pages = pages
        self._others: dict[str, Markdown | None] = {}

    def check(self, page: Page) -> Iterator[Fault]:
        for link in page.markdown.links:
            target = resolve_link(page.path, link.target)
            if target is None:
                continue
            if target.path.split("/")[0] == ".." or not self._listing.exists(target.path):
                yield from self._missing(page, link, target)
                continue
            if target.fragment and target.path.endswith((".md", ".markdown")):
                yield from self._anchor(page, link, target)
            if page.in_hub and target.climb > MAX_CLIMB:
                edit = _retarget(page, link, target.path)
                message = f"{link.target} climbs {target.climb} folders. Write {edit.text}."
                yield fault("deep-link", page.path, link.line, message, edit=edit)
        if "@" in page.text and (page.in_hub or page.kind == "rules"):
            yield from self._at_paths(page)

    def _missing(self, page: Page, link: Link, target: Target) -> Iterator[Fault]:
        written = re.split("[#?]", link.target)[0]
        if _FORGE_PAGE.match(link.target) or _EMAIL.fullmatch(written) or is_placeholder(written):
            return
        if target.path.split("/")[0] == "..":
            message = f"{link.target} leads out of the repository."
            yield fault("broken-link", page.path, link.line, message, certain=False)
            return
        if self._listing.is_opaque(target.path) or self._is_served(page, written, target):
            return
        certain = _is_certain(page, link, written)
        message, edit = f"{link.target} leads nowhere: there is no {target.path}.", None
        if other_case := self._in_other_case(target.path):
            edit = _retarget(page, link, other_case)
        elif elsewhere := self._from_another_folder(page, written):
            # An agent tries its working folder too, so it may well find the file.
            edit, certain = _retarget(page, link, elsewhere), certain and page.in_hub
        elif _HOST.match(written):
            message, certain = f"{link.target} is read as a path. Start it with https://.", False
        elif len(namesakes := self._listing.ending_with(posixpath.basename(target.path))) == 1:
            message += f" Did it move to {namesakes[0]}?"
        if edit:
            message += f" Write {edit.text}."
        ignored = () if edit else (target.path,)
        edit = None if is_example(page, link.start) else edit
        yield fault("broken-link", page.path, link.line, message, certain=certain, edit=edit, unless_ignored=ignored)

    def _is_served(self, page: Page, written: str, target: Target) -> bool:
        """Whether an editor (`a.py:12`) or a documentation site (`/guide/start`) can follow the link."""
        if _POSITION.search(target.path) and self._listing.exists(_POSITION.sub("", target.path)):
            return True
        stem = target.path.removesuffix(".html")
        if page.in_hub or posixpath.splitext(stem)[1]:
            return False
        find = self._listing.ending_with if written.startswith("/") else self._listing.exists
        return any(find(stem + ending) for ending in _SITE_ENDINGS)

    def _in_other_case(self, path: str) -> str | None:
        found = ""
        for part in path.split("/"):
            if not self._listing.exists(posixpath.join(found, part)):
                try:
                    names = [name for name in self._listing.tree.names(found) if name.lower() == part.lower()]
                except TerretError:
                    return None
                if len(names) != 1:
                    return None
                part = names[0]
            found = posixpath.join(found, part)
        return found if found != path else None

    def _from_another_folder(self, page: Page, written: str) -> str | None:
        """Where a link leads that was written from the root, from its skill's folder, or with backslashes."""
        written = written.replace("\\", "/")
        bases = {"", page.folder, page.skill_folder or ""}
        # A bare README.md that is gone from here was not meant to be the root's.
        if "/" not in written.removeprefix("./"):
            return None
        targets = [resolve_link(posixpath.join(base, "_"), written.lstrip("/")) for base in bases]
        found = {t.path for t in targets if t and not t.path.startswith("..") and self._listing.exists(t.path)}
        return found.pop() if len(found) == 1 else None

    def _anchor(self, page: Page, link: Link, target: Target) -> Iterator[Fault]:
        wanted = target.fragment.lower().removeprefix("user-content-")
        if _BUILT_IN_ANCHOR.fullmatch(wanted) or not (markdown := self._markdown(target.path)):
            return
        if wanted in markdown.anchors or target.fragment.lower() in markdown.anchors or is_placeholder(wanted):
            return
        message, edit = f"{target.path} has no heading #{target.fragment}.", None
        certain = _is_certain(page, link, target.path) and not _GENERATED_HEADINGS.search(markdown.text)
        # Site generators differ from GitHub only in what they do with punctuation.
        if len(alike := [name for name in markdown.anchors if _letters(name) == _letters(wanted)]) == 1:
            message, certain = f"{message} On GitHub it is #{alike[0]}.", False
            if (mark := page.text.find("#", link.start, link.end)) >= 0:
                edit = Edit(mark + 1, link.end, alike[0])
        else:
            import difflib

            close = difflib.get_close_matches(wanted[:200], sorted(markdown.anchors)[:500], 1)
            message += f" The nearest is #{close[0]}." if close else ""
        yield fault("broken-anchor", page.path, link.line, message, certain=certain, edit=edit)

    def _markdown(self, path: str) -> Markdown | None:
        if path in self._pages:
            return self._pages[path].markdown
        if path not in self._others:
            try:
                self._others[path] = parse_markdown(self._listing.tree.read_text(path))
            except TerretError:
                self._others[path] = None
        return self._others[path]

    def _at_paths(self, page: Page) -> Iterator[Fault]:
        for match in _prose_matches(page):
            name, line = match[1].replace("\\ ", " "), page.line_at(match.start())
            if is_placeholder(name) or ("/" not in name and "." not in name):
                continue
            own, *others = (
                posixpath.normpath(posixpath.join(base, name.lstrip("/")))
                for base in reversed(folders_down_to(page.folder))
            )
            found = [path for path in (own, *others) if self._listing.exists(path) and not path.startswith("..")]
            is_path = name.endswith((".md", ".mdx", ".txt")) or name.startswith(("./", "../"))
            if page.in_hub and (is_path or name.startswith("/") or (found and os.path.splitext(name)[1])):
                message = f"Only some vendors expand @{name}. Make it a link, or put it in backticks."
                yield fault("bare-at-path", page.path, line, message)
            elif is_path and own not in found and not own.startswith("..") and not self._listing.is_opaque(own):
                expands = posixpath.basename(page.path) in BRIDGE_FILES
                if expands or not found:
                    # `@scope/name/README.md` is also how a package's file is named.
                    is_scoped = re.match(r"\w[\w-]*/[\w-]+/", name) and not self._listing.named(name.split("/")[0])
                    certain = expands and not (name.startswith("/") or is_scoped or is_example(page, match.start()))
                    message = f"@{name} imports nothing: there is no {own}."
                    yield fault("broken-import", page.path, line, message, certain=certain, unless_ignored=(own,))


def _prose_matches(page: Page) -> Iterator[re.Match[str]]:
    text = page.markdown.text
    for passage in page.markdown.passages:
        if matches := list(_AT_PATH.finditer(text, passage.start, passage.end)):
            quoted = [(code.start, code.end) for code in passage.code]
            quoted += [comment.span() for comment in _COMMENT.finditer(text, passage.start, passage.end)]
            yield from (match for match in matches if not any(start <= match.start() < end for start, end in quoted))


def _is_certain(page: Page, link: Link, written: str) -> bool:
    """Whether the link is surely meant to be followed, in this repository as it is now."""
    if page.kind in ("document", "attachment") or (link.kind == "definition" and "." not in written):
        return False
    # `items[0](x)` is a link to Markdown, and `/guide/start` may be a page of a site.
    has_ending = posixpath.splitext(written)[1] not in ("", ".html")
    if not page.in_hub and not has_ending and (written.startswith("/") or "/" not in written):
        return False
    # So may an image at `/images/a.png`.
    if not page.in_hub and written.startswith("/") and link.kind in ("image", "html"):
        return False
    opening = max(page.markdown.text.rfind("[", 0, link.start), 0)
    if is_under_example_heading(page, link.line) and not page.in_hub:
        return False
    return not is_example(page, opening) and not may_be_absent(page, opening, link.end + 1)


def _retarget(page: Page, link: Link, path: str) -> Edit:
    """Changes the path, and keeps the query and the fragment as they were written."""
    address, rest = re.split(r"(?=[#?])|\Z", page.text[link.start : link.end], maxsplit=1)
    target = link_to(page.path, path)
    return Edit(link.start, link.end, target + "/" * (address.endswith("/") and not target.endswith("/")) + rest)


def _letters(anchor: str) -> str:
    return "".join(filter(str.isalnum, anchor))
