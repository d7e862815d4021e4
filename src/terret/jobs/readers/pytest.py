"""pytest, in every verbosity and traceback style, with xdist or without."""

import re
from collections.abc import Sequence

from terret.jobs.results import Results, tally
from terret.jobs.scanning import FILE, BaseReader, Line, Rule
from terret.jobs.stacks import python_exception, python_place
from terret.jobs.summary import FailedTest

_SECTION_END = re.compile(r"_+ .*[^_ ].* _+$|={3,} .+ ={3,}$|-+ (?:Captured|generated|coverage).* -+$|!{3,} ")
_NODE = r"[^\n:]++(?<=\w)::"
_OUTCOME = r"\d+ (?:failed|passed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests \w+)"
_MAX_SECTION_LINES = 2000


class PytestReader(BaseReader):
    """A failure shows up to three times: as it happens, as a section with a short title, and in the closing list."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._begin()

    def _begin(self) -> None:
        self._named = Results()
        self._sections = Results()
        self._titles: set[str] = set()
        self._uncollected = 0
        self._in_failures = self._in_captured = False
        self._inner_sessions = 0
        """Tests of pytest plugins print whole sessions of their own."""

    def rules(self) -> Sequence[Rule]:
        return [
            (rf"(?:=+ )?((?:{_OUTCOME}(?:, )?)+|no tests ran) in \d[\d.]* ?s(?:econds)?\b.*", self._totals),
            (r"={3,} ([A-Za-z][A-Za-z ]+) ={3,}$", self._heading),
            (r"_+ (.*[^_ \n].*) _+$", self._section),
            (r"-+ Captured ", self._captured),
            (r"rootdir: ([^\n,]+)", self._root),
            (rf"(?:\[gw\d+\] (?:\[ *[\d/%]+\] )?)?(?:FAILED|ERROR) ({_NODE}.+)", self._listed),
            (r"(?:FAILED|ERROR) *(?:\[ *[\d/%]+\])?$", self._after_output),
            (rf"{FILE}(::.+) (?:FAILED|ERROR) *(?:\[ *[\d/%]+\]|[\d.]+m?s)?$", self._verbose),
            (r"([^\s:]++)(?<=\.py) [.sxX]*+[FE][.sxXFE]*+ *(?:\[ *\d+%\])?$", self._progress),
            (r"ImportError while loading conftest ", self._conftest),
        ]

    def finish(self) -> None:
        sections: dict[str, list[FailedTest]] = {}
        for section in reversed(self._sections.failed_tests.values()):
            sections.setdefault(section.name, []).append(section)
        described = set()
        for test in self._named.failed_tests.values():
            described.add(title := _title_of(test.name))
            found = sections[title].pop() if sections.get(title) else test
            file = found.file or test.name.partition("::")[0]
            self.results.failed(test.name, file, found.line, found.message or test.message)
        for (scope, title), section in self._sections.failed_tests.items():
            if title not in described:
                self.results.failed(title, section.file, section.line, section.message, scope=scope)
        self.results.left_out += max(self._named.left_out, self._sections.left_out)
        self.results.speaker = None
        self._begin()

    def _root(self, line: Line, folder: str) -> None:
        if not self._inner_sessions:
            self.results.learn_root(folder)

    def _heading(self, line: Line, title: str) -> None:
        if title == "test session starts":
            if self._in_captured:
                self._inner_sessions += 1
            else:
                self.finish()
        elif not self._inner_sessions:
            self._in_failures, self._in_captured = title in ("FAILURES", "ERRORS"), False
            quotes_tests = self._in_failures or title in ("PASSES", "XFAILURES", "XPASSES")
            self.results.speaker = self if quotes_tests else None

    def _captured(self, line: Line) -> None:
        self._in_captured = self.results.speaker is self

    def _section(self, line: Line, title: str) -> None:
        if self._inner_sessions or not self._in_failures:
            return
        self._in_captured = False
        lines = list(line.after(_MAX_SECTION_LINES, _SECTION_END))
        place, message = python_place(lines), _message(lines)
        if title.startswith("ERROR collecting "):
            self._uncollected += 1
            self.results.error(place.file or title.removeprefix("ERROR collecting "), place.line, None, None, message)
        elif not title.endswith(".py"):
            title = re.sub(r"^(?:ERROR at (?:setup|teardown) of|\[doctest\]) ", "", title)
            self._sections.failed(title, place.file, place.line, message, scope=str(len(self._sections.failed_tests)))
            if len(self._titles) < len(self._sections.failed_tests):
                self._titles.add(title)

    def _listed(self, line: Line, text: str) -> None:
        name, message = self._split(text.strip())
        if not self._in_captured and re.fullmatch(r"[^:]+\.\w{1,7}::[^\s\[]+(?:\[.*\](?:@\S+)?)?", name):
            self._named.failed(name, message=message)

    def _verbose(self, line: Line, file: str, name: str) -> None:
        self._listed(line, file + name)

    def _split(self, text: str) -> tuple[str, str]:
        """Both a parameter's id and the message may hold " - "."""
        cuts = [match.start() for match in re.finditer(" - | <- ", text)] + [len(text)]
        known = (cut for cut in cuts if _title_of(text[:cut]) in self._titles)
        balanced = (cut for cut in cuts if text.count("[", 0, cut) == text.count("]", 0, cut))
        cut = next(known, None) or next(balanced, len(text))
        return text[:cut], text[cut + 3 :] if text.startswith(" - ", cut) else ""

    def _after_output(self, line: Line) -> None:
        for text in line.before(200):
            if text.startswith(("FAILED", "PASSED")):
                return
            if name := re.match(r"\S+\.py::[^\s\[]+(?:\[.*?\](?= |$))?", text):
                self._listed(line, name[0])
                return

    def _progress(self, line: Line, file: str) -> None:
        self.results.failed_early(file, file, None, "A test in this file failed, and the run did not name it.")

    def _conftest(self, line: Line) -> None:
        lines = list(line.after(200))
        self.results.error(*python_place(lines), None, _message(lines))

    def _totals(self, line: Line, outcomes: str) -> None:
        if self._inner_sessions:
            self._inner_sessions -= 1
            return
        n = tally(outcomes).get
        passed, skipped = n("passed", 0) + n("xpassed", 0), n("skipped", 0) + n("xfailed", 0)
        failed = n("failed", 0) + n("error", 0) + n("errors", 0) - self._uncollected
        if passed or failed > 0 or not self._uncollected:
            self.results.count(passed, failed, skipped)
        self.results.warnings += n("warning", 0) + n("warnings", 0)
        self.finish()


def _title_of(node_id: str) -> str:
    names, bracket, parameters = node_id.partition("::")[2].partition("[")
    return names.replace("::", ".") + bracket + parameters


def _message(lines: Sequence[str]) -> str:
    """The last run of lines that pytest marks with E."""
    marked: list[str] = []
    for previous, text in zip(["", *lines], lines, strict=False):
        if text.startswith("E  "):
            marked = marked if previous.startswith("E ") or previous == "E" else []
            marked.append(text[1:])
    if not marked:
        return python_exception([text for text in lines if not text.startswith("[gw")])
    if marked[0].lstrip().startswith('File "'):
        return marked[-1]
    useful = (text.strip() for text in marked if not re.match(r"\s*(?:$|\? |Use -v|Omitting|Full diff)", text))
    return "\n".join(list(useful)[:6])
