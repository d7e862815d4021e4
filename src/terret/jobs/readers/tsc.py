"""The TypeScript compiler, plain and with `--pretty`."""

import re
from collections.abc import Sequence

from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule, indent_of


class TscReader(BaseReader):
    def rules(self) -> Sequence[Rule]:
        return [
            (rf"{FILE}(?<=\d\)): error ([A-Z]+\d+): (.*)", self._plain),
            (rf"{FILE}:{NUMBER}:{NUMBER} - error ([A-Z]+\d+): (.*)", self._error),
            (r"error (TS\d+): (.*)", self._unplaced),
            (r"Found \d+ errors?(?:\.$| in )", self._total),
        ]

    def _plain(self, line: Line, place: str, code: str, message: str) -> None:
        if parts := re.fullmatch(r"(.+)\(([0-9]{1,9}),([0-9]{1,9})\)", place):
            self._error(line, parts[1], parts[2], parts[3], code, message)

    def _unplaced(self, line: Line, code: str, message: str) -> None:
        self.results.error(None, None, None, code, message)

    def _error(self, line: Line, file: str, row: str, column: str, code: str, message: str) -> None:
        reason = next(line.after(1), "")
        if indent_of(reason) > line.indent:
            message = f"{message}\n{reason.strip()}"
        self.results.error(file, row, column, code, message, weak=line.indent > 0)

    def _total(self, line: Line) -> None:
        """Ruff and mypy end with the same words."""
        if not line.text.startswith((" ", "Found 0 ")) and "0 remaining" not in line.text:
            self.results.errors_admitted = True
