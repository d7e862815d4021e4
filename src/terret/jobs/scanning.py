"""Passing a log's lines to the readers that know them.

The patterns of all readers are joined into one, so a line that none of them wants never reaches Python code.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from terret.jobs.logtext import MAX_LINE, shapes_in, without_prefixes, without_trailing_spaces
from terret.jobs.results import Results

Rule = tuple[str, Callable[..., None]]
"""A pattern for the start of one line, after its indentation, and what to call with the `Line` and each group.

The first rule that matches gets the line, with those that begin with `FILE` tried last.
A pattern treats all digits alike, and never matches a line feed.
"""

FILE = r"((?:[A-Za-z]:(?=[\\/]))?[^\n:]++)"
"""A path up to the next colon."""
NUMBER = r"(\d{1,9})"

_FLAGS = re.MULTILINE | re.ASCII
_BEHIND = 64 * 1024
_AHEAD = 64 * 1024
_LOOKS_PER_BLOCK = 100_000


class Reader(Protocol):
    """Reads one tool's output in one log, and adds what it finds to `results`."""

    results: Results

    def rules(self) -> Sequence[Rule]: ...

    def finish(self) -> None:
        """Called at the end of the log, which may have been cut short."""


class BaseReader:
    def __init__(self, results: Results) -> None:
        self.results = results

    def finish(self) -> None:
        pass


@dataclass(slots=True)
class _Window:
    text: str
    looks: int
    """How many more neighbouring lines readers may see. It keeps the work on any log in proportion to its size."""


class Line:
    """A line that matched, from which a reader can look at its neighbours without using them up."""

    __slots__ = ("_start", "_window", "text")

    def __init__(self, window: _Window, start: int) -> None:
        self._window = window
        self._start = start
        self.text = window.text[start : window.text.find("\n", start)]

    @property
    def indent(self) -> int:
        return indent_of(self.text)

    def after(self, limit: int, until: re.Pattern[str] | None = None) -> Iterator[str]:
        """Up to `limit` following lines, ending before one that `until` matches."""
        window, end = self._window, self._start + len(self.text)
        for _ in range(min(limit, max(window.looks, 1))):
            start, end = end + 1, window.text.find("\n", end + 1)
            text = window.text[start : min(end, start + MAX_LINE)]
            if end < 0 or (until and until.match(text)):
                return
            window.looks -= 1
            yield text

    def before(self, limit: int) -> Iterator[str]:
        """Up to `limit` earlier lines, nearest first."""
        window, start = self._window, self._start - 1
        for _ in range(min(limit, max(window.looks, 1))):
            end, start = start, window.text.rfind("\n", 0, start)
            if start < 0:
                return
            window.looks -= 1
            yield window.text[start + 1 : min(end, start + MAX_LINE)]


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip())


class Scanner:
    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = readers
        rules = [(reader, *rule) for reader in readers for rule in reader.rules()]
        located = [rule for rule in rules if rule[1].startswith(FILE)]
        self._rules = [rule for rule in rules if not rule[1].startswith(FILE)] + located
        self._compiled: dict[int, re.Pattern[str]] = {}
        # Only an empty group after each pattern is kept, to tell which one matched: every group slows every line.
        patterns = [f"{_without_groups(pattern.removeprefix(FILE))}()" for _, pattern, _ in self._rules]
        others, after_file = "|".join(patterns[: -len(located)]), "|".join(patterns[-len(located) :])
        self._pattern = re.compile(rf"\n[ \t]*+(?:{others}|{_without_groups(FILE)}(?:{after_file}))", _FLAGS)

    def scan(self, blocks: Iterable[str], watch: Callable[[str, str], None]) -> None:
        """Calls the rules for each line in order, and `watch` with each block and its shapes."""
        behind = ""
        for block, shapes, ahead in _with_lookahead(blocks):
            if self._pattern.search(shapes):
                window = _Window(f"{behind}{block}{ahead}\n", _LOOKS_PER_BLOCK)
                for match in self._pattern.finditer(window.text, len(behind), len(behind) + len(block)):
                    self._dispatch((match.lastindex or 1) - 1, Line(window, match.start() + 1))
            watch(block, shapes)
            behind = block[-_BEHIND:] if len(block) >= _BEHIND else (behind + block)[-_BEHIND:]
        for reader in self._readers:
            reader.finish()

    def _dispatch(self, index: int, line: Line) -> None:
        reader, pattern, handler = self._rules[index]
        if reader.results.speaker not in (None, reader):
            return
        if index not in self._compiled:
            self._compiled[index] = re.compile(rf"[ \t]*+{pattern}", _FLAGS)
        if match := self._compiled[index].match(line.text):
            handler(line, *match.groups())


def _with_lookahead(blocks: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    held = held_shapes = ""
    for block in blocks:
        shapes = shapes_in(block)
        if (plain := without_prefixes(shapes)) != shapes:
            block, shapes = without_prefixes(block), plain
        if " \n" in shapes or "\t\n" in shapes:  # consoles pad their lines
            block, shapes = without_trailing_spaces(block), without_trailing_spaces(shapes)
        if len(block) < _AHEAD and len(held) < 8 * _AHEAD:
            held, held_shapes = held + block, held_shapes + shapes
            continue
        if held:
            yield held, held_shapes, block[:_AHEAD]
        held, held_shapes = block, shapes
    if held:
        yield held, held_shapes, ""


def _without_groups(pattern: str) -> str:
    return re.sub(r"(\\.|\[(?:\\.|[^\]\\])*\]|\(\?)|\(", lambda token: token[1] or "(?:", pattern)
