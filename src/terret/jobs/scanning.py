"""Passing a log's lines to the readers that know them.

The patterns of all readers are joined into one, so a line that none of them wants never reaches Python code.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from terret.jobs.logtext import MAX_LINE, shapes_in, without_prefixes
from terret.jobs.results import Results

Rule = tuple[str, Callable[..., None]]
"""A pattern for the start of one line, after its indentation, and what to call with the `Line` and each group.

The first rule that matches gets the line. A pattern treats all digits alike, and never matches a line feed.
"""

FILE = r"((?:[A-Za-z]:(?=[\\/]))?[^\n:]++)"
"""A path up to the next colon."""
NUMBER = r"(\d{1,9})"

_BEHIND = 64 * 1024
_AHEAD = 64 * 1024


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


class Line:
    """A line that matched, from which a reader can look at its neighbours without using them up."""

    __slots__ = ("_start", "_window")

    def __init__(self, window: str, start: int) -> None:
        self._window = window
        self._start = start

    @property
    def text(self) -> str:
        return self._window[self._start : self._window.find("\n", self._start)]

    @property
    def indent(self) -> int:
        return indent_of(self.text)

    def after(self, limit: int, until: re.Pattern[str] | None = None) -> Iterator[str]:
        """Up to `limit` following lines, ending before one that `until` matches."""
        end = self._window.find("\n", self._start)
        for _ in range(limit):
            start, end = end + 1, self._window.find("\n", end + 1)
            text = self._window[start : min(end, start + MAX_LINE)]
            if end < 0 or (until and until.match(text)):
                return
            yield text

    def before(self, limit: int) -> Iterator[str]:
        """Up to `limit` earlier lines, nearest first."""
        start = self._start - 1
        for _ in range(limit):
            end, start = start, self._window.rfind("\n", 0, start)
            if start < 0:
                return
            yield self._window[start + 1 : min(end, start + MAX_LINE)]


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip())


class Scanner:
    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = readers
        patterns = []
        self._handlers: dict[int | None, tuple[Reader, Callable[..., None], range]] = {}
        first = 1
        for reader, (pattern, handler) in ((each, rule) for each in readers for rule in each.rules()):
            # An empty group after each pattern tells which one matched.
            last = first + _count_groups(pattern)
            patterns.append(f"{pattern}()")
            self._handlers[last] = reader, handler, range(first, last)
            first = last + 1
        self._pattern = re.compile(rf"\n[ \t]*+(?:{'|'.join(patterns)})", re.MULTILINE | re.ASCII)
        assert self._pattern.groups == first - 1

    def scan(self, blocks: Iterable[str], watch: Callable[[str, str], None]) -> None:
        """Calls the rules for each line in order, and `watch` with each block and its shapes."""
        behind = ""
        for block, shapes, ahead in _with_lookahead(blocks):
            if self._pattern.search(shapes):
                window = f"{behind}{block}{ahead}\n"
                for match in self._pattern.finditer(window, len(behind), len(behind) + len(block)):
                    reader, handler, groups = self._handlers[match.lastindex]
                    if reader.results.speaker in (None, reader):
                        handler(Line(window, match.start() + 1), *map(match.group, groups))
            watch(block, shapes)
            behind = block[-_BEHIND:] if len(block) >= _BEHIND else (behind + block)[-_BEHIND:]
        for reader in self._readers:
            reader.finish()


def _with_lookahead(blocks: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    held = held_shapes = ""
    for block in blocks:
        shapes = shapes_in(block)
        if (plain := without_prefixes(shapes)) != shapes:
            block, shapes = without_prefixes(block), plain
        if len(block) < _AHEAD and len(held) < 8 * _AHEAD:
            held, held_shapes = held + block, held_shapes + shapes
            continue
        if held:
            yield held, held_shapes, block[:_AHEAD]
        held, held_shapes = block, shapes
    if held:
        yield held, held_shapes, ""


def _count_groups(pattern: str) -> int:
    """Quicker than compiling each pattern a second time."""
    return sum(token == "(" for token in re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\?|\(", pattern))
