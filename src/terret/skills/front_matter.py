"""Reading Markdown with YAML front matter, as in SKILL.md. It forgives what editors and people do, and says so."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from terret.base.errors import TerretError
from terret.base.text import decode_text, encoding_of
from terret.base.yaml_text import parse_yaml

MAX_FRONT_MATTER_CHARACTERS = 64 * 1024

_OPENING = re.compile(r"(?P<before>\s*)---(?P<after>[^\S\n]*)\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)(?P<after>[^\S\n]*)(?:\n|\Z)", re.MULTILINE)
_FIELD = re.compile(r"^(?P<key>[A-Za-z_][\w.-]*)[ \t]*:", re.MULTILINE)
_PARAGRAPH = re.compile(r"\n\n(?![\w.-]+[ \t]*:)[^\s#]")
_INNER_VERSION = re.compile(r"(?<![\w.-])version[ \t]*:[ \t]*([^\s,}]+)")


@dataclass(frozen=True)
class Problem:
    """A `warning` was read as its author meant it, though other tools may not. After an `error`, fields are missing."""

    code: str
    severity: Literal["error", "warning"]
    line: int
    message: str


@dataclass(frozen=True)
class FrontMatter:
    fields: Mapping[str, object]
    body: str
    """All that follows the front matter, or the whole text if there is none, with LF line ends."""
    body_line: int
    """The line on which the body starts: 1 if there is no front matter."""
    field_lines: Mapping[str, int]
    problems: tuple[Problem, ...]
    written: Mapping[str, str] = field(default_factory=dict)
    """Each field's value before YAML read it."""

    def text(self, key: str) -> str:
        """The field as text, or nothing if it is missing, a list or a mapping."""
        value = self.fields.get(key)
        if value is None or isinstance(value, list | dict | set):
            return ""
        if not isinstance(value, str):  # YAML reads `off` as False, and `1.10` as 1.1
            value = self.written.get(key, str(value)).partition(" #")[0]
        return value.strip().encode(errors="replace").decode()

    @property
    def version(self) -> str:
        """From `version`, or else from `metadata.version`."""
        metadata = self.fields.get("metadata")
        inner = metadata.get("version") if isinstance(metadata, dict) else None
        if inner is not None and not isinstance(inner, str):
            inner = (match := _INNER_VERSION.search(self.written.get("metadata", ""))) and match[1]
        return self.text("version") or (inner or "").encode(errors="replace").decode()


def read_front_matter(data: bytes, name: str) -> FrontMatter:
    """Raises TerretError, naming `name`, only if `data` is not text. Every other fault is one of the `problems`."""
    text = decode_text(data, name)
    problems = list(_encoding_problems(data))
    opening = _OPENING.match(text)
    if not opening:
        return FrontMatter({}, text, 1, {}, tuple(problems))
    first_line = _line(text, opening.end())
    closing = _CLOSING.search(text, opening.end(), opening.end() + MAX_FRONT_MATTER_CHARACTERS)
    block = text[opening.end() : closing.start()] if closing else text[opening.end() :]
    if not _is_front_matter(block):
        return FrontMatter({}, text, 1, {}, tuple(problems))
    # With its own end missing, front matter would swallow the body up to the first horizontal rule.
    if not closing or (_PARAGRAPH.search(block) and _parse(block) is None):
        problems.append(Problem("unclosed", "error", first_line - 1, "The front matter has no closing `---` line."))
        return FrontMatter({}, text, 1, {}, tuple(problems))
    if opening["before"]:
        problems.append(Problem("late-start", "warning", 1, "White space comes before the front matter. Remove it."))
    for fence in (opening, closing):
        if fence["after"]:
            line = _line(text, fence.start("after"))
            problems.append(Problem("trailing-space", "warning", line, "White space follows `---`. Remove it."))
    entries = list(_entries(block, first_line))
    fields, faults = _read_fields(block, entries)
    lines = {entry.key: entry.line for entry in entries}
    body, body_line = text[closing.end() :], _line(text, closing.start()) + 1
    return FrontMatter(fields, body, body_line, lines, (*problems, *faults), {e.key: e.value for e in entries})


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _encoding_problems(data: bytes) -> Iterator[Problem]:
    if encoding_of(data) != "utf-8-sig" or data.startswith(b"\xef\xbb\xbf"):
        yield Problem(
            "byte-order-mark", "warning", 1, "The file starts with a byte order mark. Save it as plain UTF-8."
        )
    if b"\r" in data:
        yield Problem("line-endings", "warning", 1, "Lines end with CRLF or CR. Save the file with LF.")


