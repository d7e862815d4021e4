"""The blocks of a Markdown text, by line.

Most pages of a hub hold only headings, paragraphs, shallow lists, tables and fences. `plain_outline` reads those
much faster than markdown-it, and gives up at the first line that could be anything else.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Kind = Literal["prose", "heading", "fence", "indented", "definition", "html"]

_KINDS: dict[str, Kind] = {
    "paragraph_open": "prose",
    "tr_open": "prose",
    "heading_open": "heading",
    "fence": "fence",
    "code_block": "indented",
    "definition": "definition",
    "html_block": "html",
}
# How a line may begin if it is sure to be text: not with a marker, nor as a link's definition.
_TEXT = r"""(?:[^\W\d_]|[("'/@]|`{1,2}[^`]|[*_]{1,2}[^\s*_]|\d+(?![\d.)])|\[[^\]\\]*\][^:])"""
_LINE = re.compile(
    rf"(?P<item>(?: {{0,3}}[-*+]|\d\.) ){_TEXT}|(?P<indent> {{0,3}}){_TEXT}"
    r"|(?P<level>#{1,6}) +(?P<title>[^\s#](?:.*[^\s#])?) *$|```(?P<info>[\w+-]*) *$"
)
_ROW = re.compile(r"\|[^\\]+\| *")
_RULER = re.compile(r"\|(?: *:?-+:? *\|)+ *")
_FENCE_END = re.compile(r" {0,3}```+[ \t]*")


class Part(NamedTuple):
    kind: Kind
    first: int
    end: int
    """Lines are counted from 0, and `end` is the one after the last."""
    detail: str = ""
    """A heading's level, or a fence's info string."""
    content: str = ""
    """Of a heading or of code."""


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"inline_definitions": True}).enable(["table", "strikethrough"])


def full_outline(text: str) -> list[Part]:
    tokens: list[Token] = []
    parser().block.parse(text, parser(), {}, tokens)
    parts = []
    for index, token in enumerate(tokens):
        if token.map and (kind := _KINDS.get(token.type)):
            if kind == "heading":
                parts.append(Part(kind, *_lines(token), token.tag[1], tokens[index + 1].content))
            else:
                parts.append(Part(kind, *_lines(token), token.info, "" if kind == "html" else token.content))
    return parts


def plain_outline(text: str) -> list[Part] | None:
    """What `full_outline` would return, or None."""
    lines = text.split("\n")
    parts: list[Part] = []
    number, in_list = 0, False
    while number < len(lines):
        line, number = lines[number], number + 1
        if not line.strip(" "):
            continue
        if not (match := _LINE.match(line)):
            if not (rows := _table(lines, number - 1)):
                return None
            parts += rows
            number, in_list = max(rows[-1].end, number + 1), False
            continue
        goes_on = bool(parts) and parts[-1].kind == "prose" and parts[-1].end == number - 1
        if match["level"]:
            parts.append(Part("heading", number - 1, number, str(len(match["level"])), match["title"]))
        elif match["info"] is not None:
            end = next((at for at in range(number, len(lines)) if _FENCE_END.fullmatch(lines[at])), None)
            if end is None:
                return None
            parts.append(Part("fence", number - 1, end + 1, line[3:], "\n".join([*lines[number:end], ""])))
            number = end + 1
        elif goes_on and not match["item"]:
            parts[-1] = Part("prose", parts[-1].first, number)
            continue
        elif goes_on and not in_list and line[0] in "023456789":  # only `1.` starts a list in a paragraph
            return None
        else:
            parts.append(Part("prose", number - 1, number))
        in_list = bool(match["item"])
    return parts


def _table(lines: list[str], first: int) -> list[Part]:
    """The rows of a table that stands between blank lines and has a bar at both ends of each row, or none."""
    end = next((at for at in range(first, len(lines)) if not lines[at].strip(" ")), len(lines))
    rows = lines[first:end]
    if len(rows) < 2 or (first and lines[first - 1].strip(" ")) or not all(map(_ROW.fullmatch, rows)):
        return []
    if not _RULER.fullmatch(rows[1]) or len({row.count("|") for row in rows}) > 1:
        return []
    return [Part("prose", at, at + 1) for at in range(first, end) if at != first + 1]


def _lines(token: "Token") -> tuple[int, int]:
    first, end = token.map or (0, 0)
    return first, end
