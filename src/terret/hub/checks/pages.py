"""A Markdown file under check, and the faults found in it."""

import bisect
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from terret.base.findings import Finding
from terret.base.text import decode_text, encoding_of
from terret.hub.checks.catalogue import RULES
from terret.hub.links import resolve_link
from terret.hub.markdown import Markdown, Passage, parse_markdown

Kind = Literal["rules", "map", "skill", "persona", "prompt", "attachment", "document", "other"]
"""A `map` is a hub's CODE_STRUCTURE.md or DEPENDENCIES.md, a `prompt` lies in a vendor's folder, an `attachment` is
other Markdown in a skill, and a `document` is a design or a plan."""


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


class Once(NamedTuple):
    """That one of these paths existed and, if there is a pattern, that its text matched it."""

    paths: tuple[str, ...]
    pattern: str = ""


@dataclass(frozen=True)
class Fault:
    finding: Finding
    edit: Edit | None = None
    unless_ignored: tuple[str, ...] = ()
    """If git ignores one of these paths, it is made by a build or kept by each user, and this is no fault."""
    if_once: Once | None = None
    """Makes it a suspicion, which counts only if this was so when its line was written."""
    folder: str = ""
    """For a stale path, as written: the first folder on its way that is missing too, or else its own."""


def fault(
    rule: str,
    file: str,
    line: int,
    message: str,
    *,
    certain: bool = True,
    edit: Edit | None = None,
    unless_ignored: tuple[str, ...] = (),
    if_once: Once | None = None,
) -> Fault:
    finding = Finding(rule, RULES[rule][0] if certain else "warning", file, line, message)
    return Fault(finding, edit, unless_ignored, if_once)


@dataclass
class Page:
    path: str
    """Where the file really is, past any symbolic link."""
    kind: Kind
    data: bytes
    in_hub: bool = False
    """The hub's conventions apply."""
    loaded: bool = True
    """Agents read it where it lies. A skill that a repository only publishes is about other projects."""
    installed: bool = False
    """It came from elsewhere, and an edit would count as tampering."""
    skill_folder: str | None = None

    def __post_init__(self) -> None:
        decode_text(self.data, self.path)
        self.text = self.data.decode(encoding_of(self.data))
        """With its own line ends, so that offsets suit an edit."""

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @cached_property
    def markdown(self) -> Markdown:
        return parse_markdown(self.text)

    @cached_property
    def linked_paths(self) -> list[str]:
        return [found.path for link in self.markdown.links if (found := resolve_link(self.path, link.target))]

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self.line_starts, offset)

    def line(self, number: int) -> str:
        """Without its end. A line that the file lacks is empty."""
        if not 0 < number <= len(self.line_starts):
            return ""
        end = self.line_starts[number] if number < len(self.line_starts) else None
        return self.text[self.line_starts[number - 1] : end].rstrip("\r\n")

    def section_at(self, line: int) -> str:
        """The text between the headings around `line`, and the introduction of each section that holds it."""
        headings = self.markdown.headings
        bounds = [0, *(self.line_starts[heading.line - 1] for heading in headings), len(self.text)]
        parts, level = [], 7
        for index in reversed(range(bisect.bisect_right(headings, line, key=lambda heading: heading.line))):
            if headings[index].level < level:
                level = headings[index].level
                parts.append(self.text[bounds[index + 1] : bounds[index + 2]])
        return "\n".join(parts) or self.text[: bounds[1]]

    def passage_at(self, offset: int) -> Passage | None:
        passages = self.markdown.passages
        index = bisect.bisect_right(passages, offset, key=lambda passage: passage.start) - 1
        return passages[index] if index >= 0 and offset < passages[index].end else None
