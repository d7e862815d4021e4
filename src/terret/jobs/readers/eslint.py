"""ESLint's stylish, unix and compact forms."""

import re
from collections.abc import Sequence

from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule


class EslintReader(BaseReader):
    _file: str | None = None

    def rules(self) -> Sequence[Rule]:
        return [
            (rf"{NUMBER}:{NUMBER} +([Ee]rror|[Ww]arning):? +(.*)", self._stylish),
            (rf"{FILE}:{NUMBER}:{NUMBER}: (.*) \[(Error|Warning)(?:/(\S+))?\]$", self._unix),
            (rf"{FILE}: line {NUMBER}, col {NUMBER}, (Error|Warning) - (.*)", self._compact),
            (r"✖ \d+ problems? \((.*)\)", self._totals),
            (r"(ESLint found too many warnings.*)", self._too_many),
        ]

    def _stylish(self, line: Line, row: str, column: str, severity: str, text: str) -> None:
        above = next(line.before(1), "").strip()
        if re.fullmatch(r"(?!\d+:\d+ )(?:\S| (?! ))+\.\w{1,8}", above):
            self._file = above
        if self._file:
            message, gap, rule = text.rstrip().rpartition("  ")
            code, message = (rule, message) if gap and " " not in rule else (None, text)
            self.results.diagnostic(severity, self._file, row, column, code, message)

    def _unix(self, line: Line, file: str, row: str, column: str, text: str, severity: str, rule: str | None) -> None:
        self.results.diagnostic(severity, file, row, column, rule, text)

    def _compact(self, line: Line, file: str, row: str, column: str, severity: str, text: str) -> None:
        self.results.diagnostic(severity, file, row, column, None, text)

    def _totals(self, line: Line, figures: str) -> None:
        self.results.errors_admitted |= not figures.startswith("0 ")

    def _too_many(self, line: Line, message: str) -> None:
        self.results.error(None, None, None, None, message)
