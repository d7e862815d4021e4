"""What a person should look at before trusting a skill or an MCP server."""

import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from terret.base.text import encoding_of
from terret.skills.folder import SKILL_ENTRY_FILE, SkillFile, SkillFolder
from terret.skills.front_matter import read_front_matter
from terret.skills.records import McpServerRecord, Record
from terret.skills.risks import COMMENT, INVISIBLE, LOAD_TIME_COMMAND, RISKS, URL
from terret.skills.sources import entry_warnings

DISCLAIMER = "This review is an aid, not a guarantee. It matches known patterns; plain prose can do harm too."
MAX_MATCHES = 1000

_SCRIPT_SUFFIXES = re.compile(
    r"\.((ba|z|fi)?sh|py[cw]?|[cm]?[jt]s|rb|pl|php|lua|ps1|bat|cmd|vbs|r|go|rs|jar|exe|dll|so|dylib|wasm|mk)", re.I
)
_SCRIPT_NAMES = ("Makefile", "Dockerfile", "package.json", "justfile")
_GRANT_FIELDS = ("allowed-tools", "allowed_tools", "allowedTools", "tools", "hooks", "mcpServers", "permissionMode")
_GRANT_FILES = (".claude-plugin/plugin.json", "hooks/hooks.json", ".mcp.json", "agents/openai.yaml")
_TOOL = re.compile(r"[^\s,()]+(?:\([^)]{0,500}\))?")


@dataclass(frozen=True)
class Sighting:
    file: str
    line: int
    what: str
    text: str


@dataclass(frozen=True)
class ReviewedFile:
    path: str
    size: int
    binary: bool


@dataclass(frozen=True)
class Review:
    description: str = ""
    files: tuple[ReviewedFile, ...] = ()
    scripts: tuple[str, ...] = ()
    grants: tuple[Sighting, ...] = ()
    """What an agent would allow or start without asking."""
    urls: tuple[Sighting, ...] = ()
    invisible: tuple[Sighting, ...] = ()
    risks: tuple[Sighting, ...] = ()
    warnings: tuple[str, ...] = ()


def review(record: Record, content: SkillFolder | None) -> Review:
    if isinstance(record, McpServerRecord):
        return _review_server(record)
    assert content
    texts = {file.path: text for file in content.files if (text := text_of(file)) is not None}
    document = read_front_matter(content.entry.content, f"{record.name}/{SKILL_ENTRY_FILE}")
    grants = [
        Sighting(SKILL_ENTRY_FILE, document.field_lines.get(key, 1), key, value)
        for key in _GRANT_FIELDS
        for value in _granted(key, document.fields.get(key))
    ]
    searches = {path: _Search(path, text) for path, text in texts.items()}
    grants += searches[SKILL_ENTRY_FILE].sightings(LOAD_TIME_COMMAND, "runs when the skill loads")
    grants += [Sighting(p, 1, "agent setting", " ".join(texts[p].split())) for p in texts if p.endswith(_GRANT_FILES)]
    urls = tuple(sighting for search in searches.values() for sighting in search.urls())
    invisible = tuple(sighting for search in searches.values() for sighting in search.invisible())
    risks = tuple(sighting for search in searches.values() for sighting in search.risks())
    return Review(
        description=document.text("description"),
        files=tuple(ReviewedFile(file.path, len(file.content), file.path not in texts) for file in content.files),
        scripts=tuple(file.path for file in content.files if is_script(file)),
        grants=tuple(grants),
        urls=urls,
        invisible=invisible,
        risks=risks,
        warnings=(*entry_warnings(record.name, document), *_blind_spots(content, searches.values())),
    )


def is_script(file: SkillFile) -> bool:
    path = PurePosixPath(file.path)
    is_program = file.executable or file.content.startswith((b"#!", b"\x7fELF"))
    return is_program or path.name in _SCRIPT_NAMES or bool(_SCRIPT_SUFFIXES.fullmatch(path.suffix))


