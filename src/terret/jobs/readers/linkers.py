"""GNU ld, gold, lld, mold and Apple's linker."""

import re
from collections.abc import Sequence

from terret.jobs.scanning import FILE, BaseReader, Line, Rule

_LINKER = r"(?:= note: )?[^\s:]*?\b(?:ld|ld\.\w+|lld|mold)(?:\.exe)?"
_COMPLAINT = r"((?:undefined reference to|multiple definition of) .*)"


class LinkerReader(BaseReader):
    def rules(self) -> Sequence[Rule]:
        return [
            (rf"{FILE}(:(?:[^\n:]++:){{0,4}}?) {_COMPLAINT}", self._gnu),
            (rf"{FILE}(?:(?<=ld)|(?<=ld\.gold)|(?<=ld\.bfd)): (.*)", self._message),
            (rf"= note: ({_LINKER}): (?!.*(?:undefined reference|multiple definition))(.*)", self._message),
            (r'("[^"\n]+"), referenced from:$', self._apple),
        ]

    def _gnu(self, line: Line, start: str, where: str, message: str) -> None:
        """With debugging information the place ends in a line number, and without it in a section's offset."""
        where = re.sub(rf"^{_LINKER}: ", "", start + where).removesuffix(" error:")
        place = re.search(r"(?:^|:)([^:]+)(?::([0-9]{1,9}))(?::\(.*\))?:$", where)
        place = place or re.search(r"(?:^|:)([^:]+\.(?:c|cc|cpp|cxx|s|S)):()(?:\(|function )", where)
        self.results.error(place[1] if place else None, place[2] if place else None, None, None, message)

    def _message(self, line: Line, program: str, message: str) -> None:
        if not re.fullmatch(_LINKER, program) or message.endswith(":") or message.startswith(("NOTE", "note")):
            return
        if "warning: " in message:
            self.results.warnings += 1
            return
        message = message.removeprefix("error: ")
        notes = "\n".join(line.after(30, re.compile(r"(?!\s*>>>)")))
        pattern = r">>> (?:referenced by|defined at) ([^:\n]+):([0-9]{1,9})(?: \((.+):\d+\))?"
        places = [(full or file, row) for file, row, full in re.findall(pattern, notes)]
        for file, row in places or [(None, None)]:
            self.results.error(file, row, None, None, message)

    def _apple(self, line: Line, symbol: str) -> None:
        self.results.error(None, None, None, None, f"undefined symbol {symbol}, in {next(line.after(1), '').strip()}")
