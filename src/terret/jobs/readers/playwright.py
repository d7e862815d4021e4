"""Playwright's test runner, with the list, line, dot and GitHub reporters."""

import re
from collections.abc import Sequence
from itertools import islice

from terret.jobs.results import Results
from terret.jobs.scanning import NUMBER, BaseReader, Line, Rule
from terret.jobs.stacks import Place, first_own, js_location, js_message, js_place
from terret.jobs.summary import FailedTest

_TITLE = r"((?:\[[^\]\n]*\] \u203a )?[^\n:]++:\d+:\d+ \u203a [^\n─]+)"
_BLOCK_END = re.compile(r"  \d+\) |  \d+ (?:failed|flaky|passed)|\s+Retry #\d+ ─|\[\d+/\d+\] ")


class PlaywrightReader(BaseReader):
    """Tests that pass on a retry are described too, so only the closing list says which ones failed."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._described = Results()
        self._started = False

    def rules(self) -> Sequence[Rule]:
        return [
            (r"Running \d+ tests? using \d+ workers?", self._start),
            (rf"\d+\) {_TITLE}", self._description),
            (rf"[✘x] +\d+ {_TITLE}", self._early),
            (rf"{NUMBER} (failed|flaky|skipped|passed|interrupted|did not run)(?: \([\d.]+\w+\))?$", self._totals),
        ]

    def finish(self) -> None:
        for test in self._described.failed_tests.values():
            self.results.failed_early(test.name, test.file, test.line, test.message)

    def _start(self, line: Line) -> None:
        self._started = True

    def _description(self, line: Line, title: str) -> None:
        lines = list(line.after(400, _BLOCK_END))
        place = js_place(lines)
        self._started = True
        self._described.failed(title, place.file, place.line, js_message(lines))

    def _early(self, line: Line, title: str) -> None:
        title = re.sub(r"(?: \(retry #\d+\))?(?: \([\d.]+\w+\))?$", "", title, count=1)
        self.results.failed_early(title, *_declared_at(title)[:2])

    def _totals(self, line: Line, number: str, outcome: str) -> None:
        if not self._started:
            return
        count = int(number)
        passed, failed = count * (outcome in ("passed", "flaky")), count * (outcome == "failed")
        self.results.count(passed, failed, count - passed - failed)
        for text in line.after(failed):
            if not (listed := re.match(rf"\s+{_TITLE}", text)):
                break
            title = listed[1].strip()
            test = self._description_of(title)
            if test and test.line:
                self.results.failed(title, test.file, test.line, test.message)
            self.results.failed(title, *_declared_at(title)[:2], test.message if test else "")

    def _description_of(self, title: str) -> FailedTest | None:
        """The title of a description ends with the step that failed, if there was one."""
        tests = self._described.failed_tests
        steps = (test for test in islice(tests.values(), 500) if test.name.startswith(f"{title} \u203a "))
        return tests.get(("", title)) or next(steps, None)


def _declared_at(title: str) -> Place:
    return first_own(js_location(part) for part in title.split(" \u203a ")[:2])
