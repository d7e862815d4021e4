"""What a design and a plan must hold, as the hub's own DESIGNS.md and PLANS.md say, and reading those parts."""

import datetime
import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from terret.hub.layout import DESIGNS_FILE, DESIGNS_FOLDER, PLANS_FILE, PLANS_FOLDER, in_hub_folder
from terret.hub.shipped import shipped_text
from terret.hub.tree import Tree
from terret.skills.front_matter import read_front_matter

if TYPE_CHECKING:
    from markdown_it.token import Token

Kind = Literal["design", "plan"]
TEMPLATE_FILES: dict[Kind, str] = {"design": DESIGNS_FILE, "plan": PLANS_FILE}
FOLDERS: dict[Kind, str] = {"design": DESIGNS_FOLDER, "plan": PLANS_FOLDER}

_FILE_NAME = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)-[a-z0-9]+(?:-[a-z0-9]+)*-(?P<kind>design|plan)\.md")
_NUMBER = re.compile(r"(\d+)[.)]?\s+")
_MILESTONE = re.compile(r"\W*Milestone\s+(?P<number>\d[\w.]*?)[.:]?(?:[\s*:\u2013\u2014-]+(?P<title>.*))?", re.I)
_NO_BREAK_HEADING = re.compile(r"^(#{1,6})\xa0", re.M)  # many Mac keyboards type it after a `#`
_CODE_BLOCK = re.compile(r"^[ \t]*(```|~~~).*?^[ \t]*\1", re.M | re.S)
_ITEM = re.compile(r"[*+-][ \t]")
_LABEL = re.compile(r"^(?:[*+-][ \t]+|#+[ \t]+)?(?:\*\*(?P<bold>[^*\n]+)\*\*:?|(?P<plain>[\w &/]+)(?::|$))", re.M)


@dataclass(frozen=True)
class Section:
    title: str
    line: int
    text: str
    """All below the heading, up to the next one of its level or above."""


@dataclass(frozen=True)
class Milestone:
    number: str
    title: str
    line: int
    text: str
    steps: str
    """What follows its label for steps, or nothing if it has none. So is `validation`."""
    validation: str


@dataclass(frozen=True)
class Template:
    kind: Kind
    path: str | None
    """None for the shipped one."""
    text: str
    """The whole file, with its guidance."""
    skeleton: str
    """The document to fill in."""
    fields: tuple[str, ...]
    sections: tuple[str, ...]

    def missing_sections(self, text: str) -> list[str]:
        """A heading may add words to the template's, drop its number, or keep its number and first word."""
        titles = [section.title for section in sections(text)]
        return [wanted for wanted in self.sections if not any(_is_same_section(wanted, title) for title in titles)]


def load_template(root: Path, kind: Kind, *folders: str | None) -> Template:
    """From the first of `folders` (a hub's `_agents`, then its layer) that has the file, else the shipped one.

    The skeleton is the file's first fenced block with headings, or the file itself if it starts with front matter.
    A file with no skeleton requires nothing. Raises TerretError if the file cannot be read.
    """
    tree, name = Tree(root), TEMPLATE_FILES[kind]
    path = next((f"{folder}/{name}" for folder in folders if folder and tree.has(f"{folder}/{name}")), None)
    text = tree.read_text(path) if path else shipped_text(f"layer/{name}")
    blocks = [
        token.content for token in _tokens(text) if token.type == "fence" and token.info in ("markdown", "md", "")
    ]
    skeleton = next((block for block in blocks if sections(block)), text if text.startswith("---") else "")
    fields = tuple(read_front_matter(skeleton.encode(), name).field_lines)
    return Template(kind, path, text, skeleton, fields, tuple(section.title for section in sections(skeleton)))


def document_kind(path: str) -> Kind | None:
    """What a file is by its place: Markdown directly in a hub's or a layer's `designs/` or `plans/`, but no README."""
    *folders, name = path.split("/")
    if not in_hub_folder(path) or not name.endswith(".md") or name in ("README.md", "AGENTS.md"):
        return None
    if len(folders) < 2 or folders[-2] not in ("_agents", "_harness"):
        return None
    return next((kind for kind, folder in FOLDERS.items() if folders[-1] == folder), None)


def date_in_name(name: str, kind: Kind) -> datetime.date | None:
    """The date of a file named `YYYY-MM-DD-name-KIND.md`, or None if it is not named so."""
    match = _FILE_NAME.fullmatch(name)
    try:
        return datetime.date.fromisoformat(match["date"]) if match and match["kind"] == kind else None
    except ValueError:
        return None


