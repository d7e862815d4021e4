"""Vitest with its default, verbose and dot reporters."""

import re
from collections.abc import Sequence

from terret.jobs.results import tally
from terret.jobs.scanning import BaseReader, Line, Rule
from terret.jobs.stacks import js_message, js_place, suite_error

_BLOCK_END = re.compile(r"⎯{3}| Test Files ")


class VitestReader(BaseReader):
    def rules(self) -> Sequence[Rule]:
        return [
            (r"(?:RUN|DEV) +v\d\S* (.+)", self._start),
            (r"FAIL  (.+?) \[ .+ \]$", self._suite),
            (r"FAIL  (.+ > .+)", self._failure),
            (r"\u00d7 (.+)", self._early),
            (r"⎯+ (?:Uncaught Exception|Unhandled Rejection|Unhandled Error|Startup Error) ⎯", self._unhandled),
            (r"Tests  ((?:\d+ [a-z ]+\| )*\d+ [a-z ]+)\(\d+\)$", self._totals),
        ]

    def _start(self, line: Line, folder: str) -> None:
        self.results.learn_root(folder.strip())

    def _suite(self, line: Line, title: str) -> None:
        self.results.error(*suite_error(_file_of(title), _details(line)))

    def _failure(self, line: Line, title: str) -> None:
        lines = _details(line)
        place = js_place(lines)
        title = re.sub(r" \((?:(?:initial run|\d+\w\w retry)(?:, )?)+\)$", "", title)
        self.results.failed(title, place.file or _file_of(title), place.line, js_message(lines))

    def _early(self, line: Line, title: str) -> None:
        if timed := re.fullmatch(r"(.+) \d+m?s(?: \(retry x\d+\))?", title):
            self.results.failed_early(timed[1])

    def _unhandled(self, line: Line) -> None:
        self.results.error(*suite_error(None, _details(line)))

    def _totals(self, line: Line, figures: str) -> None:
        # On a terminal these lines are drawn again and again. Only the last time is the duration broken down.
        if any(re.match(r"\s*Duration [^(]*$", text) for text in line.after(4)):
            return
        n = tally(figures).get
        self.results.count(n("passed", 0) + n("expected", 0), n("failed", 0), n("skipped", 0) + n("todo", 0))


def _details(line: Line) -> list[str]:
    """Tests that failed with the same error are listed together, above it."""
    return [text for text in line.after(600, _BLOCK_END) if not text.startswith(" FAIL  ")]


def _file_of(title: str) -> str:
    return re.sub(r"^(?:\|[^|]+\| | \S+  )", "", title.partition(" > ")[0])
