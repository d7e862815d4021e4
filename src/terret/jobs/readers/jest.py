"""Jest."""

import re
from collections.abc import Sequence

from terret.jobs.results import tally
from terret.jobs.scanning import BaseReader, Line, Rule
from terret.jobs.stacks import js_message, js_place, suite_error

_BLOCK_END = re.compile(r" {0,2}● |\s?(?:PASS|FAIL) |Test Suites: |Summary of all failing tests")
_NOT_TESTS = ("Console", "Cannot log after tests", "Validation Warning", "Deprecation Warning", "process.exit called")


class JestReader(BaseReader):
    _file: str | None = None
    _figures: str | None = None

    def rules(self) -> Sequence[Rule]:
        return [
            (r"(PASS|FAIL) ++([^\n>\[]*(?:\[[^ \n][^\n>\[]*)*\.[cm]?[jt]sx?)(?: \([^()\n]*\))?$", self._suite),
            (r"● (.+)", self._failure),
            (r"Tests: +((?:\d+ \w+, )*\d+ total)$", self._totals),
            (r"Ran all test suites", self._end),
        ]

    def finish(self) -> None:
        if self._figures:
            n = tally(self._figures).get
            self.results.count(n("passed", 0), n("failed", 0), n("skipped", 0) + n("todo", 0))
        self._figures = self._file = None

    def _suite(self, line: Line, verdict: str, file: str) -> None:
        project, _, path = file.partition(" ")
        self._file = None if verdict == "PASS" else path if path and "/" not in project else file

    def _failure(self, line: Line, title: str) -> None:
        if not self._file or line.indent != 2 or title.strip().startswith(_NOT_TESTS):
            return
        lines = list(line.after(1000, _BLOCK_END))
        if title == "Test suite failed to run":
            self.results.error(*suite_error(self._file, lines))
        else:
            place = js_place(lines)
            scope = self._file.split()[-1]  # The closing list repeats each failure, without the project's name.
            self.results.failed(title, place.file or self._file, place.line, js_message(lines), scope=scope)

    def _totals(self, line: Line, figures: str) -> None:
        """On a terminal this line is drawn again and again, so only the last one of a run counts."""
        self._figures = figures

    def _end(self, line: Line) -> None:
        self.finish()
