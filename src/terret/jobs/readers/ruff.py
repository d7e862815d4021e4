"""Ruff in its text forms, and the linters that share the short one, such as flake8 and Pylint."""

import contextlib
import json
import re
from collections.abc import Sequence

from terret.jobs.reports.linters import read_ruff
from terret.jobs.results import MALFORMED
from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule, indent_of

_CODE = r"([A-Z]{1,5}\d{3,4}|[a-z]+(?:-[a-z]+)+(?=[:\]])|SyntaxError|unformatted)"


class RuffReader(BaseReader):
    _grouped_file: str | None = None

    def rules(self) -> Sequence[Rule]:
        return [
            (rf"--> {FILE}(?<!\.rs)(?::cell \d+)?:{NUMBER}:{NUMBER}$", self._full),
            (rf"{FILE}(?::cell \d+)?:{NUMBER}:(?:{NUMBER}:)? \[?{_CODE}[:\]]? (.*)", self._concise),
            (rf"{NUMBER}:{NUMBER} +{_CODE}:? (.*)", self._grouped),
            (r"Would reformat: (.+)", self._unformatted),
            (r'\{"(?:cell|code)":.*"noqa_row"', self._json),
        ]

    def _full(self, line: Line, file: str, row: str, column: str) -> None:
        title = re.match(r"([A-Z]+\d+|[a-z-]+(?=:)):? (.*)", next(line.before(1), ""))
        if title and title[1] not in ("error", "warning", "info", "help", "note"):
            self._concise(line, file, row, column, title[1], title[2])

    def _concise(self, line: Line, file: str, row: str, column: str | None, code: str, message: str) -> None:
        if file.endswith((".py", ".pyi", ".ipynb", ".toml", ".md")):
            self.results.error(file, row, column, code, message.removeprefix("[*] "))

    def _grouped(self, line: Line, row: str, column: str, code: str, message: str) -> None:
        if (above := next(line.before(1), "")).endswith(":") and not indent_of(above):
            self._grouped_file = above[:-1]
        if self._grouped_file:
            self._concise(line, self._grouped_file, row, column, code, message)

    def _unformatted(self, line: Line, file: str) -> None:
        self.results.error(file, None, None, None, "Would be reformatted")

    def _json(self, line: Line) -> None:
        with contextlib.suppress(*MALFORMED):
            read_ruff([json.loads(line.text)], self.results)
