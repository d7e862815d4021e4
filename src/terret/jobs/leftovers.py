"""What there is to show of a log that no reader knows: its last lines, and those that look like errors."""

import re
from itertools import islice

from terret.jobs.logtext import shape_of
from terret.jobs.summary import Problem, shorten

_TAIL_LINES = 20
_LINE_CHARS = 200
_LIKELY_AT_EACH_END = 8
_MAX_SHAPES = 2000
_STEMS = b"err,fail,fatal,fault,exception,panic,denied,not ,no such,unable,refused,abort,timed out".split(b",")
_LIKELY = re.compile(
    r"(?i)(?<![\w/.-])(?:error|err!|fatal|fail|failed|failure|panic|aborted|segmentation fault|denied|refused|cannot"
    r"|could not|unable to|not found|no such|timed out|not ok)(?![\w/-]|\.\w)|(?-i:[a-z](?:Error|Exception)\b)"
)
_HARMLESS = re.compile(r"(?i)\b(?:no|0+|without) (?:error|fail)|(?:error|fail)\w*[=:] ?0+\b|\b(?:passed|ok)\W*$")
_CHATTER = re.compile(r"\b(?:INFO|DEBUG|TRACE|WARN|WARNING|PASSED|level=(?:info|debug))\b|\bwarning:|^\s*[✓✔]")
_PLACE = re.compile(r"(?<![\w./@:-])([\w./@-]++)(?<=[a-zA-Z])(?::|\(|, line | line )(\d{1,9})\b(?:[:,](\d{1,9})\b)?")


class Leftovers:
    def __init__(self, *, failed: bool) -> None:
        self._wants_errors = failed
        self._last_blocks = ["", ""]
        self._seen: set[str] = set()
        self._likely: list[str] = []

    def watch(self, block: str, shapes: str) -> None:
        self._last_blocks = [self._last_blocks[1], block]
        if not self._wants_errors:
            return
        fresh = [shape for shape in _lines_with_stem(shapes) if shape not in self._seen]
        first = list(islice(filter(_is_likely, fresh), _LIKELY_AT_EACH_END))
        if not first:
            return
        new = first + list(islice(filter(_is_likely, reversed(fresh)), _LIKELY_AT_EACH_END))
        wanted = {shape.encode() for shape in new}
        for line, shape in zip(block.split("\n"), shape_of(block).split(b"\n"), strict=True):
            if shape in wanted and not _HARMLESS.search(line):
                wanted.remove(shape)
                self._likely.append(shorten(line, _LINE_CHARS))
        del self._likely[_LIKELY_AT_EACH_END:-_LIKELY_AT_EACH_END]
        if len(self._seen) < _MAX_SHAPES:
            self._seen.update(shape for shape in new if len(shape) < 500)

    def likely_errors(self) -> list[Problem]:
        return [_as_problem(line) for line in dict.fromkeys(self._likely)]

    def tail(self) -> str:
        """The last lines that are not blank. Of a run that differs in figures alone, as progress does, two are kept."""
        kept: list[str] = []
        previous, repeats = "", 0
        for line in reversed("".join(self._last_blocks).rsplit("\n", 5000)[1:]):
            if not line.strip():
                continue
            words = "".join(re.findall("[A-Za-z]{3,}", line[:_LINE_CHARS]))
            repeats = repeats + 1 if words and words == previous else 0
            previous = words
            if repeats <= 2:
                kept.append("..." if repeats == 2 else _cut(line.rstrip()))
            if len(kept) == _TAIL_LINES:
                break
        return "\n".join(reversed(kept))


def _lines_with_stem(block: str) -> list[str]:
    """Many times quicker than a pattern that must be tried at every character."""
    data = block.encode()
    lowered, spans = data.lower(), set()
    for stem in _STEMS:
        end = 0
        while (found := lowered.find(stem, end)) >= 0:
            end = lowered.find(b"\n", found)
            spans.add((lowered.rfind(b"\n", 0, found) + 1, end))
    return [data[start:end].decode() for start, end in sorted(spans)]


def _is_likely(shape: str) -> bool:
    return not _CHATTER.search(shape) and bool(_LIKELY.search(shape))


def _cut(line: str) -> str:
    return line if len(line) <= _LINE_CHARS else f"{line[: _LINE_CHARS // 2]} ... {line[-_LINE_CHARS // 2 :]}"


def _as_problem(line: str) -> Problem:
    place = _PLACE.search(line)
    if not place or not re.search(r"\.[a-zA-Z]\w{0,5}$", place[1]) or re.search(r"\.(?:com|org|net|io)$", place[1]):
        return Problem(None, None, None, None, line)
    message = line[place.end() :].lstrip(":) ") if place.start() == 0 else line
    return Problem(place[1], int(place[2]), int(place[3]) if place[3] else None, None, message)
