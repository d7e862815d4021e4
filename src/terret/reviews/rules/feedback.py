"""Reading review feedback, and finding the files that it concerns."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from terret.base.errors import TerretError
from terret.base.json_text import BadJsonError, parse_json
from terret.base.terminal import strip_escapes
from terret.hub.tree import Tree

MAX_CHARACTERS = 60_000
_QUOTED = re.compile(r"`([^`\n]{1,300})`")
_WORD = re.compile(r"[\w./\\@+-]+")


def feedback_text(text: str, name: str) -> str:
    """Findings in JSON or SARIF become a line each, and any other text stays as it is. It may be empty."""
    try:
        document = parse_json(text, name)
    except BadJsonError as error:
        if re.match(r'\s*\{\s*"', text) and not _is_json_lines(text):
            raise _bad(error.message) from None
        document = text
    if isinstance(document, dict) and set(document) == {"error"}:
        raise _bad(f"{name} holds a command's error, and no review.")
    try:
        if document in ([], {}):
            text = ""
        elif isinstance(document, dict) and "findings" in document:
            text = "\n".join(_finding_line(each) for each in document["findings"] if each.get("status") != "withdrawn")
        elif isinstance(document, dict) and {"runs", "version"} <= set(document):
            text = "\n".join(_sarif_lines(document))
    except (AttributeError, LookupError, TypeError):
        raise _bad(f"{name} holds findings in a form that is neither Terret's nor SARIF's.") from None
    if len(text) > MAX_CHARACTERS:
        message = f"{name} has {len(text):,} characters of feedback, and at most {MAX_CHARACTERS:,} are read."
        raise TerretError("file-too-large", message, "Split it, or keep only the points that come up again.")
    return strip_escapes(text).encode(errors="replace").decode().strip()


def files_named(text: str, tree: Tree, folder: str) -> list[str]:
    """The files, and the folders written with a slash, that the text names and the repository has."""
    names = dict.fromkeys([*_QUOTED.findall(text), *(word.rstrip(".") for word in _WORD.findall(text))])
    paths = {name: in_repository(name, tree, folder) for name in names if "/" in name or "." in name}
    return list(dict.fromkeys(path for name, path in paths.items() if path and re.search(r"\w", name)))


def in_repository(name: str, tree: Tree, folder: str) -> str | None:
    """The path from the root of what `name` means, be it written from there, from `folder`, or as in a diff."""
    name = re.sub(r"(?::\d+(?:[-:]\d+)?|#L\d+)$", "", name.replace("\\", "/")).removeprefix(f"{tree.root}/").lstrip("/")
    for path in map(posixpath.normpath, (name, posixpath.join(folder, name), re.sub(r"^[ab]/", "", name))):
        if not path.startswith("../") and (tree.is_file(path) or tree.is_folder(path)):
            return "" if path == "." else path
    return None


def _finding_line(finding: dict[str, Any]) -> str:
    words = [finding.get(key) for key in ("severity", "message", "fix")]
    if not finding.get("message"):
        words = [json.dumps(finding, ensure_ascii=False)]
    return _line(finding.get("file"), finding.get("line"), words)


def _sarif_lines(document: dict[str, Any]) -> Iterator[str]:
    for result in (result for run in document["runs"] or () for result in run.get("results") or ()):
        was_fault = result.get("kind") != "pass" or result.get("properties", {}).get("status") == "resolved"
        if was_fault and not result.get("suppressions"):
            place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
            file = unquote(place.get("artifactLocation", {}).get("uri", "")).removeprefix("file://")
            message = result["message"].get("text") or result["message"].get("markdown") or ""
            words = [result.get("level"), result.get("ruleId"), re.sub(r"\\([\\\[\]])", r"\1", message)]
            yield _line(file, place.get("region", {}).get("startLine"), words)


def _line(file: object, line: object, words: list[object]) -> str:
    place = f"`{file}`{f', line {line}' if line else ''}" if file else None
    return "- " + ": ".join(" ".join(str(part).split()) for part in (place, *words) if part)


def _is_json_lines(text: str) -> bool:
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    return len(lines) > 1 and all(line.startswith("{") and line.endswith("}") for line in lines)


def _bad(message: str) -> TerretError:
    return TerretError("bad-feedback", message, "Give plain text, SARIF, or what `terret review --json` prints.")
