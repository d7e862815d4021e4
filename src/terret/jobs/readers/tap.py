"""The Test Anything Protocol, as `node --test`, Vitest and others write it."""

import re
from collections.abc import Sequence
from itertools import takewhile

from terret.jobs.results import Results
from terret.jobs.scanning import BaseReader, Line, Rule, indent_of
from terret.jobs.stacks import first_own, js_location, js_message, js_place
from terret.jobs.summary import Counts

_YAML_END = re.compile(r"\s*(?:\.\.\.$|(?:not )?ok \d|# Subtest)")


class TapReader(BaseReader):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self._suites: list[str] = []
        self._outcomes = {"passed": 0, "failed": 0, "skipped": 0}
        self._declared = False

    def rules(self) -> Sequence[Rule]:
        return [
            (r"(?:TAP version \d+|\d\.\.\d+)$", self._declaration),
            (r"# Subtest: (.*)", self._subtest),
            (r"(not )?ok \d+\b(?: -)? ?(.*)", self._result),
        ]

    def finish(self) -> None:
        if self._declared and any(self._outcomes.values()) and self.results.counts == Counts():
            self.results.count(**self._outcomes)

    def _declaration(self, line: Line) -> None:
        self._declared = True

    def _subtest(self, line: Line, name: str) -> None:
        self._suites[min(line.indent // 4, 20) :] = [_unescape(name)]

    def _result(self, line: Line, failed: str | None, text: str) -> None:
        name, _, directive = text.partition(" # ")
        if not self._declared or (directive.endswith("{") and directive.startswith("time=")):
            return
        if directive.upper().startswith(("SKIP", "TODO")):
            self._outcomes["skipped"] += 1
        elif not failed:
            self._outcomes["passed"] += 1
        else:
            self._failure(line, " > ".join([*self._suites[: line.indent // 4], _unescape(name)]))

    def _failure(self, line: Line, name: str) -> None:
        lines = list(line.after(400, _YAML_END)) if next(line.after(1), "").strip() == "---" else []
        if _field(lines, "failureType") == ["subtestsFailed"]:
            return
        declared = js_location("".join(_field(lines, "location") or _field(lines, "at")))
        place = first_own([js_place(f"at {frame}" for frame in _field(lines, "stack")), declared])
        message = js_message(_field(lines, "message") or _field(lines, "error"))
        self._outcomes["failed"] += 1
        self.results.failed(name, place.file, place.line, message, scope=str(declared))


def _field(lines: list[str], key: str) -> list[str]:
    """The lines of one value in a YAML block. Runners write too loose a YAML for a strict parser."""
    index = next((index for index, text in enumerate(lines) if text.lstrip().startswith(f"{key}: ")), None)
    if index is None:
        return []
    value, indent = lines[index].partition(": ")[2].strip(), indent_of(lines[index])
    if value not in ("|", "|-", ">", ">-"):
        return [value[1:-1] if value[:1] in ("'", '"') else value]
    inner = takewhile(lambda text: not text.strip() or indent_of(text) > indent, lines[index + 1 :])
    return [text.strip() for text in inner]


def _unescape(name: str) -> str:
    return re.sub(r"\\([#\\])", r"\1", name)
