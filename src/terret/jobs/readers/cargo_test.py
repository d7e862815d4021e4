"""Rust's test harness, cargo-nextest, and panics."""

import re
from collections.abc import Sequence

from terret.jobs.results import MAX_ITEMS, Results, tally
from terret.jobs.scanning import BaseReader, Line, Rule

_PANIC = r"thread '([^'\n]+)'(?: \(\d+\))? panicked at (?:'(.*)', )?([^\n:]+):(\d{1,9}):\d+:?$"
_BLOCK_END = re.compile(r"---- .+ ----$|failures:$|successes:$")
_MESSAGE_END = re.compile(r"$|note: run with|stack backtrace:|test |thread '")


class CargoTestReader(BaseReader):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._binary = 0
        """Test binaries may use the same names."""
        self._panics = Results()

    def rules(self) -> Sequence[Rule]:
        return [
            (r"test result: \w+\. (\d+ passed; .*)", self._totals),
            (r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. FAILED", self._failed),
            (r"(\S++) --- FAILED$", self._failed),
            (r"---- (.+) stdout ----$", self._output),
            (r"failures:$", self._closing_list),
            (_PANIC, self._panic),
            (r"(?:FAIL|TIMEOUT|SIG[A-Z]+) \[ *[\d.]+s\] (?:\([ \d/]+\) )?\S+ (\S+)$", self._failed),
            (r"Summary \[ *[\d.]+s\] [\d/]+ tests? run: (.*)", self._nextest_totals),
        ]

    def _failed(self, line: Line, name: str) -> None:
        self.results.failed(name, scope=str(self._binary))
        if panic := self._panics.failed_tests.get(("", name)):
            self.results.failed(name, panic.file, panic.line, panic.message, scope=str(self._binary))

    def _closing_list(self, line: Line) -> None:
        for text in line.after(MAX_ITEMS, re.compile(r"(?!    \S)")):
            self._failed(line, text.strip())

    def _output(self, line: Line, name: str) -> None:
        lines = [text for text in line.after(1000, _BLOCK_END) if text.strip()]
        if not any(re.match(_PANIC, text) and f"'{name}'" in text for text in lines):
            start = next((i for i, text in enumerate(lines) if re.match("thread '|error|Error|note: test", text)), -1)
            place = re.search(r"([^\s:]+\.rs):([0-9]{1,9}):\d+", "\n".join(lines[start : start + 2]))
            message = "\n".join(lines[start:][:4])
            self._panics.failed(name, place[1] if place else None, place[2] if place else None, message)

    def _panic(self, line: Line, thread: str, inline: str | None, file: str, row: str) -> None:
        message = inline or "\n".join(text.strip() for text in line.after(6, _MESSAGE_END))
        self._panics.failed(thread, file, row, message)
        self.results.error(file, row, None, "panic", message, weak=True)
        if (str(self._binary), thread) in self.results.failed_tests:
            self._failed(line, thread)

    def _totals(self, line: Line, figures: str) -> None:
        if not line.indent:  # nextest quotes the harness's line for each failure.
            n = tally(figures).get
            self.results.count(n("passed", 0), n("failed", 0), n("ignored", 0))
            self._binary += 1
            self._panics = Results()

    def _nextest_totals(self, line: Line, figures: str) -> None:
        n = tally(figures).get
        self.results.count(n("passed", 0), n("failed", 0) + n("timed", 0), n("skipped", 0))
