"""The links, code and headings of a Markdown file, each with its place in the text.

markdown-it keeps no positions within a block, so the source of each is scanned here.
"""

import html
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal, NamedTuple

from terret.hub.outline import full_outline, parser, plain_outline

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?:[ \t]*(?:#.*)?\n)*[\w.-]+[ \t]*:(?s:.*?)\n(?:---|\.\.\.)[ \t]*(?=\n|\Z)")
_TAG = r"<[A-Za-z][\w-]*\s[^<>]*>"
_INLINE = re.compile(rf"\\.|`+|!?\[|\]\(?|<!--|{_TAG}")
_HTML = re.compile(rf"<!--.*?(?:-->|\Z)|<(pre|code|script|style)\b.*?(?:</\1>|\Z)|(?P<tag>{_TAG})", re.DOTALL | re.I)
_HTML_HEADING = re.compile(r"<h[1-6]\b[^<>]*>(.{0,500}?)</h[1-6]>", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\s(href|src|id|name)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""", re.IGNORECASE)
_SPACE = re.compile(r"[ \t]*(?:\n[ \t>]*)?")
_LINK_END = re.compile(r"""(?:\s+(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\([^()]*\)))?\s*\)""")
_PLAIN_TARGET = re.compile(r"([\w./#:?=%~+-]+)\)")
_LABEL = re.compile(r"\[(?:\\.|[^\]\\])*\]:")
_CUSTOM_ID = re.compile(r"\s*\{:?\s*#([^\s}]+)[^}]*\}$")


class Link(NamedTuple):
    target: str
    """Without angle brackets and Markdown's escapes."""
    line: int
    start: int
    end: int
    """`text[start:end]` is the target as written, inside any angle brackets or quotes."""
    kind: Literal["link", "image", "definition", "html"]


class Code(NamedTuple):
    """A code span."""

    text: str
    line: int
    start: int
    end: int
    """`text[start:end]` includes the backticks."""
    in_link: bool = False


class CodeBlock(NamedTuple):
    language: str
    text: str
    line: int
    """Of the first line of code."""


class Heading(NamedTuple):
    level: int
    source: str
    """With its inline markup."""
    line: int


class Passage(NamedTuple):
    """A paragraph, a heading or a row of a table."""

    line: int
    start: int
    end: int
    code: tuple[Code, ...]


@dataclass
class Markdown:
    text: str
    """With every offset of the source, but with blanks for the front matter and for the CR of a CRLF."""
    links: list[Link] = field(default_factory=list)
    """None comes from code, comments or front matter. A reference counts once, at its definition."""
    passages: list[Passage] = field(default_factory=list)
    blocks: list[CodeBlock] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    html_ids: list[str] = field(default_factory=list)

    @cached_property
    def anchors(self) -> frozenset[str]:
        """What may follow `#`, in lower case: GitHub's names for the headings, HTML ids, and `{#custom}` ids."""
        generated: set[str] = set()
        repeats: dict[str, int] = {}
        custom = list(self.html_ids)
        for heading in self.headings:
            name = first = slug(heading.source)
            while name in generated:
                repeats[first] = repeats.get(first, 0) + 1
                name = f"{first}-{repeats[first]}"
            generated.add(name)
            if match := _CUSTOM_ID.search(heading.source):
                custom.append(match[1])
        return frozenset({*generated, *(name.lower() for name in custom)})


def slug(heading: str) -> str:
    """GitHub's anchor for a heading: its text in lower case, without punctuation, with a hyphen for each space."""
    text = heading
    if re.search(r"[`_\[<&\\\n]", heading):
        tokens = parser().parseInline(heading)[0].children or []
        text = "".join(token.content for token in tokens if token.type in ("text", "code_inline"))
    text = re.sub(r"\[([^\]]*)\]\[[^\]]*\]", r"\1", text).lower()
    return "".join(c for c in text if c in " -_" or unicodedata.category(c)[0] in "LMN").replace(" ", "-")


def parse_markdown(text: str) -> Markdown:
    """Reads any text, with any line ends. Offsets are into `text` itself."""
    source = text.replace("\r\n", " \n").replace("\r", "\n").replace("\0", " ").replace("\ufeff", " ")
    if match := _FRONT_MATTER.match(source):
        source = "\n".join(" " * len(line) for line in match[0].split("\n")) + source[match.end() :]
    starts = [0, *(match.end() for match in re.finditer("\n", source)), len(source)]
    document = Markdown(source)
    outline = plain_outline(source)
    for part in full_outline(source) if outline is None else outline:
        scan = _Scan(document, part.first + 1, starts[part.first], starts[part.end])
        if part.kind == "heading":
            document.headings.append(Heading(int(part.detail), part.content, scan.line))
        if part.kind in ("prose", "heading"):
            scan.prose()
        elif part.kind == "definition":
            scan.definition()
        elif part.kind == "html":
            scan.html()
        else:
            language = part.detail.strip().partition(" ")[0].lower()
            document.blocks.append(CodeBlock(language, part.content, scan.line + (part.kind == "fence")))
    return document


class _Scan:
    """Adds what one block holds to the document."""

    def __init__(self, document: Markdown, line: int, start: int, end: int) -> None:
        self.document, self.line, self.start, self.end = document, line, start, end
        self._counted = start, line

    def definition(self) -> None:
        label = _LABEL.search(self.document.text, self.start, self.end)
        if label and not label[0].startswith("[^") and (found := self._destination(label.end(), "definition")):
            self.document.links.append(found[0])

    def html(self) -> None:
        for match in _HTML.finditer(self.document.text, self.start, self.end):
            if match["tag"]:
                self._tag(match)
        for match in _HTML_HEADING.finditer(self.document.text, self.start, self.end):
            self.document.html_ids.append(slug(match[1].strip()))

    def prose(self) -> None:
        text, at = self.document.text, self.start
        spans: list[Code] = []
        open_brackets: list[re.Match[str]] = []
        unclosed: set[str] = set()
        while match := _INLINE.search(text, at, self.end):
            mark, at = match[0], match.end()
            if mark in unclosed:
                continue
            if mark[0] == "`" or mark == "<!--":
                closing = _closing(mark).search(text, at, self.end)
                if not closing:
                    unclosed.add(mark)
                    continue
                if mark != "<!--":
                    code = " ".join(text[at : closing.start()].split())
                    spans.append(Code(code, self._line(match.start()), match.start(), closing.end()))
                at = closing.end()
            elif mark in ("[", "!["):
                open_brackets.append(match)
            elif mark[0] == "]" and open_brackets:
                opening = open_brackets.pop()
                if mark == "](" and (end := self._link(opening, at)):
                    _mark_as_linked(spans, opening.start())
                    at = end
            elif mark[0] == "<":
                self._tag(match)
        self.document.passages.append(Passage(self.line, self.start, self.end, tuple(spans)))

    def _link(self, opening: re.Match[str], at: int) -> int | None:
        kind: Literal["link", "image"] = "link" if opening[0] == "[" else "image"
        if plain := _PLAIN_TARGET.match(self.document.text, at, self.end):
            self.document.links.append(Link(plain[1], self._line(at), at, plain.end(1), kind))
            return plain.end()
        found = self._destination(at, kind)
        if not found or not (end := _LINK_END.match(self.document.text, found[1], self.end)):
            return None
        self.document.links.append(found[0])
        return end.end()

    def _destination(self, at: int, kind: Literal["link", "image", "definition"]) -> tuple[Link, int] | None:
        from markdown_it.helpers import parseLinkDestination

        text = self.document.text
        start = space.end() if (space := _SPACE.match(text, at, self.end)) else at
        if start >= self.end or not (result := parseLinkDestination(text, start, self.end)).ok:
            return None
        bracket = int(text[start] == "<")
        return Link(result.str, self._line(start), start + bracket, result.pos - bracket, kind), result.pos

    def _tag(self, tag: re.Match[str]) -> None:
        for match in _ATTRIBUTE.finditer(self.document.text, tag.start(), tag.end()):
            start, end = match.span(match.lastindex or 0)
            value = html.unescape(self.document.text[start:end])
            if match[1].lower() in ("id", "name"):
                self.document.html_ids.append(value)
            elif re.match(r"<(a|img)\s", tag[0], re.IGNORECASE):
                self.document.links.append(Link(value, self._line(start), start, end, "html"))

    def _line(self, offset: int) -> int:
        """Offsets only grow, so counting goes on from the last one."""
        at, line = self._counted
        self._counted = offset, line + self.document.text.count("\n", at, offset)
        return self._counted[1]


@cache
def _closing(mark: str) -> re.Pattern[str]:
    return re.compile("-->" if mark == "<!--" else f"(?<!`)`{{{len(mark)}}}(?!`)")


def _mark_as_linked(spans: list[Code], link_start: int) -> None:
    for index in reversed(range(len(spans))):
        if (span := spans[index]).start < link_start:
            break
        spans[index] = span._replace(in_link=True)