def text_of(file: SkillFile) -> str | None:
    """The file as text, or None if it is binary. One stray NUL does not keep a script or a page from being read."""
    text = file.content.decode(encoding_of(file.content), errors="replace")
    odd = text.count("\0") + text.count("\ufffd")
    is_document = file.path.lower().endswith((".md", ".txt")) or file.content.startswith(b"#!")
    return text if is_document or odd <= max(2, len(text) // 50) else None


def command_line(server: McpServerRecord) -> str:
    return server.url or shlex.join([server.command, *server.args])


def _review_server(server: McpServerRecord) -> Review:
    text, name = command_line(server), server.name
    grants = [Sighting(name, 1, "connects to" if server.url else "starts, with your rights", text)]
    grants += [Sighting(name, 1, "passes the variable", f"{key}={value}") for key, value in server.env.items()]
    grants += [Sighting(name, 1, "sends the header", f"{key}: {value}") for key, value in server.headers.items()]
    search = _Search(name, text)
    warning = "Trust covers this definition. The program or service that it names can change without it."
    return Review(
        grants=tuple(grants),
        urls=tuple(search.urls()),
        invisible=tuple(search.invisible()),
        risks=tuple(search.risks()),
        warnings=(warning,),
    )


def _granted(key: str, value: object) -> list[str]:
    if not value:
        return []
    if isinstance(value, str):
        return _TOOL.findall(value) if "tools" in key.lower() else [value]
    items = value if isinstance(value, list) else [value]
    return [item if isinstance(item, str) else json.dumps(item, default=str, skipkeys=True) for item in items]


def _blind_spots(content: SkillFolder, searches: Iterable["_Search"]) -> Iterator[str]:
    yield from (f"{path} is in the folder, but is not reviewed and no digest covers it." for path in content.left_out)
    for search in searches:
        if search.was_cut:
            yield f"{search.path} has more than {MAX_MATCHES:,} matches of one kind. Only the first are listed."
        if search.text.startswith("version https://git-lfs."):
            yield f"{search.path} is a Git LFS pointer, not the file."
        if search.path.endswith(f"/{SKILL_ENTRY_FILE}"):
            yield f"{search.path} is a skill inside the skill, and some agents load it too."


@dataclass
class _Search:
    path: str
    text: str
    was_cut: bool = False

    def sightings(self, pattern: re.Pattern[str], what: str) -> Iterator[Sighting]:
        return (Sighting(self.path, line, what, " ".join(match[0].split())) for line, match in self._matches(pattern))

    def urls(self) -> Iterator[Sighting]:
        first_lines: dict[str, int] = {}
        for line, match in self._matches(URL):
            first_lines.setdefault(match[0].rstrip(".,;:*"), line)
        for url, line in first_lines.items():
            yield Sighting(self.path, line, re.split(r"[/?#]", url + "//")[2].rpartition("@")[2].lower(), url)

    def invisible(self) -> Iterator[Sighting]:
        for line, match in self._matches(INVISIBLE):
            first, count = match[0][0], len(match[0])
            what = f"U+{ord(first):04X} {unicodedata.name(first, 'control character')}"
            # Tag characters mirror ASCII: a model reads them, and a person sees nothing.
            spelled = "".join(chr(ord(c) - 0xE0000) for c in match[0] if 0xE0020 <= ord(c) < 0xE007F)
            shown = f"spells {spelled!r}" if spelled else _around(match)
            yield Sighting(self.path, line, what + f" and {count - 1} more" * (count > 1), shown)
        if self.path.lower().endswith(".md"):
            yield from self.sightings(COMMENT, "comment, hidden when rendered")

    def risks(self) -> list[Sighting]:
        found = {
            (line, what): Sighting(self.path, line, what, _around(match))
            for what, pattern in RISKS.items()
            for line, match in self._matches(pattern)
        }
        return [found[key] for key in sorted(found)]

    def _matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        line, counted, matches = 1, 0, pattern.finditer(self.text)
        for match in islice(matches, MAX_MATCHES):
            line, counted = line + self.text.count("\n", counted, match.start()), match.start()
            yield line, match
        self.was_cut |= next(matches, None) is not None


def _around(match: re.Match[str]) -> str:
    text, start, end = match.string, match.start(), match.end()
    before, after = text[max(0, start - 60) : start].rpartition("\n")[2], text[end : end + 100].partition("\n")[0]
    return (before + match[0][:300] + after).strip(" \t\r\n")
