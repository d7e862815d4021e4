"""javac on its own or behind Maven and Gradle, Surefire's results, and uncaught exceptions."""

import re
from collections.abc import Sequence

from terret.jobs.results import Results
from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule
from terret.jobs.stacks import java_place

_MAVEN = r"\[(?:ERROR|WARNING|INFO)\] "
_TOTALS = rf"Tests run: {NUMBER}, Failures: {NUMBER}, Errors: {NUMBER}, Skipped: {NUMBER}(?:, Flakes: \d+)?$"


class JavaReader(BaseReader):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._last_class = ""

    def rules(self) -> Sequence[Rule]:
        return [
            (rf"\[(ERROR|WARNING)\] {FILE}(?<=\.java):\[{NUMBER}(?:,{NUMBER})?\] (?:error: )?(.*)", self._maven),
            (rf"{FILE}(?<=\.java):{NUMBER}: (error|warning): (.*)", self._javac),
            (
                rf"(?:{_MAVEN})?{_TOTALS}",
                self._totals,
            ),
            (r"\[ERROR\] (?!Tests run)(.+?) {1,2}(?:-- )?Time elapsed: [^<\n]*<<< (?:FAILURE|ERROR)!", self._surefire),
            (r"\[ERROR\] Tests run: .* in (\S+)$", self._surefire_class),
            (r"(\S++ > .+) FAILED$", self._gradle),
            (r'Exception in thread "[^"\n]*" (.+)', self._uncaught),
        ]

    def _maven(self, line: Line, severity: str, file: str, row: str, column: str | None, message: str) -> None:
        """Maven prints each error twice, and the second time puts its own mark before the details too."""
        details = [text.removeprefix("[ERROR]") for text in line.after(3, re.compile(r"(?!(?:\[ERROR\])?  )"))]
        self.results.diagnostic(severity, file, row, column, None, message + _symbol(details))

    def _javac(self, line: Line, file: str, row: str, severity: str, message: str) -> None:
        file = re.sub(r"^\[\w+\] ", "", file)  # Ant names its task first.
        lines = list(line.after(4, re.compile(r".*\.java:\d+: ")))
        caret = lines[1].find("^") + 1 - line.indent if len(lines) > 1 and lines[1].strip() == "^" else None
        self.results.diagnostic(severity, file, row, caret, None, message + _symbol(lines[2:]))

    def _totals(self, line: Line, run: str, failures: str, errors: str, skipped: str) -> None:
        failed = int(failures) + int(errors)
        self.results.count(int(run) - failed - int(skipped), failed, int(skipped))

    def _surefire_class(self, line: Line, name: str) -> None:
        self._last_class = name

    def _surefire(self, line: Line, name: str) -> None:
        lines = list(line.after(100, re.compile(_MAVEN)))
        place, message = java_place(lines), "\n".join(line.after(4, re.compile(r"\s*at |\[")))
        self.results.failed(name, place.file, place.line, message, scope=self._last_class)

    def _gradle(self, line: Line, name: str) -> None:
        reason = next(line.after(1), "").strip()
        place = re.search(r" at (\w+\.\w+):([0-9]{1,9})$", reason)
        self.results.failed(name, place[1] if place else None, place[2] if place else None, reason)

    def _uncaught(self, line: Line, message: str) -> None:
        self.results.error(*java_place(line.after(100)), None, message, weak=True)


def _symbol(lines: list[str]) -> str:
    named = (re.match(r"\s*(?:symbol|reason): +(.+)", text) for text in lines)
    return next((f": {match[1]}" for match in named if match), "")
