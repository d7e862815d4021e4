"""Finding the project's own frame and the message in stack traces, for the readers that meet them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from terret.jobs.results import is_foreign


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None
    column: int | None = None


# Patterns are kept as text, so that only those a log needs are compiled.
_PYTHON_FRAME = r'[\s|E]*File "([^"]+)", line ([0-9]{1,9})\b'
_PYTEST_FRAME = r"((?:[A-Za-z]:)?[^\s:>][^:]*\.\w{1,4}):([0-9]{1,9}):(?: in \S+| [\w.]+| ?)$"
_JS_PLACE = r"(.+):([0-9]{1,9}):([0-9]{1,9})\)?(?: \{|,)?$"
_JS_END = r"\s*(?:at .*[:(]|\u276f |>? *\d+ ?\||Call log:|Error Context:|attachment #)"
_JS_FILLER = r"(?:[-+] (?:Expected|Received)(?: +[-+] \d+)?|\+ actual - expected|[\[\]{}],?|(?:Object|Array) [\[{])$"
_JAVA_FRAME = r"\s*at (?:\S+/)?([\w.$<>]+)\((\w+\.(?:java|kt|scala|groovy)):([0-9]{1,9})\)"
_JAVA_LIBRARIES = ("java.", "javax.", "jdk.", "sun.", "junit.", "org.junit.", "org.assertj.", "org.hamcrest.")


def first_own(places: Iterable[Place]) -> Place:
    return next((place for place in places if place.file and not is_foreign(place.file)), Place())


def python_place(lines: Sequence[str]) -> Place:
    """The deepest project frame of a traceback, in Python's own form or pytest's."""
    matches = (re.match(_PYTHON_FRAME, text) or re.match(_PYTEST_FRAME, text) for text in reversed(lines))
    return first_own(Place(match[1], int(match[2])) for match in matches if match)


def python_exception(lines: Sequence[str]) -> str:
    """The exception that ends the last traceback in `lines`, with the first lines of its text."""
    frames = [index for index, text in enumerate(lines) if text.startswith('  File "')]
    rest = lines[frames[-1] :] if frames else lines
    start = next((index for index, text in enumerate(rest) if text[:1].strip()), len(rest))
    return "\n".join(text for text in rest[start : start + 6] if text.strip() and not text.startswith("? "))


def js_place(lines: Iterable[str]) -> Place:
    """The innermost project frame of a V8 stack, or of Vitest's form of one."""
    return first_own(_js_frame(text.strip()) for text in lines)


def js_location(text: str) -> Place:
    match = re.match(_JS_PLACE, text)
    return Place(match[1], int(match[2]), int(match[3])) if match else Place()


def js_message(lines: Iterable[str]) -> str:
    """The text before a code frame or a stack. Of a diff, only the lines that differ are kept."""
    kept: list[str] = []
    in_diff = False
    for text in lines:
        if re.match(_JS_END, text) or len(kept) == 8:
            break
        if re.match(_JS_FILLER, text := text.strip()):
            in_diff = in_diff or text[0] in "-+"
        elif text and (not in_diff or text[0] in "-+" or "!==" in text):
            kept.append(text)
    return "\n".join(kept)


def java_place(lines: Iterable[str]) -> Place:
    matches = (re.match(_JAVA_FRAME, text) for text in lines)
    return first_own(Place(m[2], int(m[3])) for m in matches if m and not m[1].startswith(_JAVA_LIBRARIES))


def _js_frame(text: str) -> Place:
    if text.startswith("\u276f "):
        function, _, path = text[2:].partition(" ")
        return js_location(path if path and "/" not in function else text[2:])
    if not text.startswith("at "):
        return Place()
    return js_location(text.partition(" (")[2] if text.endswith((")", ") {")) else text[3:].removeprefix("async "))


def suite_error(file: str | None, lines: Sequence[str]) -> tuple[str | None, int | None, int | None, None, str]:
    """Why a JavaScript test file did not load, as the fields of an error. Compilers name the place in the message."""
    for text in map(str.strip, lines):
        if babel := re.match(r"SyntaxError: (/[^:]+): (.*) \(([0-9]{1,9}):([0-9]{1,9})\)", text):
            return babel[1], int(babel[3]), int(babel[4]), None, f"SyntaxError: {babel[2]}"
        if typed := re.match(r"([^:]+):([0-9]{1,9}):([0-9]{1,9})(?: - error|: ERROR:) (.*)", text):
            return typed[1], int(typed[2]), int(typed[3]), None, typed[4]
    place = js_place(lines)
    if not place.file:
        framed = (re.search(r"(?:╭─\[ ?|^\s*File: )([^:]+:\d+:\d+)", text) for text in lines)
        place = first_own(js_location(match[1]) for match in framed if match)
    details = next((index + 1 for index, text in enumerate(lines) if text.strip() == "Details:"), 0)
    return place.file or file, place.line, place.column, None, js_message(lines[details:])
