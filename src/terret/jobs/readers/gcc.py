"""GCC, Clang, and the many tools that write `file:line:column: error: message` as they do."""

import re
from collections.abc import Sequence
from itertools import takewhile

from terret.jobs.results import Results, is_foreign
from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule
from terret.jobs.stacks import Place, first_own

_LOCATED = rf"{FILE}:{NUMBER}(?::{NUMBER})?"
_NEXT_ERROR = re.compile(r".*: (?:fatal )?(?:error|warning): |\d+ (?:errors?|warnings?).* generated")


class GccReader(BaseReader):
    """An error inside a system header is put at the project's line that led there."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._last_origin = Place()
        self._was_in_header = False

    def rules(self) -> Sequence[Rule]:
        return [
            (rf"{_LOCATED}: (?:fatal |internal compiler )?([Ee]rror|ERROR|warning)(?:\[([\w-]+)\])?: (.*)", self._read),
            (r"((?:gcc|g\+\+|cc|c\+\+|cc\d|cc\dplus|clang|clang\+\+)(?:-\d+)?: (?:fatal )?error: .*)", self._driver),
            (rf"CMake Error at {FILE}:{NUMBER}", self._cmake),
        ]

    def _read(
        self, line: Line, file: str, row: str, column: str | None, severity: str, code: str | None, message: str
    ) -> None:
        if not re.search(r"\.[A-Za-z][\w+]*$|/[A-Za-z_]\w*$|^\w*file$|^<", file):
            return  # A time of day, say.
        if severity == "warning":
            self.results.warnings += 1
            return
        place = Place(file, int(row), int(column or 0))
        if is_foreign(self.results.path(file)):
            origin = _origin(line, self._last_origin if self._was_in_header else None)
            if origin:
                is_repeat = origin[:2] == self._last_origin[:2]
                place, self._was_in_header = origin, True
                if is_repeat:
                    return
        else:
            self._was_in_header = False
        if flag := re.search(r" \[(-W[\w=+,-]+)\]$", message):
            code, message = flag[1], message[: flag.start()]
        self.results.error(*place, code, message, weak=line.indent > 0)
        self._last_origin = place

    def _driver(self, line: Line, message: str) -> None:
        if "linker command failed" not in message:
            self.results.error(None, None, None, None, message)

    def _cmake(self, line: Line, file: str, row: str) -> None:
        self.results.error(file, row, None, None, " ".join(map(str.strip, line.after(3, re.compile(r"\S|$")))))


def _origin(line: Line, previous: Place | None) -> Place | None:
    """GCC names the instantiations before the error, Clang after it, and both leave them out if they are unchanged."""
    before = list(takewhile(lambda text: not _NEXT_ERROR.match(text), line.before(200)))[::-1]
    after = list(line.after(300, _NEXT_ERROR))
    included = _named(before, rf"(?:In file included|\s+) from {_LOCATED}")
    return (
        _named(before, rf"{_LOCATED}: +(?:recursively )?(?:required|in .constexpr. expansion)")
        or _named(after, rf"{_LOCATED}: note: (?:in instantiation|in expansion|in call to|.*requ(?:est|ir)ed here)")
        or _named(before, rf"\s*inlined from .* at {_LOCATED}")
        or (included if included and not (previous and previous.file == included.file) else previous)
    )


def _named(lines: list[str], pattern: str) -> Place | None:
    matches = filter(None, (re.match(pattern, text) for text in lines))
    place = first_own(Place(match[1], int(match[2]), int(match[3] or 0)) for match in matches)
    return place if place.file else None
