"""`go build`, `go vet`, panics, and `go test` plain, with `-v` and with `-json`."""

import contextlib
import json
import re
from collections.abc import Sequence

from terret.jobs.results import MALFORMED, MAX_ITEMS, Results
from terret.jobs.scanning import FILE, NUMBER, BaseReader, Line, Rule
from terret.jobs.stacks import (
    Place,
    first_own,
)

_COMPILER = rf"{FILE}(?<=\.go):{NUMBER}:{NUMBER}: (.*)"
_VERDICT = r"--- (FAIL|PASS|SKIP): (\S+)"
_LOGGED = rf"{FILE}(?<=\.go):{NUMBER}:(?: |$)(.*)"
_FRAME = r"\t(.+\.go):([0-9]{1,9})(?: \+0x\w+.*)?$"
_MAX_TRACKED = 2000


class _Package:
    """The tests of one package. Only those without a failed subtest count as failed, so counts are of leaves."""

    def __init__(self) -> None:
        self.current = ""
        self.logged: dict[str, tuple[Place, list[str]]] = {}
        self.failed: dict[str, None] = {}
        self.parents: set[str] = set()
        self.passed: int | None = None
        self.skipped = 0

    def begin(self, name: str) -> None:
        self.current, self.passed = name[:500], self.passed or 0
        if "/" in name and len(self.parents) < MAX_ITEMS:
            self.parents.update(_ancestors(self.current))

    def end(self, verdict: str, name: str) -> None:
        self.current = name = name[:500]
        if verdict == "FAIL":
            if len(self.failed) < MAX_ITEMS:
                self.failed[name] = None
            return
        self.logged.pop(name, None)
        if verdict == "SKIP":
            self.skipped += 1
        elif name not in self.parents:
            self.passed = (self.passed or 0) + 1

    def log(self, place: Place, message: str) -> None:
        """Go prints a test's logs and its errors alike. The last ones are most often why it failed."""
        if self.current in self.logged or len(self.logged) < _MAX_TRACKED:
            old_place, messages = self.logged.get(self.current, (Place(), []))
            self.logged[self.current] = place if place.file else old_place, [*messages[-2:], message[:300]]

    def report(self, name: str, results: Results) -> None:
        with_failed_subtest = {parent for test in self.failed for parent in _ancestors(test)}
        leaves = [test for test in self.failed if test not in with_failed_subtest]
        for test in leaves:
            place, messages = self.logged.get(test) or self.logged.get(test.partition("/")[0], (Place(), []))
            results.failed(test, place.file, place.line, "\n".join(messages), scope=name)
        if leaves or self.passed is not None:
            results.count(self.passed, len(leaves), None if self.passed is None else self.skipped)


class GoReader(BaseReader):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._text = _Package()
        self._by_name: dict[str, _Package] = {}

    def rules(self) -> Sequence[Rule]:
        return [
            (r"=== (?:RUN|CONT|NAME) +(\S+)", self._run),
            (_VERDICT, self._verdict),
            (rf"{FILE}(?:(?<=--- FAIL)|(?<=--- PASS)): (\S+) \([\d.]+s\)$", self._verdict_after_output),
            (r"(?:FAIL|ok) *\t(\S+)", self._package_end),
            (_COMPILER, self._compiler),
            (f"vet: {_COMPILER}", self._compiler),
            (_LOGGED, self._logged),
            (r"((?:panic|fatal error): .*)", self._panic),
            (r'\{"(?:Time|ImportPath|Action)":.*"(?:Package|Output)":', self._event),
        ]

    def finish(self) -> None:
        for name, package in [("", self._text), *self._by_name.items()]:
            package.report(name, self.results)

    def _run(self, line: Line, name: str) -> None:
        self._text.begin(name)

    def _verdict(self, line: Line, verdict: str, name: str) -> None:
        self._text.end(verdict, name)
        if verdict == "FAIL" and next(line.after(1), "") == "got:":
            self._text.log(Place(), " ".join(line.after(8, re.compile("FAIL|---|==="))))

    def _verdict_after_output(self, line: Line, output: str, name: str) -> None:
        self._text.end(output[-4:], name)

    def _package_end(self, line: Line, name: str) -> None:
        self._text.report(name, self.results)
        self._text = _Package()

    def _compiler(self, line: Line, file: str, row: str, column: str, message: str) -> None:
        details = [text.strip() for text in line.after(3, re.compile(r"(?!\t(?:have|want) )"))]
        # The compiler's errors come under a "# package" line. A test may print anything.
        above = next((text for text in line.before(40) if not re.match(rf"\t|{_COMPILER}", text)), "")
        weak = bool(line.indent) or not above.startswith("#")
        self.results.error(file, row, column, None, "\n".join([message, *details]), weak=weak)

    def _logged(self, line: Line, file: str, row: str, message: str) -> None:
        if line.indent and self._text.current:
            more = [text.strip() for text in line.after(6, re.compile(rf"(?! {{{line.indent + 4}}})"))]
            useful = [text for text in more if not text.startswith(("Error Trace:", "Test:"))]
            self._text.log(Place(file, int(row)), " ".join([message, *useful]).strip())

    def _panic(self, line: Line, message: str) -> None:
        lines = list(line.after(300, re.compile(r"(?:FAIL|ok) *\t")))
        if line.indent or not any(text.startswith("goroutine ") for text in lines[:60]):
            return
        place = first_own(map(_frame, lines))
        if "running tests:" in "".join(lines[:2]):
            for name in re.findall(r"^\t\t(\S+) \(", "\n".join(lines[:40]), re.MULTILINE):
                self._text.end("FAIL", name)
                self._text.log(place, message)
        elif self._text.current in self._text.failed and "--- FAIL" in "".join(line.before(8)):
            self._text.log(place, message)
        else:
            self.results.error(*place, None, message)

    def _event(self, line: Line) -> None:
        with contextlib.suppress(*MALFORMED):
            event = json.loads(line.text)
            action, name, test = event["Action"], event.get("Package", "")[:500], event.get("Test")
            if action == "build-output":
                if error := re.match(_COMPILER, event["Output"]):
                    self.results.error(error[1], error[2], error[3], None, error[4])
            elif test and (name in self._by_name or len(self._by_name) < 64):
                _test_event(self._by_name.setdefault(name, _Package()), action, test.strip(), event.get("Output", ""))
            elif action in ("pass", "fail") and name in self._by_name:
                self._by_name.pop(name).report(name, self.results)


def _test_event(package: _Package, action: str, test: str, output: str) -> None:
    package.begin(test)
    if action in ("pass", "fail", "skip"):
        package.end(action.upper(), test)
    elif logged := re.match(rf"\s+{_LOGGED}", output):
        package.log(Place(logged[1], int(logged[2])), logged[3])
    elif output.startswith("panic: "):
        package.end("FAIL", test)
        package.log(Place(), output.strip())


def _ancestors(test: str) -> list[str]:
    return [test[:index] for index, character in enumerate(test) if character == "/"][:10]


def _frame(text: str) -> Place:
    frame = re.match(_FRAME, text)
    if not frame or re.search(
        r"/src/(?:runtime|testing|reflect|time|sync|internal)/(?:\w+/)?\w+\.go$|^_testmain", frame[1]
    ):
        return Place()
    return Place(frame[1], int(frame[2]))
