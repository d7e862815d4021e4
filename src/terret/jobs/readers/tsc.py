"""The TypeScript compiler, plain and with `--pretty`."""

import re
from collections.abc import Sequence

from terret.jobs.results import Results
from terret.jobs.scanning import FILE, NUMBER, Line, Rule

_PLAIN = re.compile(r"(.+)\(([0-9]{1,9}),([0-9]{1,9})\)")


class TscReader:
    def __init__(self, results: Results) -> None:
        self._results = results

    def rules(self) -> Sequence[Rule]:
        return [
            (rf"{FILE}(?<=\d\)): error ([A-Z]+\d+): (.*)", self._plain),
            (rf"{FILE}:{NUMBER}:{NUMBER} - error ([A-Z]+\d+): (.*)", self._error),
            (r"error (TS\d+): (.*)", self._unplaced),
        ]

    def _plain(self, line: Line, place: str, code: str, message: str) -> None:
        if parts := _PLAIN.fullmatch(place):
            self._error(line, parts[1], parts[2], parts[3], code, message)

    def _unplaced(self, line: Line, code: str, message: str) -> None:
        self._results.error(None, None, None, code, message)

    def _error(self, line: Line, file: str, row: str, column: str, code: str, message: str) -> None:
        reason = next(line.after(1), "")
        if reason.startswith(" " * (line.indent + 2)):
            message = f"{message}\n{reason.strip()}"
        self._results.error(file, row, column, code, message)