def file_name(kind: Kind, topic: str, date: datetime.date) -> str:
    """From the first sentence of the topic that has Latin letters or digits, which is all that a name may hold."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", topic.casefold()) if not unicodedata.combining(c))
    sentences = (re.findall(r"[a-z0-9]+", sentence) for sentence in re.split(r"[.?!]\s|\n", plain))
    words = next(filter(None, sentences), ["untitled"])[:8]
    return f"{date.isoformat()}-{'-'.join(words)[:80].rstrip('-')}-{kind}.md"


def status_of(text: str) -> str:
    return re.sub(r"[ _]", "-", read_front_matter(text.encode(), "the document").text("status").lower())


def with_fields(text: str, fields: Mapping[str, str]) -> str:
    """Sets keys of the front matter, and leaves its other lines as they are. Unclosed front matter is left alone."""
    matter, lines = read_front_matter(text.encode(), "the document"), text.split("\n")
    if matter.body_line == 1 and matter.problems:
        return text
    head = lines[: matter.body_line - 1] or ["---", "---"]
    block = "".join(f"{line}\n" for line in head[:-1])
    for key, value in fields.items():
        line = f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
        first, *others = re.split(rf"^[\"']?{key}[\"']?[ \t]*:.*\n(?:[ \t].*\n)*", block, flags=re.M)
        block = first + line + "".join(others)
    return block + "\n".join([head[-1], *lines[matter.body_line - 1 :]])


def sections(text: str, level: int = 2) -> list[Section]:
    """The sections of a whole file, front matter included, whose headings are of this level."""
    matter = read_front_matter(text.encode(errors="replace"), "the document")
    lines, tokens = matter.body.split("\n"), _tokens(_NO_BREAK_HEADING.sub(r"\1 ", matter.body))
    headings = [
        (int(token.tag[1]), token.map, tokens[at + 1].content)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and token.level == 0 and int(token.tag[1]) <= level
    ]
    ends = [*(span[0] for _, span, _ in headings[1:]), len(lines)]
    return [
        Section(title, span[0] + matter.body_line, "\n".join(lines[span[1] : end]).strip("\n"))
        for (depth, span, title), end in zip(headings, ends, strict=False)
        if depth == level
    ]


def milestones(text: str) -> list[Milestone]:
    """The `### Milestone N: title` sections of a plan, in order."""
    found = []
    for section in sections(text, level=3):
        if match := _MILESTONE.fullmatch(section.title):
            steps, validation = _labelled(section.text, "steps"), _labelled(section.text, "validation|acceptance|verif")
            title = (match["title"] or "").strip("* ")
            found.append(Milestone(match["number"], title, section.line, section.text, steps, validation))
    return found


def _labelled(text: str, word: str) -> str:
    """The text from the label that holds `word` to the next one. Code has none, and a list belongs to its lead-in."""
    prose = _CODE_BLOCK.sub(lambda block: "." * len(block[0]), text)
    labels = [m for m in _LABEL.finditer(prose) if m["bold"] or m[0].startswith("#") or _is_plain_label(m[0])]
    for at, label in enumerate(labels):
        if re.search(word, label[0], re.I):
            ends = (other.start() for other in labels[at + 1 :] if _ITEM.match(label[0]) or not _ITEM.match(other[0]))
            return text[label.end() : next(ends, None)].strip()
    return ""


def _is_plain_label(text: str) -> bool:
    return bool(re.fullmatch(r"(?:[*+-]\s+)?(?:\w+ )?(?:steps|validation|verification)[\w &/]{0,20}:", text, re.I))


def _is_same_section(wanted: str, title: str) -> bool:
    (wanted_number, wanted_words), (number, words) = _split_title(wanted), _split_title(title)
    if not wanted_words:
        return wanted == title
    return set(wanted_words) <= set(words) or (
        bool(number) and number == wanted_number and words[:1] == wanted_words[:1]
    )


def _split_title(title: str) -> tuple[str, list[str]]:
    number = _NUMBER.match(title)
    words = re.findall(r"[^\W_]+", title[number.end() if number else 0 :].lower())
    return number[1] if number else "", [word for word in words if word != "and"]


def _tokens(text: str) -> "list[Token]":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline").parse(text)