def _is_front_matter(block: str) -> bool:
    """Prose between two horizontal rules is part of the body. Front matter is empty or starts with a field."""
    first = next((line for line in map(str.strip, block.split("\n")) if line and not line.startswith("#")), None)
    if first is None:
        return not block.strip()
    return bool(_FIELD.match(first)) or isinstance(_parse(block[:MAX_FRONT_MATTER_CHARACTERS]), dict)


@dataclass(frozen=True)
class _Entry:
    key: str
    line: int
    value: str
    """As written, from the colon to the next field."""


def _entries(block: str, first_line: int) -> Iterator[_Entry]:
    starts = list(_FIELD.finditer(block))
    for match, following in zip(starts, [*starts[1:], None], strict=False):
        value = block[match.end() : following.start() if following else None]
        yield _Entry(match["key"], first_line + block.count("\n", 0, match.start()), value)


def _read_fields(block: str, entries: list[_Entry]) -> tuple[dict[str, object], list[Problem]]:
    problems = list(_silent_losses(entries))
    # A description that starts on its own line and holds `: ` is valid YAML, but as a mapping.
    if isinstance(whole := _parse(block), dict) and not isinstance(whole.get("description"), dict):
        return {str(key): value for key, value in whole.items()}, problems
    # One bad field must not cost the others, so each is read on its own.
    fields: dict[str, object] = {}
    faults = []
    for entry in entries:
        parsed, is_prose = _parse(f"field:{entry.value}"), entry.key == "description"
        if isinstance(parsed, dict) and "field" in parsed and not (is_prose and isinstance(parsed["field"], dict)):
            fields[entry.key] = parsed["field"]
        elif is_prose or entry.value.partition("\n")[0].strip():
            fields[entry.key] = " ".join(entry.value.split())
            message = f"`{entry.key}` is not valid YAML text, and was read as it stands. Put its value in quotes."
            faults.append(Problem("unquoted-value", "warning", entry.line, message))
        else:
            faults.append(Problem("bad-yaml", "error", entry.line, f"`{entry.key}` is not valid YAML."))
    if block.strip() and not faults:
        faults.append(Problem("bad-yaml", "error", entries[0].line if entries else 1, "This is not valid YAML."))
    return fields, problems + faults


def _silent_losses(entries: list[_Entry]) -> Iterator[Problem]:
    """What YAML accepts while it drops text."""
    seen = set()
    for entry in entries:
        if entry.key in seen:
            yield Problem("repeated-field", "warning", entry.line, f"`{entry.key}` is set again; the last one counts.")
        seen.add(entry.key)
        if entry.key == "description" and re.match(r"[ \t]*[^\s\"'|>#][^\n]* #", entry.value):
            message = "YAML drops the description from ` #` on, as a comment. Put it in quotes."
            yield Problem("cut-by-comment", "warning", entry.line, message)


def _parse(text: str) -> object:
    """None for all that cannot be used. PyYAML fails in many ways on a value that belies its tag or escape."""
    try:
        value = parse_yaml(text, "front matter")
        str(value)  # Python refuses to print an integer of thousands of digits
    except (TerretError, AttributeError, LookupError, OverflowError, ValueError):
        return None
    return value
